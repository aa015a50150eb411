// Package fleet runs dredge as several processes.
package fleet

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/dredge/dredge/test/cli"
	"github.com/dredge/dredge/test/servers"
)

func TestMain(m *testing.M) { cli.Main(m) }

const (
	due      = "v9-event-types" // a fixture with enough commits to compact
	natsLock = "hoodie.write.lock.provider=dredge.hudi.NatsLockProvider"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func writeFile(t *testing.T, text string) string {
	name := filepath.Join(t.TempDir(), "settings")
	must(t, os.WriteFile(name, []byte(text), 0o644))
	return name
}

func producer(t *testing.T, broker string) *kgo.Client {
	client, err := kgo.NewClient(kgo.SeedBrokers(broker), kgo.DefaultProduceTopic(servers.Topic))
	must(t, err)
	t.Cleanup(client.Close)
	return client
}

func event(table string) *kgo.Record {
	return kgo.KeyStringRecord(filepath.Base(table), fmt.Sprintf(`{"commitTime": "20260102030405006", "basePath": %q}`, table))
}
