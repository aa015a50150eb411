// Package parallel makes storage calls side by side, since each mostly waits.
package parallel

import (
	"context"

	"golang.org/x/sync/errgroup"
)

// Map gives the result of read for each item, in order, with up to limit running at
// once. After a failure it starts no more. It does not cancel ctx, so a result may
// keep using it.
func Map[In, Out any](ctx context.Context, limit int, items []In, read func(context.Context, In) (Out, error)) ([]Out, error) {
	results := make([]Out, len(items))
	g, failed := errgroup.WithContext(ctx)
	g.SetLimit(limit)
	for n, item := range items {
		g.Go(func() (err error) {
			if err = failed.Err(); err == nil {
				results[n], err = read(ctx, item)
			}
			return err
		})
	}
	return results, g.Wait()
}
