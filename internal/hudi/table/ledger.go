package table

import (
	"context"
	"fmt"
	"maps"
	"path"
	"slices"

	"github.com/dredge/dredge/internal/fault"
	"github.com/dredge/dredge/internal/hudi/logfile"
	"github.com/dredge/dredge/internal/hudi/timeline"
	"github.com/dredge/dredge/internal/parallel"
	"github.com/dredge/dredge/internal/storage"
)

// Ledger is what a table's commits say was written. Hudi reads whatever a
// listing shows, so a lost log would go unnoticed, and a compaction would make
// the loss final. The zero value is empty.
type Ledger struct {
	files   map[string]map[string]*recorded // by partition and name
	commits map[string]timeline.Instant
}

type recorded struct {
	size int64
	// at is when the last commit that wrote it completed, as far as the timeline tells.
	at string
	// ranges holds the bytes of a log file that commits wrote.
	ranges []byteRange
}

type byteRange struct {
	instant    string
	start, end int64
}

// Record adds a file that something other than an active commit vouches for.
func (l *Ledger) Record(partition, name string, size int64) { l.record(partition, name, size) }

func (l *Ledger) record(partition, name string, size int64) *recorded {
	if l.files == nil {
		l.files = map[string]map[string]*recorded{}
	}
	if l.files[partition] == nil {
		l.files[partition] = map[string]*recorded{}
	}
	r := l.files[partition][name]
	if r == nil {
		r = &recorded{}
		l.files[partition][name] = r
	}
	r.size = max(r.size, size)
	return r
}

// Outdated reports whether a commit in the ledger has been undone.
func (l *Ledger) Outdated(tl *timeline.Timeline) bool {
	for time, seen := range l.commits {
		if now, _ := tl.FindWrite(time); !tl.Archived(time) && (now.Pending() || !now.ModTime.Equal(seen.ModTime)) {
			return true
		}
	}
	return false
}

// Update reads the commits that the ledger lacks. An outdated one starts afresh.
func (l *Ledger) Update(ctx context.Context, tl *timeline.Timeline) error {
	if l.Outdated(tl) {
		*l = Ledger{}
	}
	if l.commits == nil {
		l.commits = map[string]timeline.Instant{}
	}
	unseen := slices.DeleteFunc(tl.Commits(), func(i timeline.Instant) bool { _, seen := l.commits[i.Time]; return seen })
	for some := range slices.Chunk(unseen, timeline.ReadsAtOnce) {
		commits, err := parallel.Map(ctx, len(some), some, tl.ReadCommit)
		if err != nil {
			return err
		}
		for n, commit := range commits {
			l.add(some[n], commit)
		}
	}
	return nil
}

func (l *Ledger) add(i timeline.Instant, commit *timeline.Commit) {
	for partition, stats := range commit.Stats {
		for _, stat := range stats {
			r := l.record(partition, path.Base(stat.Path), stat.FileSize)
			r.at = max(r.at, i.Time, i.CompletedAt)
			if stat.LogOffset != nil && stat.WriteBytes > 0 {
				r.ranges = append(r.ranges, byteRange{i.Time, *stat.LogOffset, *stat.LogOffset + stat.WriteBytes})
			}
		}
	}
	l.commits[i.Time] = i
}

// ForgetBefore drops the files of a partition whose commits completed before a time.
func (l *Ledger) ForgetBefore(partition, time string) {
	maps.DeleteFunc(l.files[partition], func(_ string, r *recorded) bool { return r.at < time })
}

// Partitions gives the partitions with a recorded file, in no order.
func (l *Ledger) Partitions() []string { return slices.Collect(maps.Keys(l.files)) }

// missing is the size that stands for a recorded file that storage lacks.
const missing = -1

// Complete adds the missing files to a listing, so that they land in their
// slices. Most belong to old slices that a clean has removed.
func (l *Ledger) Complete(partition string, listing []storage.Entry) []storage.Entry {
	present := make(map[string]bool, len(listing))
	for _, e := range listing {
		present[e.Name] = true
	}
	listing = slices.Clip(listing)
	for name := range l.files[partition] {
		if !present[name] {
			listing = append(listing, storage.Entry{Name: name, Size: missing})
		}
	}
	return listing
}

// CheckFiles refuses a slice, from a completed listing, with a file that is
// missing or cut short.
func (l *Ledger) CheckFiles(s Slice) error {
	check := func(kind, name string, size int64) error {
		switch r := l.files[s.Partition][name]; {
		case size == missing:
			return fault.Refusef("%s file %s is missing", kind, path.Join(s.Partition, name))
		case r != nil && size < r.size:
			return fault.Refusef("%s file %s has %d bytes, and its commit recorded %d", kind, path.Join(s.Partition, name), size, r.size)
		}
		return nil
	}
	if s.Base != nil {
		if err := check("base", s.Base.Name(), s.Base.Size); err != nil {
			return err
		}
	}
	for _, f := range s.Logs {
		if err := check("log", f.Name(), f.Size); err != nil {
			return err
		}
	}
	return nil
}

// CheckBlocks refuses a damaged range that a commit wrote. Others are the torn
// writes of failed tasks, which no reader sees.
func (l *Ledger) CheckBlocks(partition string, blocks []*logfile.Block) error {
	for _, b := range blocks {
		r := l.files[partition][path.Base(b.File)]
		if b.Type != logfile.Corrupt || r == nil {
			continue
		}
		for _, written := range r.ranges {
			if written.start < b.End && b.Start < written.end {
				return fault.Refusef("%s: the block is damaged, and commit %s wrote it", b, written.instant)
			}
		}
	}
	return nil
}

// Fingerprint is a text that changes whenever a slice's files do, or the commits
// that wrote to them.
func (l *Ledger) Fingerprint(s Slice) string {
	text := fmt.Appendln(nil, s.GroupID, s.Base)
	for _, f := range s.Logs {
		text = fmt.Appendln(text, f, l.files[s.Partition][f.Name()])
	}
	return string(text)
}
