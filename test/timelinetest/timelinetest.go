// Package timelinetest builds timelines for tests from a short notation.
//
// Each word is an instant: a letter for its action, then its requested hour,
// then "?" if it is inflight, or ">" and the hour at which it completed if that
// was not at once. The letters are d for deltacommit, c for compaction, l for
// log compaction, k for clean, r for rollback, s for savepoint, p for
// replacecommit and u for restore. So "d1>3 c2?" is a write that outlasted the
// planning of a compaction.
package timelinetest

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/dredge/dredge/internal/hudi/table"
	"github.com/dredge/dredge/internal/hudi/timeline"
)

var actions = map[byte]timeline.Action{
	'd': timeline.ActionDeltaCommit, 'c': timeline.ActionCompaction, 'l': timeline.ActionLogCompaction,
	'k': timeline.ActionClean, 'r': timeline.ActionRollback, 's': timeline.ActionSavepoint,
	'p': timeline.ActionReplace, 'u': timeline.ActionRestore,
}

// Clock is the time at an hour of the notation.
func Clock(hour int) time.Time { return time.Date(2024, 1, 1, hour, 0, 0, 0, time.UTC) }

// Time is the instant time of an hour of the notation.
func Time(hour int) string { return timeline.FormatTime(Clock(hour)) }

// Files gives one Instant for each file of the timeline that words describe.
func Files(t testing.TB, layout timeline.Layout, words string) []timeline.Instant {
	t.Helper()
	var files []timeline.Instant
	for word := range strings.FieldsSeq(words) {
		hours, pending := strings.CutSuffix(word[1:], "?")
		from, to, late := strings.Cut(hours, ">")
		if !late {
			to = from
		}
		requested, err1 := strconv.Atoi(from)
		completed, err2 := strconv.Atoi(to)
		if actions[word[0]] == "" || err1 != nil || err2 != nil {
			t.Fatalf("%q is not an instant", word)
		}
		i := timeline.Instant{Time: Time(requested), Action: actions[word[0]], ModTime: Clock(requested)}
		inflight := i.In(timeline.Inflight)
		inflight.ModTime = i.ModTime.Add(time.Millisecond)
		files = append(files, i, inflight)
		if !pending {
			i.ModTime = Clock(completed)
			if layout == timeline.Layout2 {
				i.CompletedAt = timeline.FormatTime(Clock(completed).Add(time.Second))
			}
			files = append(files, i.In(timeline.Completed))
		}
	}
	return files
}

// New makes a timeline that has no storage.
func New(t testing.TB, layout timeline.Layout, words string) *timeline.Timeline {
	t.Helper()
	return timeline.New(layout, Files(t, layout, words))
}

// Table makes a merge-on-read table in a new folder, which it returns. Its
// instant files hold what content gives.
func Table(t testing.TB, layout timeline.Layout, words string, content func(timeline.Instant) []byte) string {
	t.Helper()
	dir, version, folder := t.TempDir(), 6, ".hoodie"
	if layout == timeline.Layout2 {
		version, folder = 9, ".hoodie/timeline"
	}
	WriteFile(t, filepath.Join(dir, table.PropertiesFile),
		fmt.Appendf(nil, "hoodie.table.name=test\nhoodie.table.type=MERGE_ON_READ\nhoodie.table.version=%d\n", version))
	for _, f := range Files(t, layout, words) {
		WriteFile(t, filepath.Join(dir, folder, f.FileName()), content(f))
	}
	return dir
}

// WriteFile writes a file and the folders above it.
func WriteFile(t testing.TB, name string, content []byte) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(name), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(name, content, 0o644); err != nil {
		t.Fatal(err)
	}
}
