package timeline

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/dredge/dredge/internal/storage"
)

// Layout is the timeline's layout version.
type Layout int

const (
	// Layout1 is table version 6: JSON commits and no completion times.
	Layout1 Layout = 1
	// Layout2 is table versions 8 and 9: Avro commits, named with their completion time.
	Layout2 Layout = 2
)

// reservedPrefix starts the instants that are no times.
const reservedPrefix = "00000000000"

// Timeline is the active timeline as it was when loaded. Writing to it does
// not change Instants: load it again.
type Timeline struct {
	Layout Layout
	// Instants is sorted by requested time.
	Instants []Instant

	store *storage.Store
	start string // see Archived
	// repeats holds the completed files of instants that had completed before.
	repeats []Instant
	// began has the modification time of each pending instant's first file.
	began map[ActionInstant]time.Time
	// versions has those that the listing has shown, by file name, and largest is the size of the largest file.
	versions map[string]storage.Version
	largest  int64
}

// Load lists the timeline in the folder of store.
func Load(ctx context.Context, store *storage.Store, layout Layout) (*Timeline, error) {
	entries, err := store.List(ctx, "")
	if err != nil {
		return nil, err
	}
	t := New(layout, filesIn(entries))
	t.store, t.versions = store, map[string]storage.Version{}
	for _, e := range entries {
		if e.Version != 0 && e.Size > 0 {
			t.versions[e.Name] = e.Version
		}
		t.largest = max(t.largest, e.Size)
	}
	return t, nil
}

// ReadsAtOnce is how many instant files to read side by side. Each can have megabytes, and takes several times as much decoded.
func (t *Timeline) ReadsAtOnce() int { return int(min(max(2<<20/(t.largest+1), 2), storage.AtOnce)) }

// Reload lists the timeline again.
func (t *Timeline) Reload(ctx context.Context) (*Timeline, error) {
	return Load(ctx, t.store, t.Layout)
}

// WithoutInstants returns a copy that knows only its folder and layout, which is cheap to keep for a later Reload.
func (t *Timeline) WithoutInstants() *Timeline { return &Timeline{Layout: t.Layout, store: t.store} }

// In reports whether the timeline was loaded from the folder of store.
func (t *Timeline) In(store *storage.Store) bool { return t.store.Location() == store.Location() }

// Files lists the timeline afresh, and gives one Instant per file, in order of
// time and then of state.
func (t *Timeline) Files(ctx context.Context) ([]Instant, error) {
	entries, err := t.store.List(ctx, "")
	files := filesIn(entries)
	slices.SortFunc(files, compareFiles)
	return files, err
}

func filesIn(entries []storage.Entry) (files []Instant) {
	for _, e := range entries {
		if i, ok := ParseFileName(e.Name); ok && !e.IsDir {
			i.ModTime = e.ModTime
			files = append(files, i)
		}
	}
	return files
}

func compareFiles(a, b Instant) int {
	return cmp.Or(cmp.Compare(a.Time, b.Time), cmp.Compare(a.Action.Completed(), b.Action.Completed()),
		cmp.Compare(a.State, b.State), cmp.Compare(a.CompletedAt, b.CompletedAt))
}

// New makes a timeline, which has no storage, from one Instant per file.
func New(layout Layout, files []Instant) *Timeline {
	files = slices.Clone(files)
	slices.SortFunc(files, compareFiles)
	t := &Timeline{Layout: layout, began: map[ActionInstant]time.Time{}}
	var began []time.Time
	for _, f := range files {
		last := len(t.Instants) - 1
		if last < 0 || t.Instants[last].Time != f.Time || t.Instants[last].Action.Completed() != f.Action.Completed() {
			t.Instants, began = append(t.Instants, f), append(began, f.ModTime)
		} else if f.State > t.Instants[last].State {
			f.Action = t.Instants[last].Action
			t.Instants[last] = f
		} else if f.State == Completed {
			t.repeats = append(t.repeats, f)
		}
	}
	for n, i := range t.Instants {
		if i.Pending() {
			t.began[i.Reference()] = began[n]
		}
	}
	for _, i := range t.Instants {
		// In layout 2 a metadata table's new index gets a reserved time, however
		// many commits have been archived before it.
		reserved := layout == Layout2 && strings.HasPrefix(i.Time, reservedPrefix)
		if !i.Action.Writes() || reserved {
			continue
		}
		t.start = i.Time
		if _, saved := t.Find(i.Time, ActionSavepoint); !saved {
			break
		}
	}
	return t
}

