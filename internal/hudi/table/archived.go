package table

import (
	"cmp"
	"context"
	"path"
	"time"

	"github.com/dredge/dredge/internal/hudi/timeline"
	"github.com/dredge/dredge/internal/storage"
)

// ArchiveLog is the folder of the archived timeline on table version 6.
func (t *Table) ArchiveLog() *storage.Store {
	return t.Store.Sub(path.Join(metaDir, cmp.Or(t.Props.Get("hoodie.archivelog.folder"), "archived")))
}

// History is the archived timeline from table version 8 on.
func (t *Table) History() *timeline.History { return timeline.NewHistory(t.historyStore()) }

func (t *Table) historyStore() *storage.Store {
	dir := cmp.Or(t.Props.Get("hoodie.timeline.history.path"), "history")
	return t.Store.Sub(path.Join(t.timelineDir(), dir))
}

// LastArchived is when the archived timeline was last written, or zero.
func (t *Table) LastArchived(ctx context.Context) (last time.Time, _ error) {
	store := t.ArchiveLog()
	if t.Version >= 8 {
		store = t.historyStore()
	}
	entries, err := store.List(ctx, "")
	for _, e := range entries {
		if !e.IsDir && e.ModTime.After(last) {
			last = e.ModTime
		}
	}
	return last, err
}
