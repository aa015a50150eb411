//go:build hudi

package hudi

import (
	"flag"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/dredge/dredge/test/cli"
	"github.com/dredge/dredge/test/fixture"
	"github.com/dredge/dredge/test/layout"
	"github.com/dredge/dredge/test/rows"
	"github.com/dredge/dredge/test/spark"
)

var seeds = flag.Int("seeds", 1, "random histories for each release, and for 1.2.0 at least two")

func testDifferential(t *testing.T, s *spark.Session) {
	count := *seeds
	if s.Release == "1.2.0" || *long {
		count = max(count, 2) // the second is upgraded
	}
	for n := range count {
		seed, version := 1000*slices.Index(spark.Releases, s.Release)+n, ownVersion[s.Release]
		if s.Release == "1.2.0" && n%4 == 1 {
			version = 6
		}
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			r := newRandom(t, s, seed, version)
			r.testHistory(t)
			if version < ownVersion[s.Release] && !t.Failed() {
				r.testUpgrade(t)
			}
		})
	}
}

// testHistory services the table after each few events. The history goes on from
// dredge's copy and Hudi's in turn, so each works on top of what the other left.
func (r *random) testHistory(t *testing.T) {
	events := r.events()
	rounds := [][]event{events[:4], events[4:], {{"upsert", r.upsert}, {"upsert", r.upsert}}}
	done, turn := map[string]bool{}, r.rng.IntN(2)
	for n, round := range rounds {
		r.dropSavepoint(t)
		for _, e := range round {
			t.Log(e.name)
			e.run(t)
		}
		r.dredge(t, r.dir, spark.Options{metadataTrigger: "1"}, "--scope", "metadata")
		hudis, dredges := fixture.Copy(t, r.dir), fixture.Copy(t, r.dir)
		r.serviceByHudi(t, hudis)
		completed := r.dredge(t, dredges, r.services, "--scope", "data")
		t.Logf("round %d: dredge completed %q", n, completed)
		for _, service := range completed {
			done[service] = true
		}
		if r.compare(t, dredges, hudis); t.Failed() {
			return
		}
		r.dir = []string{dredges, hudis}[(turn+n)%2]
		// 0.15.0 can leave its rollback's log out of the metadata table, and then never cleans it.
		if r.failed && r.Release == "0.15.0" {
			r.dir = dredges
		}
		r.failed = false
	}
	if !done["rollback"] || !done["clean"] || !done["archive"] || done["compaction"] == r.copiesOnWrite() {
		t.Errorf("the history tried only %v", done)
	}
}

func (r *random) copiesOnWrite() bool {
	return r.Writer()["hoodie.datasource.write.table.type"] == copyOnWrite
}

func (r *random) dredge(t *testing.T, table string, options spark.Options, more ...string) (completed []string) {
	t.Helper()
	if r.Version == 6 {
		options = options.With(spark.Options{"dredge.writer.release": r.Release})
	}
	return cli.Completed(t, slices.Concat([]string{"--offline", "--base-path", table}, hoodieConf(options), more)...)
}

// serviceByHudi keeps dredge's order.
func (r *random) serviceByHudi(t *testing.T, table string) {
	// The failed write has no markers left.
	options := r.Writer().With(r.services, spark.Options{"hoodie.rollback.using.markers": "false"})
	if r.failed { // a clean that only rolls back
		r.s.Clean(t, table, options, spark.Options{"hoodie.cleaner.policy": "KEEP_LATEST_COMMITS", "hoodie.cleaner.commits.retained": "100"})
	}
	if !r.copiesOnWrite() {
		r.s.Compact(t, table, options)
	}
	r.s.Clean(t, table, options)
	r.s.Archive(t, table, options)
}

