//go:build hudi

package locks

import (
	"log/slog"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/dredge/dredge/internal/app/brokers"
	"github.com/dredge/dredge/lockmgr/natskv"
	"github.com/dredge/dredge/lockmgr/writerlock"
	"github.com/dredge/dredge/test/brokertest"
	"github.com/dredge/dredge/test/cli"
	"github.com/dredge/dredge/test/fixture"
	"github.com/dredge/dredge/test/layout"
	"github.com/dredge/dredge/test/locktest"
	"github.com/dredge/dredge/test/servers"
	"github.com/dredge/dredge/test/spark"
	"github.com/dredge/dredge/test/writer"
)

func TestNATS(t *testing.T) {
	url := brokertest.NATS(t)
	js := brokertest.Connect(t, url)
	_, err := natskv.Prepare(t.Context(), js, lease, true)
	must(t, err)
	dredge, err := natskv.New(js, "s3://lake/trips", natskv.Options{Lease: lease})
	must(t, err)
	settings := map[string]string{prefix + "provider": writerlock.NATS, prefix + "nats.url": url, "hoodie.base.path": "s3a://lake/trips/"}
	java := startHolder(t, "1.2.0", settings)

	java.do("lock 60000", "locked")
	time.Sleep(lease + time.Second)
	locktest.WantHeld(t, dredge, "table", "hudi@")
	java.do("unlock", "released")
	held := locktest.Take(t, dredge, "table")
	java.do("lock 300", "busy", held.Owner())

	// dredge asks again at once, and still the writer is next.
	java.send("lock 60000")
	brokertest.Eventually(t, "Java to wait", func() bool {
		_, err := dredge.TryLock(t.Context(), "table")
		return strings.Contains(err.Error(), "is next")
	})
	time.Sleep(2 * time.Second) // past the mark of the last try
	must(t, held.Release(t.Context()))
	locktest.WantHeld(t, dredge, "table", "hudi@")
	java.want("locked")

	// A holder that has lost its key leaves its successor's alone.
	kv, err := js.KeyValue(t.Context(), "dredge-locks")
	must(t, err)
	keys, err := kv.Keys(t.Context())
	must(t, err)
	for _, key := range keys {
		must(t, kv.Delete(t.Context(), key))
	}
	held = locktest.Await(t, dredge, "table")
	java.do("unlock", "released")
	locktest.WantHeld(t, dredge, "table", held.Owner())
	must(t, held.Release(t.Context()))

	java.do("lock 60000", "locked")
	java.kill()
	locktest.Await(t, dredge, "table")
}

func TestNATSThatIsAwayAndThenNew(t *testing.T) {
	address := cli.FreeAddress(t)
	java := startHolder(t, "0.15.0", map[string]string{
		prefix + "provider": writerlock.NATS, prefix + "nats.url": "nats://me:secret@" + address, "hoodie.base.path": "/data/trips",
	})
	java.do("lock 100", "busy", "NATS did not answer at "+address)
	brokertest.Eventually(t, "the jar's log to name the server", func() bool {
		log, err := os.ReadFile(java.log)
		return err == nil && regexp.MustCompile("waiting for the lock.*"+address).Match(log) && !strings.Contains(string(log), "secret")
	})
	server, err := brokers.StartNATS(address, t.TempDir(), "", slog.New(slog.DiscardHandler))
	must(t, err)
	defer server.Close()
	java.do("lock 100", "busy", "before the NATS bucket dredge-locks was created")
}

func TestNATSWithCredentialsAndTLS(t *testing.T) {
	table := fixture.Unpack(t, "v9-event-types")
	secure := servers.StartSecureNATS(t)
	settings := map[string]string{
		prefix + "nats.url": secure.URL, prefix + "nats.credentials": secure.Credentials,
		prefix + "nats.tls.ca": secure.CA, prefix + "nats.tls.cert": secure.Cert, prefix + "nats.tls.key": secure.Key,
	}
	settings[prefix+"provider"], settings["hoodie.base.path"] = writerlock.NATS, table
	writer.UsedNATS(t, secure.URL, table)
	run := func(code int, without string) {
		args := []string{"run", "--base-path", table, "--lease", "2s"}
		for key, value := range settings {
			if !strings.HasSuffix(key, without) {
				args = append(args, "--hoodie-conf", key+"="+value)
			}
		}
		cli.Run(t, code, args...)
	}
	run(1, "credentials")
	run(1, "tls.ca")
	run(2, "tls.key")
	run(0, "nothing")
	if len(layout.Compactions(t, table)) != 1 {
		t.Error("dredge did not compact the table")
	}
	java := startHolder(t, "1.1.1", settings)
	java.do("lock 60000", "locked")
	java.do("lock 300", "busy", "hudi@")
	java.end()
}

func TestAnOldNATSIsRefusedByName(t *testing.T) {
	address := cli.FreeAddress(t)
	host, port, _ := net.SplitHostPort(address)
	server := exec.Command(filepath.Join(spark.ToolsDir(t), "old-nats/usr/sbin/nats-server"), "-js", "-sd", t.TempDir(), "-a", host, "-p", port)
	// This release answers SIGTERM with the exit code 1.
	cli.Background(t, server, 1).Await(t, "NATS", func() bool { return listens(address) })
	const want = "locks need 2.10 or later"
	_, err := natskv.Prepare(t.Context(), brokertest.Connect(t, "nats://"+address), time.Minute, false)
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v", err)
	}
	java := startHolder(t, "1.2.0", map[string]string{
		prefix + "provider": writerlock.NATS, prefix + "nats.url": "nats://" + address, "hoodie.base.path": "/data/trips",
	})
	java.do("lock 100", "busy", "version 2.9.", want)
}
