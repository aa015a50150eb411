// Package wait lets a planner name what holds it back, so that a status can follow
// one cause to the next.
package wait

import "github.com/dredge/dredge/internal/hudi/timeline"

// For is an instant that must end, or else a service that must run. The zero value
// names neither.
type For struct {
	// Instant is pending, or a savepoint.
	Instant timeline.Instant
	Service timeline.Action
	// Other puts it on the metadata table of a data table, and the other way round.
	Other bool
}
