// Package archive moves old instants from a table's active timeline to its
// archived one: a log on table version 6, and an LSM tree on later versions.
//
// The package takes no lock. A caller holds the table's lock from before it
// loads the timeline until Run returns.
package archive

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/dredge/dredge/config"
	"github.com/dredge/dredge/internal/hudi/timeline"
	"github.com/dredge/dredge/internal/services/clean"
)

// Options bound what is archived.
type Options struct {
	// Archival starts above Max commits, and leaves at least Min.
	Min, Max int
	// Clean raises both limits until they cover the commits that it retains.
	Clean clean.Policy
	// Trigger is how many deltacommits make a compaction due: those that it
	// counts stay active. It is 0 if no such count decides.
	Trigger int
	// Before keeps the instants from its time on, and Replace the commits.
	Before  Bound
	Replace string
	// BeyondSavepoints keeps only the savepointed commits, and not all later ones.
	BeyondSavepoints bool
}

// Bound is a time from which instants stay active, or "", and the reason.
type Bound struct {
	Time, Why string
	For       timeline.Obstacle
}

// MetadataOptions derives a metadata table's options from its data table's
// retention and timeline, and from its own compaction trigger.
func MetadataOptions(r config.Retention, trigger config.Trigger, data *timeline.Timeline) Options {
	o := Options{Min: r.MinCommits + 1, Max: r.MaxCommits + 1, Clean: clean.MetadataPolicy(r), Trigger: counted(trigger)}
	// A write or a pending instant may yet be rolled back, which needs its twin on
	// the metadata table's active timeline.
	for _, i := range data.Instants {
		if i.Pending() || i.Action.Writes() && (!r.BeyondSavepoints || !slices.Contains(data.Savepoints(), i.Time)) {
			o.Before = Bound{Time: i.Time, Why: fmt.Sprintf("the data table's %s %s is active", i.Action, i.Time)}
			if i.Pending() {
				o.Before.For = timeline.Obstacle{Instant: i, Other: true}
			}
			break
		}
	}
	return o
}

// keepRestorable keeps, on table version 6, the metadata table's last compaction before a savepoint of the data. Hudi 0.15 fails to
// restore to a savepoint that is older than every active compaction.
func (o *Options) keepRestorable(data, own *timeline.Timeline) {
	savepoints := data.Savepoints()
	if len(savepoints) == 0 || own.Layout != timeline.Layout1 {
		return
	}
	for _, i := range slices.Backward(below(own.Commits(), savepoints[0])) {
		if i.Action.Completed() == timeline.ActionCommit {
			if i.Time < o.Before.Time {
				o.Before = Bound{Time: i.Time, Why: "a restore to the savepoint at " + savepoints[0] + " needs the compaction " + i.Time}
			}
			return
		}
	}
}

func counted(trigger config.Trigger) int {
	if trigger.Strategy == "NUM_COMMITS" || trigger.Strategy == "NUM_AND_TIME" {
		return trigger.Commits
	}
	return 0
}

// Decision is what to archive.
type Decision struct {
	// Instants is sorted, oldest first.
	Instants []timeline.Instant
	// Blocked says what keeps more commits active than the limits allow, or is "".
	Blocked string
	For     timeline.Obstacle
}

// Plan applies options to a timeline.
func Plan(tl *timeline.Timeline, o Options) (d Decision) {
	if restores := tl.Pending(timeline.ActionRestore); len(restores) > 0 { // The timeline will move back.
		return Decision{Blocked: "restore " + restores[0].Time + " is pending", For: timeline.Obstacle{Instant: restores[0]}}
	}
	o.raiseLimits(tl)
	commits, excess := tl.Commits(), len(o.excess(tl.Commits()))
	bounds := []Bound{o.Before, pendingBound(tl), overlapBound(tl),
		{o.Replace, "the files that " + o.Replace + " replaced are not cleaned", timeline.Obstacle{Service: timeline.ActionClean}},
		{triggerBound(tl, o.Trigger), "the compaction's trigger counts them", timeline.Obstacle{Service: timeline.ActionCompaction}}}
	savepoints := tl.Filter(func(i timeline.Instant) bool { return i.Action == timeline.ActionSavepoint })
	for _, i := range savepoints {
		if o.BeyondSavepoints {
			commits = slices.DeleteFunc(commits, func(c timeline.Instant) bool { return c.Time == i.Time })
		} else {
			bounds = append(bounds,
				Bound{i.Time, "the commits since the savepoint at " + i.Time + " must stay", timeline.Obstacle{Instant: i}})
		}
	}
	commits = commits[:min(excess, len(commits))]
	for _, b := range bounds {
		if kept := below(commits, b.Time); len(kept) < len(commits) {
			commits, d.Blocked, d.For = kept, b.Why, b.For
		}
	}
	d.Instants = slices.Clone(commits)
	for _, action := range []timeline.Action{timeline.ActionClean, timeline.ActionRollback} {
		done := tl.Filter(func(i timeline.Instant) bool { return i.Action == action && !i.Pending() })
		if tl.Layout == timeline.Layout1 {
			d.Instants = append(d.Instants, below(o.excess(done), o.Before.Time)...)
		} else if len(commits) > 0 {
			d.Instants = append(d.Instants, below(done, commits[len(commits)-1].Time)...)
		}
	}
	slices.SortStableFunc(d.Instants, func(a, b timeline.Instant) int { return cmp.Compare(a.Time, b.Time) })
	return d
}

