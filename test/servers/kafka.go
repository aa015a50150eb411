// Package servers starts the real brokers of the tests that cross processes, on loopback.
package servers

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/dredge/dredge/test/cli"
	"github.com/dredge/dredge/test/jvm"
)

// Topic is the one that dredge reads by default.
const Topic = "hudi-commits"

// The one SASL user.
const (
	KafkaUser     = "dredge"
	KafkaPassword = "kafka-secret"
)

const kafkaSettings = `process.roles=broker,controller
node.id=1
controller.quorum.voters=1@%[1]s
controller.listener.names=CONTROLLER
listener.security.protocol.map=CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT,SASL_SSL:SASL_SSL
listeners=CONTROLLER://%[1]s,PLAINTEXT://%[2]s,SASL_SSL://%[3]s
log.dirs=%[4]s/data
offsets.topic.replication.factor=1
offsets.topic.num.partitions=1
group.initial.rebalance.delay.ms=0
ssl.keystore.type=PEM
ssl.keystore.location=%[5]s
sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-256,SCRAM-SHA-512
listener.name.sasl_ssl.plain.sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule required user_%[6]s="%[7]s";
listener.name.sasl_ssl.scram-sha-256.sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required;
listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required;
`

// Kafka is one Apache Kafka broker that has Topic.
type Kafka struct {
	// Addr takes plain text. SecureAddr wants TLS, by the certificate in the file CA, and SASL.
	Addr, SecureAddr, CA string
}

// StartKafka runs a broker until the test ends.
func StartKafka(t *testing.T) Kafka {
	dir, identity := t.TempDir(), newIdentity(t)
	k := Kafka{Addr: cli.FreeAddress(t), SecureAddr: cli.FreeAddress(t), CA: identity.Cert}
	settings, jars := filepath.Join(dir, "server.properties"), []string{"kafka/*.jar"}
	must(t, os.WriteFile(settings, fmt.Appendf(nil, kafkaSettings, cli.FreeAddress(t), k.Addr, k.SecureAddr, dir, identity.Both, KafkaUser, KafkaPassword), 0o644))

	format := jvm.Command(t, jars, nil, "kafka.tools.StorageTool", "format", "-t", "ZHJlZGdlLXRlc3Qta2Fma2", "-c", settings)
	for _, mechanism := range []string{"SCRAM-SHA-256", "SCRAM-SHA-512"} {
		format.Args = append(format.Args, "--add-scram", fmt.Sprintf("%s=[name=%s,password=%s]", mechanism, KafkaUser, KafkaPassword))
	}
	if output, err := format.CombinedOutput(); err != nil {
		t.Fatalf("format Kafka's storage: %v\n%s", err, output)
	}
	broker := cli.Background(t, jvm.Command(t, jars, nil, "kafka.Kafka", settings), jvm.Terminated)

	client, err := kgo.NewClient(kgo.SeedBrokers(k.Addr))
	must(t, err)
	defer client.Close()
	broker.Await(t, "Kafka to answer", func() bool { return client.Ping(t.Context()) == nil })
	_, err = kadm.NewClient(client).CreateTopic(t.Context(), 8, 1, nil, Topic)
	must(t, err)
	return k
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
