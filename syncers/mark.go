package syncers

import (
	"slices"
	"strings"

	"github.com/dredge/dredge/internal/hudi/timeline"
)

const (
	commitKey     = "last_commit_time_sync"
	completionKey = "last_commit_completion_time_sync"
	pendingKey    = "dredge.sync.pending"
	// maxPending keeps the property within what a metastore holds.
	maxPending = 100
)

// mark is how far an entry is synced.
//
// Hudi keeps the greatest requested time and the greatest completion time of
// the commits that it saw. They lose a slow commit in one history: A starts, B
// commits, a sync runs, A commits, and A is archived while B is not. So dredge
// also names the writes that B overtook, for as long as there are any.
type mark struct {
	commit, completion string
	pending            []string
}

func readMark(properties map[string]string) mark {
	return mark{properties[commitKey], properties[completionKey], strings.Fields(properties[pendingKey])}
}

// changesFrom gives the properties that turn last into m.
func (m mark) changesFrom(last mark) map[string]string {
	changes := map[string]string{}
	if m.commit != last.commit || m.completion != last.completion {
		changes[commitKey], changes[completionKey] = m.commit, m.completion
	}
	if !slices.Equal(m.pending, last.pending) {
		changes[pendingKey] = strings.Join(m.pending, " ")
	}
	return changes
}

func (s *source) completion(i timeline.Instant) string {
	return i.Completion(s.table.Zone(s.settings.Timezone))
}

func (s *source) currentMark() mark {
	var m mark
	for _, i := range s.table.Timeline.Commits() {
		m.commit, m.completion = i.Time, max(m.completion, s.completion(i))
	}
	// The table services' own actions add no partition and change no schema.
	for _, i := range s.table.Timeline.Pending(timeline.ActionCommit, timeline.ActionDeltaCommit, timeline.ActionReplace) {
		if i.Time < m.commit && len(m.pending) < maxPending {
			m.pending = append(m.pending, i.Time)
		}
	}
	return m
}

func (s *source) upToDate(last mark) bool {
	commits, ok := s.commitsSince(last)
	return ok && len(commits) == 0
}

// commitsSince gives the commits that a mark does not cover. It is not ok when
// the active timeline cannot tell: some were archived, the table was restored
// or made anew, or the mark comes from another clock.
func (s *source) commitsSince(last mark) (commits []timeline.Instant, ok bool) {
	tl := s.table.Timeline
	synced, found := tl.FindWrite(last.commit)
	if !found || synced.Pending() || tl.Archived(last.commit) || last.completion > s.mark.completion {
		return nil, false
	}
	if slices.ContainsFunc(last.pending, tl.Archived) {
		return nil, false
	}
	if last.completion == "" { // written by Hudi before 0.14, or by its ADB tool
		last.completion = s.completion(synced)
	}
	for _, i := range tl.Commits() {
		if i.Time > last.commit || s.completion(i) > last.completion || slices.Contains(last.pending, i.Time) {
			commits = append(commits, i)
		}
	}
	return commits, true
}
