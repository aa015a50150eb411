package config

import (
	"cmp"
	"fmt"
)

// Retention says how much of a table's past to keep, as its writers set it.
type Retention struct {
	// Given means that a key sets one of Commits, Hours and Versions.
	Given bool
	// Policy is one of Hudi's HoodieCleaningPolicy names. It selects which of
	// Commits, Hours and Versions counts.
	Policy                   string
	Commits, Hours, Versions int
	// Archival starts above MaxCommits active commits, and leaves MinCommits.
	MinCommits, MaxCommits int
	// BeyondSavepoints lets archival go past a savepoint.
	BeyondSavepoints bool
	// CleanCommits is how many commits must follow one clean before the next.
	CleanCommits int
	// Incremental limits a clean to the partitions written since the last.
	Incremental bool
	// MetadataFollows means that the metadata table's clean follows Policy.
	MetadataFollows bool
}

const (
	minCommitsKey = "hoodie.keep.min.commits"
	maxCommitsKey = "hoodie.keep.max.commits"
)

func (v *values) retention() Retention {
	var r Retention
	const byCommits = "KEEP_LATEST_COMMITS"
	var implied []string
	for _, p := range []struct {
		name, key string
		count     *int
		least     int64
	}{
		{byCommits, "hoodie.clean.commits.retained", &r.Commits, 0},
		{"KEEP_LATEST_BY_HOURS", "hoodie.clean.hours.retained", &r.Hours, 0},
		{"KEEP_LATEST_FILE_VERSIONS", "hoodie.clean.fileversions.retained", &r.Versions, 1},
	} {
		*p.count = v.integer(p.key, p.least)
		if v.given(p.key) != "" {
			implied = append(implied, p.name)
		}
	}
	r.Given = len(implied) > 0
	if len(implied) != 1 {
		implied = []string{byCommits}
	}
	r.Policy = cmp.Or(v.choice("hoodie.clean.policy"), implied[0])
	r.BeyondSavepoints = v.flag("hoodie.archive.beyond.savepoint")
	r.CleanCommits = v.integer("hoodie.clean.trigger.max.commits", 0)
	r.Incremental = v.flag("hoodie.clean.incremental.enabled")
	r.MetadataFollows = v.flag("hoodie.metadata.derive.from.datatable.clean.policy")

	r.MinCommits, r.MaxCommits = v.integer(minCommitsKey, 1), v.integer(maxCommitsKey, 1)
	// Hudi's writers start with any two limits under the other policies.
	if !v.partial && r.Policy == byCommits && r.MaxCommits > 0 && r.MaxCommits <= r.MinCommits {
		if v.given(maxCommitsKey) != "" {
			v.reject(maxCommitsKey, fmt.Sprintf("above %s (%d)", minCommitsKey, r.MinCommits))
		} else {
			v.reject(minCommitsKey, fmt.Sprintf("below %s (%d)", maxCommitsKey, r.MaxCommits))
		}
	}
	return r
}
