// Package lockmgr defines the leases that guard a table. The subpackages
// implement them.
//
// A lease is not a fence: a process can be paused just after Check. Holders
// check before and after each step that publishes something.
package lockmgr

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/cenkalti/backoff/v4"
)

// Table names the lease that dredge shares with a table's writers.
const Table = "table"

// Locker grants the leases of one table.
type Locker interface {
	// TryLock takes the named lease, or fails at once with a *HeldError. The
	// name is Table; "plan-" and then an instant,
	// "metadata" or "clean"; or "sync-" and then a catalog's name.
	// The lease outlives ctx. It is not reentrant.
	TryLock(ctx context.Context, name string) (Lease, error)
}

// Lease is a held lock. It renews itself until it is released or lost, and is
// safe for concurrent use.
type Lease interface {
	// Owner names this holder, as a HeldError shows it to others. No two
	// leases have the same owner.
	Owner() string
	// Check returns ErrLost unless the lease is surely held for a safe margin
	// more. A lost lease stays lost.
	Check(ctx context.Context) error
	// Release frees the lease, and never a successor's. Releasing twice is no
	// error. If it fails, the lease still runs out by itself.
	Release(ctx context.Context) error
}

// ErrLost means that someone else may hold the lease now.
var ErrLost = errors.New("the lease is lost")

// HeldError means that a lease is taken.
type HeldError struct {
	Name  string
	Owner string
}

func (e *HeldError) Error() string {
	return fmt.Sprintf("the lock %q is held by %s", e.Name, e.Owner)
}

// Lock waits for the named lease until ctx ends. Its error then matches both
// ctx's error and the last *HeldError. Any other failure is returned at once.
func Lock(ctx context.Context, l Locker, name string) (Lease, error) {
	pauses := backoff.NewExponentialBackOff(
		backoff.WithInitialInterval(20*time.Millisecond),
		backoff.WithMaxInterval(500*time.Millisecond),
		backoff.WithMaxElapsedTime(0),
	)
	var held *HeldError
	lease, err := backoff.RetryWithData(func() (Lease, error) {
		lease, err := l.TryLock(ctx, name)
		if err != nil && !errors.As(err, &held) {
			err = backoff.Permanent(err)
		}
		return lease, err
	}, backoff.WithContext(pauses, ctx))
	if err != nil && ctx.Err() != nil && held != nil {
		return nil, fmt.Errorf("%w; stopped waiting: %w", held, ctx.Err())
	}
	return lease, err
}
