package archive

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/dredge/dredge/config"
	"github.com/dredge/dredge/internal/hudi/timeline"
	"github.com/dredge/dredge/internal/services/clean"
	"github.com/dredge/dredge/test/timelinetest"
)

const (
	v6 = timeline.Layout1
	v9 = timeline.Layout2
)

func TestPlan(t *testing.T) {
	const eight = "d1 d2 d3 d4 d5 d6 d7 d8"
	limits := Options{Min: 2, Max: 3}
	trigger := func(n int) Options { return Options{Min: 2, Max: 3, Trigger: n} }
	before := func(hour int) Options { return Options{Min: 2, Max: 3, Before: Bound{Time: timelinetest.Time(hour)}} }
	keep := func(n int, unit clean.Unit) Options {
		return Options{Min: 2, Max: 3, Clean: clean.Policy{Keep: n, Unit: unit}}
	}
	for name, c := range map[string]struct {
		instants string
		options  Options
		v6, v9   string
	}{
		"empty":                       {"", limits, "", ""},
		"at the maximum":              {"d1 d2 d3", limits, "", ""},
		"above it":                    {"d1 c2 l3 d4", limits, "d1 c2", "d1 c2"},
		"a minimum above the maximum": {"d1 d2 d3", Options{Min: 5, Max: 1}, "", ""},

		"a pending write":            {"d1 d2 d3 d4? d5 d6 d7", limits, "d1 d2", "d1 d2"},
		"a pending write first":      {"d1? d2 d3 d4 d5", limits, "", ""},
		"a pending compaction":       {"d1 d2 c3? d4 d5 d6", limits, "d1", "d1"},
		"a pending log compaction":   {"d1 d2 l3? d4 d5 d6", limits, "d1", "d1"},
		"a pending clean just stays": {"d1 k2? d3 d4 d5", limits, "d1 d3", "d1 d3"},
		"so does a restore":          {"d1 u2 d3 d4 d5", limits, "d1 d3", "d1 d3"},
		"completed before a write":   {"d1 c2>5 d3 d4 d5 d6?", limits, "d1 c2 d3", "d1 c2 d3"},
		"completed during a write":   {"d1 c2>7 d3 d4 d5 d6?", limits, "d1", "d1"},
		"or in its very second":      {"d1 p2>6 d3 d4 d5 d6?", limits, "d1", "d1"},
		"a pending restore":          {"d1 d2 d3 d4 u5?", limits, "", ""},

		"never compacted, and not due": {eight, trigger(9), "", ""},
		"never compacted, and due":     {eight, trigger(5), "d1 d2 d3", "d1 d2 d3"},
		"the last compaction stays":    {"d1 d2 c3 d4 d5 d6", trigger(4), "d1 d2", "d1 d2"},
		"a late write counts on v9":    {"d1 d2>4 c3 d5 d6 d7", trigger(4), "d1 d2", "d1"},
		"a pending write counts":       {"d1 c2 d3 d4 d5 d6?", trigger(4), "d1 c2", "d1 c2"},

		"the cleaner's commits":      {eight, keep(4, clean.Commits), "d1 d2 d3", "d1 d2 d3"},
		"raise the maximum too":      {eight, keep(6, clean.Commits), "", ""},
		"hours from the last commit": {eight, keep(3, clean.Hours), "d1 d2 d3", "d1 d2 d3"},
		"versions raise nothing":     {"d1 d2 d3 d4", keep(9, clean.Versions), "d1 d2", "d1 d2"},

		"a savepoint":            {"d1 d2 s2 d3 d4 d5", limits, "d1", "d1"},
		"beyond a savepoint":     {"d1 d2 s2 d3 d4 d5", Options{Min: 2, Max: 3, BeyondSavepoints: true}, "d1 d3 d4", "d1 d3 d4"},
		"a pending overwrite":    {"d1 d2 p3? d4 d5 d6", limits, "d1", "d1"},
		"an uncleaned overwrite": {"d1 p2 d3 d4 d5 d6", Options{Min: 2, Max: 3, Replace: timelinetest.Time(2)}, "d1", "d1"},

		"an outside bound":       {eight, before(3), "d1 d2", "d1 d2"},
		"cleans among commits":   {"d1 k2 r3 d4 k5 d6 d7", limits, "d1 d4", "d1 k2 r3 d4"},
		"cleans by their number": {"d1 k2 k3 r4 k5 k6 r7", limits, "k2 k3", ""},
		"cleans beneath a bound": {"d1 r2 r3 r4 r5", before(3), "r2", ""},
	} {
		for layout, words := range map[timeline.Layout]string{v6: c.v6, v9: c.v9} {
			got := Plan(timelinetest.New(t, layout, c.instants), c.options).Instants
			want := timelinetest.New(t, layout, words).Instants
			if !slices.EqualFunc(got, want, func(a, b timeline.Instant) bool { return a.Reference() == b.Reference() }) {
				t.Errorf("%s, layout %d: archives %v, want %q", name, layout, fileNames(got), words)
			}
		}
	}
}

