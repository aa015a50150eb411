package upkeep

import (
	"context"
	"flag"
	"fmt"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/dredge/dredge/handlers"
	"github.com/dredge/dredge/internal/base/fault"
	"github.com/dredge/dredge/internal/hudi/mdt"
	"github.com/dredge/dredge/internal/services"
	"github.com/dredge/dredge/internal/services/index"
	"github.com/dredge/dredge/test/scenario"
	"github.com/dredge/dredge/test/storagetest"
)

// digits also matches the rest of what differs between files of one kind.
var digits = regexp.MustCompile(`[0-9A-Z]{26}|[0-9a-f-]{8,}|\d+`)

var everyCall = flag.Bool("every-call", false, "fail each storage call, and not only the first on each kind of file")

var logCompaction = handlers.Request{Scope: services.Metadata, Services: []string{"logcompaction"}}

// eachService runs test with each request, and with a check of its outcome.
func eachService(t *testing.T, test func(t *testing.T, start *rig, req handlers.Request, check func(*rig))) {
	eachLayout(t, func(t *testing.T, start *rig) {
		start.set("hoodie.metadata.log.compaction.blocks.threshold", "2")
		before := start.records()
		sameRecords := func(r *rig) {
			if !reflect.DeepEqual(r.records(), before) {
				r.t.Error("the metadata table's records have changed")
			}
			r.wantTidy()
		}
		t.Run("data", func(t *testing.T) { test(t, start, data, (*rig).wantCompacted) })
		t.Run("data with CDC", func(t *testing.T) {
			r := start.copy(t)
			scenario.EnableCDC(t, r.dir, scenario.BeforeAfter)
			test(t, r, data, (*rig).wantCaptured)
		})
		t.Run("metadata", func(t *testing.T) { test(t, start, metadata, sameRecords) })
		t.Run("rollback", func(t *testing.T) {
			r := start.copy(t)
			failed := r.failLastWrite()
			test(t, r, cleanData, func(r *rig) { r.wantRolledBack(failed) })
		})
		t.Run("clean and archive", func(t *testing.T) {
			r := start.copy(t)
			must(t, r.run(data))
			must(t, r.run(metadata))
			r.retainLittle()
			test(t, r, data, (*rig).wantCleaned)
		})
		replaceable := start.copy(t)
		replaceable.allowReplacing()
		t.Run("clustering", func(t *testing.T) { test(t, replaceable, clusterData, (*rig).wantClustered) })
		t.Run("expiry", func(t *testing.T) { test(t, replaceable, expireData, (*rig).wantNorthExpired) })
		t.Run("index", func(t *testing.T) {
			r := start.copy(t)
			r.enableIndexes()
			r.damage(mdt.Files, damages["deleted"])
			must(t, r.command(index.Repair(true, nil)))
			test(t, r, indexData, (*rig).wantSoundIndexes)
		})
		t.Run("log compaction", func(t *testing.T) { test(t, start, logCompaction, sameRecords) })
	})
}

// crashAfter runs req, and reports whether that was cut off for making more than so many changes.
func (r *rig) crashAfter(changes int, req handlers.Request) bool {
	ctx, crash := context.WithCancel(r.t.Context())
	defer crash()
	r.restart(storagetest.Watch(r.dir, func(c storagetest.Call) error {
		if c.Changes {
			changes--
		}
		if changes < 0 {
			crash()
		}
		return ctx.Err()
	}))
	r.ctx = ctx
	if err := r.run(req); changes >= 0 && (err != nil || len(r.done) == 0) {
		r.t.Fatalf("with no crash: completed %q, %v", r.services(), err)
	}
	return changes < 0
}

func TestCrashAfterEveryChange(t *testing.T) {
	eachService(t, func(t *testing.T, start *rig, req handlers.Request, check func(*rig)) {
		for changes, crashed := 0, true; crashed && !t.Failed(); changes++ {
			t.Run(fmt.Sprint(changes), func(t *testing.T) {
				r := start.copy(t)
				crashed = r.crashAfter(changes, req)
				r.restart(nil)
				must(t, r.run(req))
				check(r)
			})
		}
	})
}

// A failed read must never pass for a damaged file, or for an absent one. A write may
// fail before it takes effect, or after: then only its reply is lost.
func TestEveryFailedCallIsRetried(t *testing.T) {
	eachService(t, func(t *testing.T, start *rig, req handlers.Request, check func(*rig)) {
		// Calls run side by side, so one is known by its kind and its number among those.
		type call struct {
			storagetest.Call
			nth int
		}
		tried := map[call]bool{}
		for failed := true; failed && !t.Failed(); {
			t.Run(fmt.Sprint(len(tried)), func(t *testing.T) {
				r, seen := start.copy(t), map[storagetest.Call]int{}
				failed = false
				r.restart(storagetest.WatchReplies(r.dir, func(c storagetest.Call) error {
					key := c.Key
					c.Key = digits.ReplaceAllString(key, "")
					this := call{c, seen[c]}
					// A hold reads the table again after its own changes, so each read of that file is another case.
					if *everyCall || key == ".hoodie/hoodie.properties" {
						seen[c]++
					}
					if failed || tried[this] || c.Done && !*everyCall && !strings.HasSuffix(key, "commit") {
						return nil
					}
					t.Logf("failing %+v", this)
					failed, tried[this] = true, true
					return storagetest.ErrCrash
				}))
				// The second run finds nothing to do, and its calls must fail too.
				for runs := 0; runs < 2 && !failed; runs++ {
					if err := r.run(req); fault.Permanent(err) || err != nil && !failed {
						t.Fatalf("got %v, want at most the passing fault", err)
					}
				}
				if failed {
					must(t, r.run(req))
				}
				check(r)
			})
		}
	})
}
