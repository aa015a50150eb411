package table

import (
	"context"
	"time"
)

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
