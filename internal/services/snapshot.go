package services

import (
	"context"
	"fmt"
	"log/slog"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/dredge/dredge/config"
	"github.com/dredge/dredge/internal/hudi/mdt"
	"github.com/dredge/dredge/internal/hudi/table"
	"github.com/dredge/dredge/internal/hudi/timeline"
	"github.com/dredge/dredge/internal/status"
	"github.com/dredge/dredge/internal/storage"
)

// Snapshot is a table as the engine read it at one moment.
type Snapshot struct {
	// Table is the data table.
	*table.Table
	// Metadata is always set for a service of the metadata table. Other services must not rely on it.
	Metadata *mdt.Table
	Settings config.Table
	Log      *slog.Logger
	// Own is the listing of storage.OwnDir.
	Own []storage.Entry
	// Locked says that the engine holds the table's lock, so that the writers wait for whatever is read.
	Locked bool
	// HadHeartbeat holds the pending writes that are known to have had a heartbeat.
	HadHeartbeat map[string]bool
	// Announce tells the syncers of a commit that dredge has made.
	Announce func(context.Context, timeline.Instant) error
}

// Open reads a data table. In the middle of a restore, it returns the table with an error that says to wait.
func Open(ctx context.Context, store *storage.Store, prefetch table.Prefetch) (*table.Table, error) {
	t, err := table.OpenWith(ctx, store, prefetch)
	if err != nil {
		return nil, err
	}
	if restores := t.Timeline.Pending(timeline.ActionRestore); len(restores) > 0 {
		return t, WaitFor(timeline.Obstacle{Instant: restores[0]}, "restore %s is pending", restores[0].Time)
	}
	return t, nil
}

// Reopen reads the data table again.
func (s *Snapshot) Reopen(ctx context.Context) (*table.Table, error) {
	return Open(ctx, s.Store, s.Timeline.Reload)
}

// Refresh makes the snapshot that of the data table as it is now. After a failure it keeps the old one, which the engine still needs.
func (s *Snapshot) Refresh(ctx context.Context) error {
	t, err := s.Reopen(ctx)
	if err == nil {
		s.Table = t
	}
	return err
}

// Of returns the table of a scope, or nil if there is no metadata table.
func (s *Snapshot) Of(scope Scope) *table.Table {
	switch {
	case scope == Data:
		return s.Table
	case s.Metadata != nil:
		return s.Metadata.Table
	default:
		return nil
	}
}

// LocalTime returns the present in the zone of the timeline.
func (s *Snapshot) LocalTime() time.Time {
	return time.Now().In(s.Zone(s.Settings.Timezone))
}

// CheckReadable refuses a table that dredge cannot read, or whose times it would misjudge.
func (s *Snapshot) CheckReadable(scope Scope) error {
	if scope == Data {
		if err := s.CheckFormat(); err != nil {
			return err
		}
	}
	_, err := s.Clock(s.Settings.Timezone)
	return err
}

// WithoutRetention returns the assessment of a service that deletes the data table's history, if nothing says how much to
// keep. Hudi's default could delete what the table's writers keep.
func (s *Snapshot) WithoutRetention(scope Scope, name string, req Request) (_ Assessment, lacking bool) {
	if scope != Data || s.Settings.Retention.Given || req.Names(name) || req.Drain {
		return Assessment{}, false
	}
	return Assessment{NoRetention: true, Reason: Because(status.Off, status.SwitchedOff, "the settings give no retention",
		"Set one, such as hoodie.clean.commits.retained=10, unless the writer cleans and archives")}, true
}

// ListOwn lists one of dredge's folders. If the folder did not exist at the time of the snapshot, that costs no request.
func (s *Snapshot) ListOwn(ctx context.Context, dir string) ([]storage.Entry, error) {
	if !s.HasOwn(dir) {
		return nil, nil
	}
	return s.Store.List(ctx, dir)
}

// HasOwn reports whether one of dredge's folders exists.
func (s *Snapshot) HasOwn(dir string) bool {
	return slices.ContainsFunc(s.Own, func(e storage.Entry) bool { return e.Name == path.Base(dir) })
}

// ReservedPrefix starts the name of the file, in storage.OwnDir, by which a staged job reserves an instant.
const ReservedPrefix = "reserved-"

// Reserved returns the instant at which a staged job will appear, or "". It is not on the timeline yet, but no other job may
// take it, and nothing may pass it that would stop at a pending instant.
func (s *Snapshot) Reserved() string {
	for _, e := range s.Own {
		if instant, found := strings.CutPrefix(e.Name, ReservedPrefix); found {
			return instant
		}
	}
	return ""
}

// AddFolder makes one of dredge's folders a leftover, if it has files.
func (a *Assessment) AddFolder(ctx context.Context, s *Snapshot, dir, lease string) error {
	files, err := s.ListOwn(ctx, dir)
	if len(files) > 0 {
		a.Leftovers = append(a.Leftovers, Leftover{lease, func(ctx context.Context) error { return s.Store.DeleteDir(ctx, dir) }})
	}
	return err
}

// Note adds a note.
func (a *Assessment) Note(format string, args ...any) {
	a.Notes = append(a.Notes, fmt.Sprintf(format, args...))
}

// Expired reports whether a heartbeat of that time is too old to be a live one.
func (s *Snapshot) Expired(heartbeat time.Time) bool {
	return time.Since(heartbeat) > s.Settings.HeartbeatInterval*time.Duration(s.Settings.HeartbeatMisses)
}

// Dead reports whether a pending write of the data table is sure to have no writer. If dredge cannot know, unsure says why.
//
// Only under the LAZY policy does a live write keep a heartbeat, and the settings cannot promise that this write's writer
// has that policy. So a missing heartbeat counts only if the write is known to have had one.
func (s *Snapshot) Dead(ctx context.Context, write timeline.Instant) (dead bool, unsure string, _ error) {
	pending := fmt.Sprintf("%s %s is pending", write.Action, write.Time)
	if !s.Settings.LazyWriters {
		return false, pending + ", and only its writer can tell whether it has failed: the settings do not name the LAZY policy", nil
	}
	beat, err := s.Heartbeat(ctx, write.Time)
	switch {
	case err != nil:
		return false, "", err
	case beat != nil && !s.Expired(beat.At):
		return false, "", nil
	}
	switch held, err := s.FlinkMayCommit(ctx, write); {
	case err != nil:
		return false, "", err
	case held:
		return false, pending + ", and a Flink checkpoint may hold it. " + HowToClearFlinks(write), nil
	case beat != nil || s.Settings.Offline || s.HadHeartbeat[write.Time]:
		return true, "", nil
	}
	return false, pending + ", and may be alive: dredge has seen no heartbeat of it. " + HowToClear(write), nil
}

// HowToClear is the remedy for a pending write that dredge cannot know to be dead.
func HowToClear(write timeline.Instant) string {
	return fmt.Sprintf("If you are sure that the job which began %[1]s has ended, roll it back with: "+
		"dredge run %[2]s --services rollback --instant-time %[1]s", write.Time, status.OnTable)
}