// raiseLimits keeps active the commits that the cleaner retains, and one more.
// As in Hudi, hours count back from the last commit, a pending write matters
// only to a policy that counts commits, and a pending compaction to none.
func (o *Options) raiseLimits(tl *timeline.Timeline) {
	commits := tl.Commits()
	if len(commits) == 0 {
		return
	}
	last, err := timeline.ParseTime(commits[len(commits)-1].Time, time.UTC)
	if err != nil {
		return // a reserved instant: the table is still being set up
	}
	var pending []timeline.Instant
	if o.Clean.Unit == clean.Commits {
		pending = tl.Pending(timeline.ActionCommit, timeline.ActionDeltaCommit, timeline.ActionReplace, timeline.ActionClustering)
	}
	if earliest, ok := o.Clean.Earliest(commits, pending, last); ok {
		retained := len(commits) - len(below(commits, earliest.Time))
		rise := max(0, retained+1-o.Min)
		o.Min, o.Max = o.Min+rise, o.Max+rise
	}
}

// excess gives the oldest instants that the limits have no room for.
func (o Options) excess(instants []timeline.Instant) []timeline.Instant {
	if len(instants) <= max(o.Min, o.Max) {
		return nil
	}
	return instants[:len(instants)-o.Min]
}

// below gives the sorted instants that are older than a bound, or with "" all.
func below(instants []timeline.Instant, bound string) []timeline.Instant {
	if n := slices.IndexFunc(instants, func(i timeline.Instant) bool { return i.Time >= bound }); n >= 0 && bound != "" {
		return instants[:n]
	}
	return instants
}

// pendingBound is the commit before the oldest pending write, or else that
// write. Files older than the timeline's first commit count as committed.
func pendingBound(tl *timeline.Timeline) Bound {
	previous := ""
	for _, i := range tl.Instants {
		if i.Action.Writes() {
			if i.Pending() {
				return Bound{cmp.Or(previous, i.Time), fmt.Sprintf("%s %s is pending", i.Action, i.Time), timeline.Obstacle{Instant: i}}
			}
			previous = i.Time
		}
	}
	return Bound{}
}

// overlapBound is the oldest commit that completed during a pending write. That writer may still read the commit's plan, and looks for
// conflicts only on the active timeline.
func overlapBound(tl *timeline.Timeline) Bound {
	writes := tl.Filter(func(i timeline.Instant) bool { return i.Pending() && i.Action.Writes() })
	for _, c := range tl.Commits() {
		for _, w := range writes {
			if tl.CompletedDuring(c, w) {
				why := fmt.Sprintf("%s completed after the pending %s %s began", c.Time, w.Action, w.Time)
				return Bound{c.Time, why, timeline.Obstacle{Instant: w}}
			}
		}
	}
	return Bound{}
}

func lastCompaction(tl *timeline.Timeline) (time string) {
	for _, i := range tl.Commits() {
		if i.Action.Completed() == timeline.ActionCommit {
			time = i.Time
		}
	}
	return time
}

// triggerBound is the oldest instant that tells whether a compaction is due.
//
// On table version 6 it counts by requested time, as 0.15 does. Later releases
// take modification times for completion times there, and may keep a few more
// deltacommits, all of which the last compaction has merged.
func triggerBound(tl *timeline.Timeline, trigger int) string {
	compaction := lastCompaction(tl)
	deltas := tl.Filter(func(i timeline.Instant) bool {
		return timeline.Action(i.Reference().Action) == timeline.ActionDeltaCommit && max(i.Time, i.CompletedAt) > compaction
	})
	switch {
	case trigger == 0:
		return ""
	case len(deltas) >= trigger:
		return deltas[len(deltas)-trigger].Time
	case compaction == "" && len(deltas) > 0:
		return deltas[0].Time
	default:
		return compaction
	}
}
