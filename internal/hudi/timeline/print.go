package timeline

import (
	"context"
	"crypto/sha256"
	"fmt"
)

// Print is a few bytes that tell whether a timeline has changed.
type Print struct {
	place Timeline
	sum   [sha256.Size]byte
}

// Print takes the timeline's print.
func (t *Timeline) Print() Print {
	hash := sha256.New()
	for _, instants := range [][]Instant{t.Instants, t.repeats} {
		for _, i := range instants {
			fmt.Fprintln(hash, i.FileName(), i.ModTime.UnixNano())
		}
	}
	return Print{Timeline{Layout: t.Layout, store: t.store}, [sha256.Size]byte(hash.Sum(nil))}
}

// Matches lists the timeline, and reports whether it is as it was.
func (p Print) Matches(ctx context.Context) (bool, error) {
	now, err := p.place.Reload(ctx)
	return err == nil && now.Print().sum == p.sum, err
}
