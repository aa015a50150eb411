package index

import (
	"cmp"
	"context"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/dredge/dredge/internal/base/fault"
	"github.com/dredge/dredge/internal/hudi/mdt"
	"github.com/dredge/dredge/internal/services"
	"github.com/dredge/dredge/internal/services/replace"
	"github.com/dredge/dredge/internal/storage"
)

const (
	droppedPrefix = "dropped-"
	// queryTime is how long the files of a dropped index stay, for the queries that have begun.
	queryTime = time.Hour
)

// Drop returns the service that drops some indexes.
func Drop(names []string) services.Service {
	return command(func(ctx context.Context, s *services.Snapshot, a *services.Assessment) (bool, error) {
		dropped, err := toDrop(ctx, s, names, a)
		if len(dropped) == 0 {
			return true, err
		}
		work := services.Work{Indexes: dropped, Input: "the removal of " + strings.Join(dropped, ", ")}
		if !s.Settings.Offline {
			a.Note("the files stay for an hour, for running queries, and then the next run or serve deletes them")
		}
		a.Job = &services.Job{
			Work: work, Lease: lease,
			Prepare: func(context.Context, *services.Snapshot) (services.Next, error) {
				return services.Next{BetweenWrites: "the index is to be dropped between writes"}, nil
			},
			Commit: func(ctx context.Context, tx *services.Tx) (services.Result, error) {
				if err := replace.CheckIndexer(tx.Snapshot); err != nil {
					return services.Result{}, err
				}
				return services.Result{Completed: &work}, drop(ctx, tx, dropped)
			},
		}
		return true, nil
	})
}

// toDrop returns those of some indexes that the table has, with those that cannot stay without them.
func toDrop(ctx context.Context, s *services.Snapshot, names []string, a *services.Assessment) (dropped []string, _ error) {
	if r, err := Requested(ctx, s.Store); r != nil || err != nil {
		return nil, cmp.Or(err, unfinished(r))
	}
	marked, err := Dropped(ctx, s.Store)
	if err != nil {
		return nil, err
	}
	listed := mdt.Listed(s.Table)
	for _, name := range names {
		if !mdt.IsIndex(name) {
			return nil, fault.WithRemedy(fault.Usagef("%q is not the name of an index", name), "See dredge index list")
		} else if slices.Contains(marked, name) && !slices.Contains(listed, name) {
			dropped = append(dropped, name)
		} else if !slices.Contains(listed, name) {
			a.Note("the table has no index %s", name)
		}
	}
	named := func(name string) bool { return slices.Contains(names, name) }
	for _, name := range listed {
		switch {
		case named(name), named(mdt.Files), name == mdt.PartitionStats && named(mdt.ColumnStats):
			dropped = append(dropped, name)
			if key, value := setting(s, name); value == "true" && (name == mdt.Files || !named(mdt.Files)) {
				a.Note("a writer with these settings builds %s again at its next commit, unless it has %s=false", name, key)
			}
		case strings.HasPrefix(name, mdt.SecondaryPrefix) && named(mdt.RecordIndex):
			return nil, fault.WithRemedy(fault.Refusef("queries through %s need the record index", name), "Name both, to drop both")
		}
	}
	return dropped, nil
}

// drop unlists some indexes, and leaves tx with the table as it then is.
func drop(ctx context.Context, tx *services.Tx, names []string) (err error) {
	if len(names) == 0 {
		return nil
	}
	for _, name := range names {
		if err := tx.Store.Put(ctx, path.Join(dir, droppedPrefix+name), nil); err != nil {
			return err
		}
	}
	if err := mdt.Unlist(ctx, tx.Table, names); err != nil {
		return err
	}
	if err := tx.Refresh(ctx); err != nil || !tx.Settings.Offline {
		return err
	}
	return deleteDropped(ctx, tx, names)
}

func deleteDropped(ctx context.Context, tx *services.Tx, names []string) error {
	for _, name := range names {
		if err := mdt.DeleteUnlisted(ctx, tx.Table, name); err != nil {
			return err
		}
		if err := tx.Store.Delete(ctx, path.Join(dir, droppedPrefix+name)); err != nil {
			return err
		}
	}
	return nil
}

// Dropped returns the dropped indexes whose files may still be there.
func Dropped(ctx context.Context, store *storage.Store) (names []string, _ error) {
	entries, err := store.List(ctx, dir)
	for _, e := range entries {
		if name, found := strings.CutPrefix(e.Name, droppedPrefix); found {
			names = append(names, name)
		}
	}
	return names, err
}

// findDropped gives an assessment the job that deletes the files that have stayed long enough. entries is the listing of dir.
func findDropped(s *services.Snapshot, entries []storage.Entry, a *services.Assessment) {
	var names []string
	for _, e := range entries {
		if name, found := strings.CutPrefix(e.Name, droppedPrefix); found && (s.Settings.Offline || time.Since(e.ModTime) > queryTime) {
			names = append(names, name)
		} else if found {
			a.WakeAt = e.ModTime.Add(queryTime)
		}
	}
	// An indexer of Hudi's may be filling such a folder again.
	if len(names) == 0 || replace.CheckIndexer(s) != nil {
		return
	}
	work := services.Work{Indexes: names, Input: "the files of the dropped " + strings.Join(names, ", ")}
	a.Job = &services.Job{Work: work, Lease: lease, Commit: func(ctx context.Context, tx *services.Tx) (services.Result, error) {
		if replace.CheckIndexer(tx.Snapshot) != nil {
			return services.Result{}, services.ErrDropped
		}
		return services.Result{Completed: &work}, deleteDropped(ctx, tx, names)
	}}
}

// Cancel returns the service that withdraws a table's request. It needs no lease, so it also stops a fleet that is building.
func Cancel() services.Service {
	return command(func(ctx context.Context, s *services.Snapshot, a *services.Assessment) (bool, error) {
		r, err := Requested(ctx, s.Store)
		if r == nil {
			a.Note("no build is requested")
			return true, err
		}
		work := services.Work{Indexes: r.Names(), Input: "the withdrawal of " + describe(r).Input}
		a.Job = &services.Job{Work: work, Commit: func(ctx context.Context, tx *services.Tx) (services.Result, error) {
			if err := tx.Store.Delete(ctx, requestFile); err != nil {
				return services.Result{}, err
			}
			return services.Result{Completed: &work}, nil
		}, Tidy: func(ctx context.Context, s *services.Snapshot) error { return s.Store.DeleteDir(ctx, r.Dir()) }}
		return true, nil
	})
}

func unfinished(r *mdt.Request) error {
	if r == nil {
		return nil
	}
	return fault.WithRemedy(fault.Refusef("the table has an unfinished request for %s", describe(r).Input),
		"Let dredge run or serve finish it, or withdraw it with dredge index cancel")
}
