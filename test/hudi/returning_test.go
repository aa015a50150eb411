//go:build hudi

package hudi

import (
	"path/filepath"
	"testing"

	"github.com/dredge/dredge/test/fixture"
	"github.com/dredge/dredge/test/rows"
	"github.com/dredge/dredge/test/scenario"
	"github.com/dredge/dredge/test/spark"
)

// testReturningKeys pins the fault of Hudi's that doctor warns of. A deleted key comes
// back while its compaction is pending, and so ends up in a log alone. An index that
// reads only base files then misses it, whoever ran the plan.
func testReturningKeys(t *testing.T, s *spark.Session) {
	indexes := []struct {
		options spark.Options
		doubled int
	}{
		{spark.Options{"hoodie.index.type": "SIMPLE"}, 1},
		{spark.Options{"hoodie.index.type": "BLOOM"}, 1},
		{spark.Options{"hoodie.index.type": "GLOBAL_SIMPLE"}, 1},
		{spark.Options{"hoodie.index.type": "GLOBAL_BLOOM"}, 1},
		{globalRecordIndex, 0},
		{scenario.Buckets, 0},
	}
	if !*long {
		indexes = indexes[:1]
	}
	for _, index := range indexes {
		t.Run(index.options["hoodie.index.type"], func(t *testing.T) {
			const keys = 4
			tb := scenario.Table{Release: s.Release, Version: ownVersion[s.Release], Ordering: scenario.CommitTime, Columns: scenario.Flat, Options: index.options}
			write := func(table string, batch int, operation string, to int) {
				tb.Write(t, s, table, batch, scenario.Commit{Operation: operation, Rows: []scenario.Rows{{To: to, TS: batch}}})
			}
			hudis := filepath.Join(t.TempDir(), "table")
			write(hudis, 1, "upsert", keys)
			write(hudis, 2, "delete", 1)
			s.Schedule(t, hudis, tb.Writer())
			write(hudis, 3, "upsert", 1)
			before, ours := s.Read(t, hudis), fixture.Copy(t, hudis)

			s.Execute(t, hudis, tb.Writer())
			compact(t, tb, ours, "--hoodie-conf", "hoodie.compact.inline.max.delta.commits=100")
			rows.Same(t, "snapshot", s.Read(t, ours), before)
			for by, table := range map[string]string{"Hudi": hudis, "dredge": ours} {
				write(table, 4, "upsert", 1)
				if got := len(s.Read(t, table)); got != keys+index.doubled {
					t.Errorf("an upsert after %s's compaction leaves %d rows, want %d", by, got, keys+index.doubled)
				}
			}
		})
	}
}
