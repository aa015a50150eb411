package compaction

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/dredge/dredge/internal/hudi/mdt"
	"github.com/dredge/dredge/internal/hudi/rollback"
	"github.com/dredge/dredge/internal/hudi/table"
	"github.com/dredge/dredge/internal/hudi/timeline"
	"github.com/dredge/dredge/internal/services"
)

// publish takes a staged compaction through all its states.
//
// Hudi fails on two pending plans for one file group. From version 8 the plan that this replaces is withdrawn first. On
// version 6 it cannot be, since later logs are named after it. There this compaction is pending as a plain commit, whose
// base files no reader sees until it completes, and which Hudi rolls back like any failed write. The older plan can then
// complete at any time, since its outputs are no longer the latest.
func (j *stagedJob) publish(ctx context.Context, tx *services.Tx, c *Compactor) (r services.Result, _ error) {
	if err := j.withdrawReplaced(ctx, tx); err != nil {
		return r, err
	}
	i, err := j.request(ctx, tx)
	if err != nil {
		return r, err
	}
	if err := c.Unstage(ctx, j.Attempt, j.results, &j.copies); err != nil {
		return r, err
	}
	if err := tx.Refresh(ctx); err != nil {
		return r, err
	}
	commit := c.Commit(j.results)
	if j.update, err = mdt.Prepare(ctx, tx.Table, j.Instant, commit); err != nil {
		return r, err
	}
	r, err = j.complete(ctx, tx, commit)
	if errors.Is(err, services.ErrWriteBegan) {
		return r, cmp.Or(withdraw(ctx, tx, i), err)
	}
	return r, err
}

// request puts the compaction on the timeline as inflight, and as dredge's.
func (j *stagedJob) request(ctx context.Context, tx *services.Tx) (timeline.Instant, error) {
	i := timeline.Instant{Time: j.Instant, Action: timeline.ActionCompaction}
	err := DataClaims.Write(ctx, tx, j.Attempt)
	switch {
	case err != nil:
	case tx.Version < 8:
		// A writer's cleaner, which runs without the lock, would take a commit with no heartbeat for a dead one.
		i.Action = timeline.ActionCommit
		err = tx.Beat(ctx, i.Time, tx.Owner())
		if err == nil {
			err = tx.Timeline.Write(ctx, i, nil)
		}
	default:
		skipped := slices.Clone(j.skipped)
		for _, id := range j.groupsLeft() {
			skipped = append(skipped, id.Partition)
		}
		slices.Sort(skipped)
		err = tx.Timeline.WritePlan(ctx, i, table.NewPlan(i.Action, table.Slices(j.results), slices.Compact(skipped)))
	}
	if err != nil {
		return i, err
	}
	return i, tx.Timeline.Write(ctx, i.In(timeline.Inflight), nil)
}

// withdrawReplaced takes the plan that this compaction replaces off the timeline, from version 8.
func (j *stagedJob) withdrawReplaced(ctx context.Context, tx *services.Tx) error {
	i, found := tx.Timeline.Find(j.replaces, timeline.ActionCompaction)
	if tx.Version < 8 || !found || !i.Pending() {
		return nil
	}
	// The plan has had no heartbeat since the staging began, so a Hudi job may have started on it.
	_, _, err := DataClaims.Available(ctx, tx.Snapshot, tx.Table, i, false)
	if errors.Is(err, ErrRollbackPending) {
		return fmt.Errorf("%w: %w", services.ErrTakenOver, err)
	} else if err != nil {
		return err
	}
	files, err := hudisFiles(ctx, tx.Table, i.Time)
	if err != nil || len(files) > 0 {
		return cmp.Or(err, fmt.Errorf("%w: a Hudi job is running compaction %s", services.ErrTakenOver, i.Time))
	}
	tx.Log.InfoContext(ctx, "withdrawing a plan, since deleted keys have come back after it", "instant", i.Time, "replacement", j.Instant)
	return withdraw(ctx, tx, i)
}

// withdraw removes a pending compaction of dredge's, with all that it has written. The claim file goes last, so that after
// a crash the instant is still known as dredge's.
func withdraw(ctx context.Context, tx *services.Tx, i timeline.Instant) error {
	partitions, err := tx.MarkedPartitions(ctx, i.Time)
	if err != nil {
		return err
	}
	if err := mdt.RolledBack(ctx, tx.Table, tx, "", i.Time, nil); err != nil {
		return fmt.Errorf("update the metadata table: %w", err)
	}
	if err := tx.DeleteAttempt(ctx, i, partitions); err != nil {
		return err
	}
	undo := rollback.Rollback{Table: tx.Table, Target: timeline.InstantInfo{Time: i.Time, Action: string(i.Action)}}
	if err := undo.Forget(ctx); err != nil {
		return err
	}
	if err := tx.Timeline.Delete(ctx, i.In(timeline.Requested)); err != nil {
		return err
	}
	return tx.Store.Delete(ctx, DataClaims.File(i.Time))
}
