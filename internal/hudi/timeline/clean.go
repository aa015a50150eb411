package timeline

import "context"

// CleanVersion is the version of clean plans that name files by absolute path,
// and of completed cleans that name them without their folder.
const CleanVersion = 2

// CleanPlan is a requested clean.
type CleanPlan struct {
	// Earliest is the oldest commit that stays readable, if the policy has one.
	Earliest *ActionInstant `avro:"earliestInstantToRetain"`
	// LastCommit is the newest commit when the plan was made.
	LastCommit string `avro:"lastCompletedCommitTimestamp"`
	Policy     string `avro:"policy"`
	Version    int32  `avro:"version"`
	// Files lists the files to delete, by partition.
	Files map[string][]CleanFile `avro:"filePathsToBeDeletedPerPartition"`
	// EmptyPartitions lists the partitions that had no file group left.
	EmptyPartitions []string          `avro:"partitionsToBeDeleted"`
	Extra           map[string]string `avro:"extraMetadata"`
	unusedCleanFields
}

// unusedCleanFields completes CleanPlan with the file list of version 1.
type unusedCleanFields struct {
	Names map[string][]string `avro:"filesToBeDeletedPerPartition"`
}

// CleanFile is a file to delete.
type CleanFile struct {
	// Path is absolute, and spelled as the planner reached the table.
	Path string `avro:"filePath"`
	// Bootstrap marks a source file of a bootstrapped table, which lies outside it.
	Bootstrap bool `avro:"isBootstrapBaseFile"`
}

// Clean is a completed clean.
type Clean struct {
	Time         string                    `avro:"startCleanTime"`
	Millis       int64                     `avro:"timeTakenInMillis"`
	FilesDeleted int32                     `avro:"totalFilesDeleted"`
	Earliest     string                    `avro:"earliestCommitToRetain"`
	LastCommit   string                    `avro:"lastCompletedCommitTimestamp"`
	Partitions   map[string]CleanPartition `avro:"partitionMetadata"`
	Version      int32                     `avro:"version"`
	Bootstrap    map[string]CleanPartition `avro:"bootstrapPartitionMetadata"`
	Extra        map[string]string         `avro:"extraMetadata"`
}

// CleanPartition is what a clean did in one partition.
type CleanPartition struct {
	Partition        string   `avro:"partitionPath"`
	Policy           string   `avro:"policy"`
	Planned          []string `avro:"deletePathPatterns"`
	Deleted          []string `avro:"successDeleteFiles"`
	NotDeleted       []string `avro:"failedDeleteFiles"`
	PartitionDeleted bool     `avro:"isPartitionDeleted"`
}

var (
	lastCommitField = object{"name": "lastCompletedCommitTimestamp", "type": avroString, "default": ""}

	cleanPlanSchema = recordOf("HoodieCleanerPlan",
		optional("earliestInstantToRetain", recordOf("HoodieActionInstant",
			required("timestamp", avroString), required("action", avroString), required("state", avroString))),
		lastCommitField,
		required("policy", avroString),
		optional("filesToBeDeletedPerPartition", mapOf(arrayOf(avroString))),
		versionField,
		optional("filePathsToBeDeletedPerPartition", mapOf(arrayOf(recordOf("HoodieCleanFileInfo",
			optional("filePath", avroString), optional("isBootstrapBaseFile", "boolean"))))),
		optional("partitionsToBeDeleted", arrayOf(avroString)),
		optional("extraMetadata", mapOf(avroString)),
	)

	cleanSchema = recordOf("HoodieCleanMetadata",
		required("startCleanTime", avroString), required("timeTakenInMillis", "long"), required("totalFilesDeleted", "int"),
		required("earliestCommitToRetain", avroString), lastCommitField,
		required("partitionMetadata", mapOf(recordOf("HoodieCleanPartitionMetadata",
			required("partitionPath", avroString), required("policy", avroString),
			required("deletePathPatterns", arrayOf(avroString)), required("successDeleteFiles", arrayOf(avroString)),
			required("failedDeleteFiles", arrayOf(avroString)), optional("isPartitionDeleted", "boolean"),
		))),
		versionField,
		optional("bootstrapPartitionMetadata", mapOf("HoodieCleanPartitionMetadata")),
		optional("extraMetadata", mapOf(avroString)),
	)

	encodeCleanPlan = encoder(cleanPlanSchema)
	encodeClean     = encoder(cleanSchema)
)

// ReadCleanPlan decodes the plan of a clean in any state.
func (t *Timeline) ReadCleanPlan(ctx context.Context, i Instant) (*CleanPlan, error) {
	var p CleanPlan
	return &p, t.decodeRequired(ctx, i.In(Requested), &p)
}

// WriteCleanPlan creates i's requested or inflight file: both hold the plan.
func (t *Timeline) WriteCleanPlan(ctx context.Context, i Instant, p *CleanPlan) error {
	whole := *p
	whole.Files, whole.Names, whole.Extra = notNull(p.Files), notNull(p.Names), notNull(p.Extra)
	whole.EmptyPartitions = append([]string{}, p.EmptyPartitions...)
	return t.writeEncoded(ctx, i, encodeCleanPlan, &whole)
}

// WriteClean creates i's completed file.
func (t *Timeline) WriteClean(ctx context.Context, i Instant, c *Clean) error {
	whole := *c
	whole.Version, whole.Bootstrap, whole.Extra = CleanVersion, notNull(c.Bootstrap), notNull(c.Extra)
	return t.writeEncoded(ctx, i, encodeClean, &whole)
}