func (r *random) compare(t *testing.T, dredges, hudis string) {
	before := commits(t, r.dir)
	queries := map[string]spark.Options{
		"snapshot":       {},
		"read-optimized": spark.ReadOptimized,
		"time travel":    {"as.of.instant": r.newest},
		"incremental": {
			"hoodie.datasource.query.type":                              "incremental",
			"hoodie.datasource.read.begin.instanttime":                  before[max(len(before)-3, 0)],
			"hoodie.datasource.read.incr.fallback.fulltablescan.enable": "true",
		},
	}
	for name, options := range queries {
		want := r.s.Read(t, hudis, spark.MetadataOn, options)
		if rows.Same(t, name, r.s.Read(t, dredges, spark.MetadataOn, options), want); len(want) == 0 && name != "incremental" {
			t.Errorf("the %s query has no rows to compare", name)
		}
	}
	same := func(what string, list func(*testing.T, string) []string) {
		if got, want := list(t, dredges), list(t, hudis); !slices.Equal(got, want) {
			t.Errorf("%s: dredge left\n%s\nand Hudi\n%s", what, strings.Join(got, "\n"), strings.Join(want, "\n"))
		}
	}
	same("files", r.files)
	same("active instants", r.active)
	same("archived instants", r.archived)
	cli.Run(t, 0, "verify", "--base-path", dredges)
}

// oldOrNew hides the time of an instant that the services have just made.
func (r *random) oldOrNew(t *testing.T) func(string) string {
	newest := openTable(t, r.dir).Timeline.Newest()
	return func(instant string) string {
		if instant > newest {
			return "new"
		}
		return instant
	}
}

func (r *random) files(t *testing.T, table string) (lines []string) {
	name := r.oldOrNew(t)
	for _, f := range layout.BaseFiles(t, table) {
		lines = append(lines, fmt.Sprint(f.Group, " base ", name(f.Instant)))
	}
	for _, f := range layout.LogFiles(t, table) {
		lines = append(lines, fmt.Sprint(f.Group, " log ", name(f.Instant)))
	}
	slices.Sort(lines)
	return lines
}

func (r *random) active(t *testing.T, table string) (lines []string) {
	name := r.oldOrNew(t)
	for _, action := range []string{"commit", "deltacommit", "replacecommit", "clean", "rollback", "savepoint"} {
		for _, suffix := range []string{action + ".requested", action} {
			for _, instant := range layout.Instants(t, table, suffix) {
				lines = append(lines, name(instant)+"."+suffix)
			}
		}
	}
	return lines
}

// archived is what Hudi loads from the archive.
func (r *random) archived(t *testing.T, table string) (lines []string) {
	instants := r.s.Archived(t, table)
	for _, key := range slices.Sorted(maps.Keys(instants)) {
		lines = append(lines, fmt.Sprint(key, " has content: ", instants[key].Content != ""))
	}
	return lines
}

// testUpgrade has Hudi upgrade the table, which rewrites both timelines.
func (r *random) testUpgrade(t *testing.T) {
	r.dropSavepoint(t)
	r.upsert(t)
	r.dredge(t, r.dir, r.services.With(spark.Options{metadataTrigger: "1"}))
	want, archived := r.s.Read(t, r.dir), len(r.s.Archived(t, r.dir))
	r.s.Exec(t, "create table old using hudi location '"+r.dir+"'")
	r.s.Exec(t, "call upgrade_table(table => 'old', to_version => 'NINE')", r.Writer(), spark.Options{
		"hoodie.write.auto.upgrade": "true", "hoodie.write.table.version": "9",
	})
	r.s.Exec(t, "drop table old")
	if version := openTable(t, r.dir).Version; version != 9 {
		t.Fatalf("the table has version %d", version)
	}
	rows.Same(t, "after the upgrade", r.s.Read(t, r.dir, spark.MetadataOn), want)
	if got := len(r.s.Archived(t, r.dir)); got < archived || archived == 0 {
		t.Errorf("the upgrade kept %d of %d archived instants", got, archived)
	}

	r.Version = 9
	r.upsert(t)
	want = r.s.Read(t, r.dir)
	r.dredge(t, r.dir, r.services.With(spark.Options{"hoodie.compact.inline.max.delta.commits": "1"}))
	rows.Same(t, "dredge's compaction after the upgrade", r.s.Read(t, r.dir, spark.MetadataOn, spark.ReadOptimized), want)
}
