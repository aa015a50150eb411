package handlers

import (
	"context"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/dredge/dredge/internal/clean"
	"github.com/dredge/dredge/internal/compaction"
	"github.com/dredge/dredge/internal/hudi/timeline"
)

// rest is the state of a table that needs nothing until its timeline changes, or
// until a time. The zero value is over.
type rest struct {
	timeline timeline.Print
	until    time.Time
}

// Resting reports whether a step like the last would find nothing new. It costs one
// listing at most. When in doubt, it says no.
func (h *Handler) Resting(ctx context.Context) bool {
	if time.Now().After(h.rest.until) {
		return false
	}
	same, _ := h.rest.timeline.Matches(ctx) // the step meets the same error, and reports it
	return same
}

// settle follows a step in which every service had its turn, and none had work.
func (h *Handler) settle(s sight) {
	// The timeline does not show everything, such as a pause. The spread keeps a
	// fleet's tables from waking together.
	longest, settings := 24*time.Hour, h.cfg.Settings
	if settings.Retention.Given && clean.DataPolicy(settings.Retention).Unit == clean.Hours {
		longest = time.Hour
	}
	now := h.now(s.data)
	until := now.Add(longest/2 + rand.N(longest/2))
	for _, scope := range []Scope{Data, Metadata} {
		t, trigger := s.table(scope), settings.Trigger
		if t == nil {
			continue
		}
		// A pending instant can die with no change to the timeline.
		if len(t.Timeline.Instants) == 0 || slices.ContainsFunc(t.Timeline.Instants, timeline.Instant.Pending) {
			return
		}
		if scope == Metadata {
			trigger = settings.Metadata.Trigger
		}
		if at := compaction.TimeDue(t.Timeline, trigger, now.Location()); at.After(s.at) && at.Before(until) {
			until = at
		}
	}
	h.rest = rest{s.data.Timeline.Print(), until}
}
