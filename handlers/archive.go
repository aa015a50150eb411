package handlers

import (
	"context"

	"github.com/dredge/dredge/internal/archive"
	"github.com/dredge/dredge/internal/hudi/timeline"
	"github.com/dredge/dredge/internal/mdt"
	"github.com/dredge/dredge/internal/status"
	"github.com/dredge/dredge/internal/telemetry"
)

// archiveBatch is the most instants that one hold of the lock archives.
const archiveBatch = 500

// archive archives under the lock, once a look without it has found work.
func (h *Handler) archive(ctx context.Context, t target, req Request, report *Report) error {
	d, err := h.dueArchive(ctx, t)
	if err != nil {
		return err
	}
	work := Work{Scope: t.scope, Service: Archive, ArchivedInstants: len(d.Instants)}
	switch {
	case len(d.Instants) == 0:
		if d.Blocked != "" {
			t.note(report, "archive waits: %s", d.Blocked)
			report.verdict = waiting(d.Blocked, d.For)
		} else {
			report.verdict = because(status.OK, "", "the active timeline is within its limits", "")
		}
		return nil
	case req.DryRun:
		report.Planned = append(report.Planned, work)
		return nil
	}
	return telemetry.Span(ctx, "archive", func(ctx context.Context) error {
		return h.lockedTarget(ctx, t.scope, nil, func(ctx context.Context, hold *hold, t target) error {
			d, err := h.dueArchive(ctx, t)
			if len(d.Instants) == 0 || err != nil {
				return err
			}
			work.ArchivedInstants = min(len(d.Instants), archiveBatch)
			if err := archive.Run(ctx, t.Table, d.Instants[:work.ArchivedInstants], h.now(t.data).Location(), hold.Check); err != nil {
				return err
			}
			h.completed(ctx, work, report)
			return nil
		})
	})
}

func (h *Handler) dueArchive(ctx context.Context, t target) (archive.Decision, error) {
	settings := h.cfg.Settings
	if t.scope == Metadata {
		return archive.Plan(t.Timeline, archive.MetadataOptions(settings.Retention, settings.Metadata.Trigger, t.data.Timeline)), nil
	}
	m, err := mdt.Open(ctx, t.Table)
	if err != nil {
		return archive.Decision{}, err
	}
	var metadata *timeline.Timeline
	if m != nil {
		metadata = m.Timeline
	}
	options, err := archive.DataOptions(ctx, t.Table, settings.Retention, settings.Trigger, metadata)
	return archive.Plan(t.Timeline, options), err
}
