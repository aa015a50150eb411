//go:build hudi

package hudi

import (
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/dredge/dredge/test/cli"
	"github.com/dredge/dredge/test/fixture"
	"github.com/dredge/dredge/test/layout"
	"github.com/dredge/dredge/test/rows"
	"github.com/dredge/dredge/test/scenario"
	"github.com/dredge/dredge/test/servers"
	"github.com/dredge/dredge/test/spark"
)

func testEvents(t *testing.T, s *spark.Session) {
	tb := scenario.Table{Release: s.Release, Version: ownVersion[s.Release], Ordering: scenario.EventTime, Columns: scenario.Flat}
	table := t.TempDir()
	tb.Write(t, s, table, 1, tb.History()[0])

	t.Run("embedded broker", func(t *testing.T) {
		testEvent(t, s, tb, fixture.Copy(t, table), "--kafka-listen", cli.FreeAddress(t))
	})
	t.Run("Apache Kafka", func(t *testing.T) {
		testEvent(t, s, tb, fixture.Copy(t, table), "--kafka", servers.StartKafka(t).Addr)
	})
}

// testEvent makes the commit that a compaction is due at. Hudi's Kafka callback is
// not in the Spark bundle, so the test forwards the same message from the HTTP one.
func testEvent(t *testing.T, s *spark.Session, tb scenario.Table, table, kafkaFlag, broker string) {
	service := cli.Serve(t, "--offline", "--table", table, kafkaFlag, broker,
		"--hoodie-conf", "hoodie.compact.inline.max.delta.commits=2", "--hoodie-conf", "dredge.writer.release="+tb.Release)

	commit := tb.History()[1]
	var messages <-chan string
	commit.Options, messages = listenForCallback(t)
	tb.Write(t, s, table, 2, commit)
	want := s.Read(t, table)
	if len(messages) != 1 {
		t.Fatalf("the writer sent %d messages", len(messages))
	}
	wantCompactions(t, table, 0, 0)

	s.Produce(t, broker, servers.Topic, tb.Writer()["hoodie.table.name"], <-messages)
	service.Await(t, "the compaction", func() bool { return len(layout.Compactions(t, table)) > 0 })
	if n := service.Count(t, "dredge_events_total", "accepted"); n != 1 {
		t.Errorf("dredge accepted %d events", n)
	}
	rows.Same(t, "read-optimized query", s.Read(t, table, spark.ReadOptimized, spark.MetadataOn), want)
}

// listenForCallback returns the writer settings that send commit messages to the channel.
func listenForCallback(t *testing.T) (spark.Options, <-chan string) {
	messages := make(chan string, 8)
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			t.Error(err)
		}
		messages <- string(body)
	}))
	t.Cleanup(server.Close)
	return spark.Options{
		"hoodie.write.commit.callback.on":                   "true",
		"hoodie.write.commit.callback.http.url":             server.URL,
		"hoodie.write.commit.callback.http.timeout.seconds": "60",
	}, messages
}
