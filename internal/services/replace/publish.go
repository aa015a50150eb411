package replace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"

	"github.com/dredge/dredge/internal/base/parallel"
	"github.com/dredge/dredge/internal/hudi/mdt"
	"github.com/dredge/dredge/internal/hudi/table"
	"github.com/dredge/dredge/internal/hudi/timeline"
	"github.com/dredge/dredge/internal/services"
	"github.com/dredge/dredge/internal/storage"
)

// unannounced has a file for each replacecommit from just before it is requested until it has been announced and tidied up after.
const unannounced = storage.OwnDir + "/replacing"

// commit publishes the stage if it is still right. The engine holds the lock, and no write is pending.
func (j *Job) commit(ctx context.Context, tx *services.Tx) (r services.Result, _ error) {
	if err := j.checkInstant(ctx, tx.Snapshot); err != nil {
		return r, err
	}
	if err := j.checkStage(ctx, tx.Snapshot); err != nil {
		return r, err
	}
	if err := tx.CheckGap(ctx); err != nil {
		return r, err
	}
	i := timeline.Instant{Time: j.at.Instant, Action: j.Action}
	err := j.publish(ctx, tx, i)
	if errors.Is(err, services.ErrWriteBegan) {
		// The request stays, since that writer may have seen it, and would fail if it could not read it.
		err = cmp.Or(undo(ctx, tx, i, nil), j.reloadPlan(ctx, tx), err)
	}
	if err != nil {
		return r, err
	}
	j.committed, j.staged.Work.Instant = true, i.Time
	return services.Result{Completed: &j.staged.Work}, nil
}

// reloadPlan takes note of the state in which this job has left a plan of Hudi's.
func (j *Job) reloadPlan(ctx context.Context, tx *services.Tx) error {
	if j.Plan.Time == "" {
		return nil
	}
	now, err := tx.Timeline.Reload(ctx)
	if err == nil {
		j.Plan, _ = now.FindWrite(j.at.Instant)
	}
	return err
}

// checkStage returns services.ErrOutdated if the table has changed in a way that the stage does not allow for.
func (j *Job) checkStage(ctx context.Context, s *services.Snapshot) error {
	if err := CheckIndexes(s); err != nil {
		return err
	}
	unchanged, err := j.Change.Unchanged(ctx, s)
	if err != nil {
		return err
	}
	r, err := j.replacement(s, j.staged)
	if err != nil {
		return err
	}
	keysFile, err := r.KeysFile(ctx, s.Table)
	if err == nil && (!unchanged || keysFile != j.keysFile) {
		err = services.ErrOutdated
	}
	return err
}

func (j *Job) publish(ctx context.Context, tx *services.Tx, i timeline.Instant) (err error) {
	if err := j.request(ctx, tx, i); err != nil {
		return err
	}
	// From here on, a writer either shows on the timeline, or will see the pending instant and so check for conflicts with it.
	if err := tx.CheckGap(ctx); err != nil {
		return err
	}
	err = parallel.Each(ctx, storage.AtOnce, j.newFiles(), func(ctx context.Context, of storage.CopyOf) error {
		if err := tx.Mark(ctx, i.Time, of.To, table.MarkerCreate); err != nil {
			return err
		}
		return j.copies.Finish(ctx, tx.Store, of)
	})
	if err != nil {
		return err
	}
	if err := tx.Refresh(ctx); err != nil {
		return err
	}
	if err := j.update.Commit(ctx, tx.Table, tx); err != nil {
		return fmt.Errorf("update the metadata table: %w", err)
	}
	return tx.Commit(ctx, i, j.staged.Commit)
}

// request makes the instant inflight, with no files of an earlier attempt left.
func (j *Job) request(ctx context.Context, tx *services.Tx, i timeline.Instant) error {
	if err := tx.Store.Put(ctx, path.Join(unannounced, i.Time), nil); err != nil {
		return err
	}
	var err error
	switch {
	case j.Plan.Time != "":
		err = undo(ctx, tx, i, slices.Collect(maps.Keys(j.staged.Commit.Replaced)))
	case !j.requested:
		// A writer's cleaner, which runs without the lock, would take an expiry with no heartbeat for a dead write.
		if j.staged.Commit.Operation == timeline.OperationDelete {
			err = tx.KeepHeartbeat(ctx, i.Time)
		}
		if err == nil {
			j.requested = true
			err = tx.Timeline.WriteRequest(ctx, i, j.staged.Commit.Operation, j.staged.SortColumns, j.staged.Left)
		}
	}
	if err != nil {
		return err
	}
	return tx.Timeline.Write(ctx, i.In(timeline.Inflight), nil)
}

// undo takes a pending replacecommit back to its request. It looks for its files where markers name some, and in more partitions.
func undo(ctx context.Context, tx *services.Tx, i timeline.Instant, more []string) error {
	partitions, err := tx.MarkedPartitions(ctx, i.Time)
	if err != nil {
		return err
	}
	if err := mdt.RolledBack(ctx, tx.Table, tx, "", i.Time, nil); err != nil {
		return fmt.Errorf("update the metadata table: %w", err)
	}
	if err := tx.DeleteAttempt(ctx, i, slices.Compact(slices.Sorted(slices.Values(append(partitions, more...))))); err != nil {
		return err
	}
	if err := tx.DeleteMarkers(ctx, i.Time); err != nil {
		return err
	}
	return tx.Timeline.Delete(ctx, i.In(timeline.Inflight))
}

func (j *Job) tidy(ctx context.Context, s *services.Snapshot) error {
	return finish(ctx, s, j.at.Instant)
}

// finish removes what a replacecommit that has ended no longer needs, and announces its commit.
func finish(ctx context.Context, s *services.Snapshot, instant string) error {
	t, err := s.Reopen(ctx)
	if err != nil {
		return err
	}
	i, found := t.Timeline.Find(instant, timeline.ActionReplace)
	if found && i.Pending() {
		return nil
	}
	if err := errors.Join(t.Timeline.DeleteRepeats(ctx, instant), t.DeleteMarkers(ctx, instant), t.DeleteHeartbeat(ctx, instant)); err != nil {
		return err
	}
	if found {
		if err := s.Announce(ctx, i); err != nil {
			return fmt.Errorf("announce the replacecommit %s: %w", instant, err)
		}
	}
	return t.Store.Delete(ctx, path.Join(unannounced, instant))
}
