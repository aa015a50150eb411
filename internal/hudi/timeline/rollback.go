package timeline

import "context"

// InstantInfo names the target of a rollback.
type InstantInfo struct {
	Time   string `avro:"commitTime"`
	Action string `avro:"action"`
}

// RollbackPlan is a requested rollback.
type RollbackPlan struct {
	Target   InstantInfo       `avro:"instantToRollback"`
	Requests []RollbackRequest `avro:"RollbackRequests"`
	versioned
}

// RollbackRequest lists files to delete, by absolute path, or the log files of
// one slice that need a rollback block.
type RollbackRequest struct {
	Partition   string           `avro:"partitionPath"`
	FileID      string           `avro:"fileId"`
	BaseInstant string           `avro:"latestBaseInstant"`
	Files       []string         `avro:"filesToBeDeleted"`
	LogBlocks   map[string]int64 `avro:"logBlocksToBeDeleted"`
}

// Rollback is a completed rollback.
type Rollback struct {
	Time         string                       `avro:"startRollbackTime"`
	Millis       int64                        `avro:"timeTakenInMillis"`
	FilesDeleted int32                        `avro:"totalFilesDeleted"`
	Commits      []string                     `avro:"commitsRollback"`
	Partitions   map[string]RollbackPartition `avro:"partitionMetadata"`
	Instants     []InstantInfo                `avro:"instantsRollback"`
	versioned
}

// RollbackPartition is what a rollback did in one partition.
type RollbackPartition struct {
	Partition    string           `avro:"partitionPath"`
	Deleted      []string         `avro:"successDeleteFiles"`
	NotDeleted   []string         `avro:"failedDeleteFiles"`
	RollbackLogs map[string]int64 `avro:"rollbackLogFiles"`
	FailedLogs   map[string]int64 `avro:"logFilesFromFailedCommit"`
}

var (
	instantInfoSchema = recordOf("HoodieInstantInfo", required("commitTime", avroString), required("action", avroString))

	encodeRollbackPlan = encoder(recordOf("HoodieRollbackPlan",
		optional("instantToRollback", instantInfoSchema),
		optional("RollbackRequests", arrayOf(recordOf("HoodieRollbackRequest",
			required("partitionPath", avroString), optional("fileId", avroString), optional("latestBaseInstant", avroString),
			required("filesToBeDeleted", arrayOf(avroString)), optional("logBlocksToBeDeleted", mapOf("long")),
		))),
		versionField,
	))

	encodeRollback = encoder(rollbackSchema)

	rollbackSchema = recordOf("HoodieRollbackMetadata",
		required("startRollbackTime", avroString), required("timeTakenInMillis", "long"),
		required("totalFilesDeleted", "int"), required("commitsRollback", arrayOf(avroString)),
		required("partitionMetadata", mapOf(recordOf("HoodieRollbackPartitionMetadata",
			required("partitionPath", avroString),
			required("successDeleteFiles", arrayOf(avroString)), required("failedDeleteFiles", arrayOf(avroString)),
			optional("rollbackLogFiles", mapOf("long")), optional("logFilesFromFailedCommit", mapOf("long")),
		))),
		versionField,
		required("instantsRollback", arrayOf(instantInfoSchema)),
	)
)

// ReadRollbackPlan decodes the plan of a rollback in any state.
func (t *Timeline) ReadRollbackPlan(ctx context.Context, i Instant) (*RollbackPlan, error) {
	var p RollbackPlan
	return &p, t.decodeRequired(ctx, i.In(Requested), &p)
}

// WriteRollbackPlan creates i's requested file.
func (t *Timeline) WriteRollbackPlan(ctx context.Context, i Instant, p *RollbackPlan) error {
	p.Version = 1
	return t.writeEncoded(ctx, i.In(Requested), encodeRollbackPlan, p)
}

// WriteRollback creates i's completed file.
func (t *Timeline) WriteRollback(ctx context.Context, i Instant, r *Rollback) error {
	r.Version = 1
	return t.writeEncoded(ctx, i, encodeRollback, r)
}

// RollbacksOf gives the rollbacks, in any state, whose target is time.
func (t *Timeline) RollbacksOf(ctx context.Context, time string) ([]Instant, error) {
	var found []Instant
	for _, i := range t.Filter(func(i Instant) bool { return i.Action == ActionRollback && i.Time > time }) {
		var plan RollbackPlan
		if _, err := t.decode(ctx, i.In(Requested), &plan); err != nil {
			return nil, err
		}
		if plan.Target.Time == time {
			found = append(found, i)
		}
	}
	return found, nil
}