func TestPlanComparesReservedAndSuffixedTimesAsText(t *testing.T) {
	times := []string{"00000000000000010", "00000000000000011", "00000000000000011001", "20240101010000000", "20240101010000000001"}
	var files []timeline.Instant
	for _, time := range times {
		files = append(files, timeline.Instant{Time: time, Action: timeline.ActionDeltaCommit, State: timeline.Completed})
	}
	o := Options{Min: 1, Max: 2, Clean: clean.Policy{Keep: 1, Unit: clean.Hours}}
	for n, want := range map[int]int{3: 2, 5: 2} {
		if got := Plan(timeline.New(v6, files[:n]), o).Instants; !slices.Equal(got, files[:want]) {
			t.Errorf("of %d instants, archives %v", n, fileNames(got))
		}
	}
}

func TestPlanSaysWhatBlocksIt(t *testing.T) {
	for instants, want := range map[string]string{"d1 s1 d2 d3": "savepoint at 2024", "d1 d2? d3 d4": "deltacommit 20240101020000000 is pending", "d1 d2 d3": ""} {
		if got := Plan(timelinetest.New(t, v9, instants), Options{Min: 1, Max: 2}).Blocked; !strings.Contains(got, want) || (got == "") != (want == "") {
			t.Errorf("%s gives %q", instants, got)
		}
	}
}

func TestCompactedBound(t *testing.T) {
	for _, c := range []struct {
		layout         timeline.Layout
		data, metadata string
		want           string
	}{
		{v6, "d1 d2 d3 d4 d5", "d1 d2 l3", ""},
		{v9, "d1 d2 d3 d4 d5", "d1 d2 c3?", ""},
		{v6, "d1 d2 d4 d5 d6", "c3", "d1 d2"},
		{v9, "d1 d2 d4 d5 d6", "c3", "d1 d2"},
		{v9, "d1 d2>5 d3 d6 d7", "c4", "d1"},
		{v9, "d1 k2>5 d3 d6 d7", "c4", "d1"},
	} {
		data := timelinetest.New(t, c.layout, c.data)
		got := Plan(data, Options{Min: 1, Max: 2, Before: compactedBound(data, timelinetest.New(t, c.layout, c.metadata))}).Instants
		if !slices.Equal(got, timelinetest.New(t, c.layout, c.want).Instants) {
			t.Errorf("%+v: archives %v", c, fileNames(got))
		}
	}
}

func TestReplaceBound(t *testing.T) {
	at := timelinetest.Time
	tl := timelinetest.New(t, v9, "d1 p2 d3 p4 d5 p6 d7")
	for want, past := range map[string]clean.Past{
		at(2): {},
		at(4): {Time: at(9), Earliest: at(5), Savepoints: []string{at(3)}},
		at(6): {Time: at(9), Earliest: at(5)},
		"":    {Time: at(9)},
	} {
		if got := replaceBound(tl, past); got != want {
			t.Errorf("after the clean %+v the bound is %q, want %q", past, got, want)
		}
	}
}

func TestMetadataOptions(t *testing.T) {
	settings, err := config.NewTable(nil)
	must(t, err)
	for data, hour := range map[string]int{"k1 r2 d3 d4": 3, "k1 k2? d3": 2, "k1 c2? d3": 2, "d1 s1 d2": 1, "p1 d2": 1} {
		got := MetadataOptions(settings.Retention, settings.Metadata.Trigger, timelinetest.New(t, v9, data))
		before := Bound{timelinetest.Time(hour), got.Before.Why, got.Before.For}
		if want := (Options{Min: 21, Max: 31, Clean: clean.MetadataPolicy(settings.Retention), Trigger: 10, Before: before}); !reflect.DeepEqual(got, want) {
			t.Errorf("%s gives %+v", data, got)
		}
	}
}
