package config

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Trigger says when a compaction is due.
type Trigger struct {
	// Strategy is one of Hudi's CompactionTriggerStrategy names. It selects which
	// of Commits and Elapsed count.
	Strategy string
	Commits  int
	Elapsed  time.Duration
}

// Metadata holds the settings of the metadata table's own services.
type Metadata struct {
	Trigger Trigger
	// LogCompaction makes slices with LogBlocks log blocks due for one.
	LogCompaction bool
	LogBlocks     int
	// The writers leave pending plans of these kinds alone.
	DelegatesCompaction, DelegatesLogCompaction bool
}

var triggers = []string{"NUM_COMMITS", "NUM_COMMITS_AFTER_LAST_REQUEST", "TIME_ELAPSED", "NUM_AND_TIME", "NUM_OR_TIME"}

func (v *values) trigger(prefix string, commits, seconds int) Trigger {
	return Trigger{
		Strategy: v.choice(prefix+"trigger.strategy", triggers[0], triggers),
		Commits:  v.integer(prefix+"max.delta.commits", commits, 1),
		Elapsed:  time.Duration(v.integer(prefix+"max.delta.seconds", seconds, 0)) * time.Second,
	}
}

func (v *values) metadata() Metadata {
	const (
		manager = "hoodie.metadata.table.service.manager."
		commits = 10
		// neverCommits and above is how a writer is told not to compact.
		neverCommits = 1000
	)
	m := Metadata{
		Trigger:       v.trigger("hoodie.metadata.compact.", commits, 7200),
		LogCompaction: v.flag("hoodie.metadata.log.compaction.enable", false),
		LogBlocks:     v.integer("hoodie.metadata.log.compaction.blocks.threshold", 5, 1),
	}
	if m.Trigger.Commits >= neverCommits {
		m.Trigger.Commits = commits
	}
	// Who schedules changes nothing for dredge, which does whatever is due.
	v.actions(manager + "schedule.actions")
	if actions := v.actions(manager + "actions"); v.flag(manager+"enabled", false) {
		m.DelegatesCompaction, m.DelegatesLogCompaction = slices.Contains(actions, "compaction"), slices.Contains(actions, "logcompaction")
	}
	return m
}

func (v *values) services() []string {
	if strings.EqualFold(v.text(servicesKey), "all") {
		return nil
	}
	return append([]string(nil), v.actions(servicesKey)...)
}

func (v *values) priority() int {
	n, err := strconv.Atoi(cmp.Or(v.text(priorityKey), "10"))
	if err != nil || n < 1 || n > 100 {
		v.reject(priorityKey, "a whole number from 1 to 100")
	}
	return n
}

func (v *values) actions(key string) []string {
	known := []string{"compaction", "logcompaction", "clean", "archive"}
	actions := strings.FieldsFunc(strings.ToLower(v.text(key)), func(r rune) bool { return r == ',' || r == ' ' })
	if slices.ContainsFunc(actions, func(action string) bool { return !slices.Contains(known, action) }) {
		v.reject(key, "a list of "+strings.Join(known, ", "))
	}
	return actions
}

func (v *values) flag(key string, unset bool) bool {
	return v.choice(key, strconv.FormatBool(unset), []string{"true", "false"}) == "true"
}