// CompletedDuring reports whether a commit may have completed after a pending instant began. Layout 1 has only the files' times, which
// an object store gives to the second.
func (t *Timeline) CompletedDuring(commit, pending Instant) bool {
	if commit.CompletedAt != "" {
		return commit.CompletedAt > pending.Time
	}
	return !commit.ModTime.Before(t.began[pending.Reference()])
}

// at gives the instants of one time: a savepoint shares its commit's.
func (t *Timeline) at(time string) []Instant {
	from, _ := slices.BinarySearchFunc(t.Instants, time, func(i Instant, time string) int { return cmp.Compare(i.Time, time) })
	to := from
	for to < len(t.Instants) && t.Instants[to].Time == time {
		to++
	}
	return t.Instants[from:to]
}

// Find gives the instant of an action at a time. Actions that complete under
// one name, such as compaction and commit, match each other.
func (t *Timeline) Find(time string, action Action) (Instant, bool) {
	for _, i := range t.at(time) {
		if i.Action.Completed() == action.Completed() {
			return i, true
		}
	}
	return Instant{}, false
}

// FindWrite gives the instant at a time whose action writes data files.
func (t *Timeline) FindWrite(time string) (Instant, bool) {
	for _, i := range t.at(time) {
		if i.Action.Writes() {
			return i, true
		}
	}
	return Instant{}, false
}

// Filter gives the instants that keep accepts, in order.
func (t *Timeline) Filter(keep func(Instant) bool) []Instant {
	var kept []Instant
	for _, i := range t.Instants {
		if keep(i) {
			kept = append(kept, i)
		}
	}
	return kept
}

// Pending gives the pending instants of the given actions.
func (t *Timeline) Pending(actions ...Action) []Instant {
	return t.Filter(func(i Instant) bool { return i.Pending() && slices.Contains(actions, i.Action) })
}

// Commits gives the completed instants that wrote data files.
func (t *Timeline) Commits() []Instant {
	return t.Filter(func(i Instant) bool { return !i.Pending() && i.Action.Writes() })
}

// Archived reports whether a time lies before the first write on the active
// timeline that is not savepointed. After a restore all may be, and then the last counts.
func (t *Timeline) Archived(time string) bool { return time < t.start }

// Committed reports whether the files of a time are live. Like Hudi, it takes
// every archived time for committed without looking in the archive.
func (t *Timeline) Committed(time string) bool {
	if i, ok := t.FindWrite(time); ok {
		return !i.Pending()
	}
	return t.Archived(time)
}

// DeltaCommits gives the deltacommits that have completed since the last
// completed compaction was planned, or with ActionLogCompaction the last of
// either kind. It also gives that time, or with none the first deltacommit's.
func (t *Timeline) DeltaCommits(service Action) (deltas []Instant, since string) {
	commits := t.Commits()
	for _, i := range commits {
		if i.Action.Completed() == ActionCommit || i.Action == service {
			since = i.Time
		}
	}
	for _, i := range commits {
		if i.Action.Completed() == ActionDeltaCommit && i.Action != service && max(i.Time, i.CompletedAt) > since {
			deltas = append(deltas, i)
		}
	}
	if since == "" && len(deltas) > 0 {
		since = deltas[0].Time
	}
	return deltas, since
}

// Newest is the greatest requested or completion time, or "" with no instant.
func (t *Timeline) Newest() string {
	newest := ""
	for _, i := range t.Instants {
		newest = max(newest, i.Time, i.CompletedAt)
	}
	return newest
}

// Read gives the content of the file for i's state.
func (t *Timeline) Read(ctx context.Context, i Instant) ([]byte, error) {
	return t.store.Read(ctx, i.FileName())
}

// Write creates the file for i's state. It fails with fs.ErrExist if the file
// exists, which excludes no Java process: only the table's lock does.
func (t *Timeline) Write(ctx context.Context, i Instant, content []byte) error {
	return t.store.Create(ctx, i.FileName(), content)
}

// Delete removes the file for i's state.
func (t *Timeline) Delete(ctx context.Context, i Instant) error {
	return t.store.Delete(ctx, i.FileName())
}

// Repeats gives the completed files of instants that had completed before.
func (t *Timeline) Repeats() []Instant { return t.repeats }

// DeleteRepeats removes all but the first completed file of an instant. In
// layout 2, a process that lost its lock unawares writes a second one.
func (t *Timeline) DeleteRepeats(ctx context.Context, time string) error {
	for _, i := range t.repeats {
		if i.Time == time {
			if err := t.Delete(ctx, i); err != nil {
				return err
			}
		}
	}
	return nil
}
