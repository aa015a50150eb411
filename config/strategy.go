package config

import (
	"regexp"
	"slices"
	"strings"
)

// Strategy picks the file groups of a compaction.
type Strategy struct {
	// Names holds Hudi's strategies, to be applied in turn. Each is a class name
	// without its package and "CompactionStrategy". The other fields belong to them.
	Names []string
	// TargetMiB bounds what one compaction reads and writes.
	TargetMiB int64
	// A file group needs this much in its logs.
	MinLogBytes, MinLogFiles int64
	// Days counts partitions that are dates.
	Days int
	// Partitions matches within a partition's path. It is nil when unset.
	Partitions *regexp.Regexp
}

func (v *values) strategy() Strategy {
	const prefix = "hoodie.compaction."
	const regexKey = prefix + "partition.path.regex"
	s := Strategy{
		Names: v.choices(prefix+"strategy", func(class string) string {
			name := strings.TrimPrefix(strings.ToLower(class), "org.apache.hudi.table.action.compact.strategy.")
			return strings.TrimSuffix(name, "compactionstrategy")
		}),
		TargetMiB:   v.long(prefix + "target.io"),
		MinLogBytes: v.long(prefix + "logfile.size.threshold"),
		MinLogFiles: v.long(prefix + "logfile.num.threshold"),
		Days:        v.integer(prefix+"daybased.target.partitions", 0),
	}
	var err error
	if text := v.text(regexKey); text != "" {
		s.Partitions, err = regexp.Compile(text)
	}
	if err != nil || s.Partitions == nil && !v.partial && slices.Contains(s.Names, "PartitionRegexBased") {
		v.reject(regexKey, "a regular expression, with no lookaround or backreference")
	}
	return s
}
