package tablekey

const (
	lock = "hoodie.write.lock."
	mdt  = "hoodie.metadata."
	hive = "hoodie.datasource.hive_sync."
	meta = "hoodie.meta.sync."
	glue = "hoodie.datasource.meta.sync.glue."
	aws  = "hoodie.aws."
	adb  = "hoodie.datasource.adb.sync."
)

var (
	truth    = []string{"true", "false"}
	services = []string{"compaction", "logcompaction", "clean", "archive"}
	triggers = []string{"NUM_COMMITS", "NUM_COMMITS_AFTER_LAST_REQUEST", "TIME_ELAPSED", "NUM_AND_TIME", "NUM_OR_TIME"}
)

func on(name, meaning string) Key {
	return Key{Name: name, Default: "true", Choices: truth, Meaning: meaning}
}

func off(name, meaning string) Key {
	return Key{Name: name, Default: "false", Choices: truth, Meaning: meaning}
}

// Groups holds every key that dredge reads.
var Groups = []Group{
	{"dredge's own", "settings.md#a-tables-settings", []Key{
		{Name: "dredge.services", Default: "all", Choices: append([]string{"all"}, services...), List: true, Meaning: "The services that `serve` runs on the table. `all` stands alone"},
		{Name: "dredge.priority", Default: "10", Meaning: "The table's share of the fleet when work queues up, from 1 to 100"},
		{Name: "dredge.sync.catalogs", Choices: []string{"hive", "glue", "adb", "dla"}, List: true, Meaning: "The catalogs that the table is synced to. `dla` is another name for `adb`"},
		{Name: "dredge.writer.release", Meaning: "The Hudi release whose query results must be kept, such as `0.15.0`. Where releases [merge a table differently](support.md#releases) and this is unset, dredge refuses and asks for it"},
		{Name: "dredge.writer.timezone", Otherwise: "this machine's", Meaning: "The writers' zone on a `LOCAL` timeline, such as `Europe/Berlin`"},
	}},
	{"The writers", "architecture.md#running-a-plan", []Key{
		{Name: "hoodie.write.concurrency.mode", Default: "SINGLE_WRITER", Choices: []string{"SINGLE_WRITER", "OPTIMISTIC_CONCURRENCY_CONTROL", "NON_BLOCKING_CONCURRENCY_CONTROL"}, Meaning: "How the writers share the table"},
		{Name: "hoodie.clean.failed.writes.policy", Older: "hoodie.cleaner.policy.failed.writes", Otherwise: "`EAGER` with one writer, or else `LAZY`", Choices: []string{"EAGER", "LAZY", "NEVER"}, Meaning: "Under `LAZY`, dredge rolls back dead writes"},
		{Name: "hoodie.client.heartbeat.interval_in_ms", Default: "60000", Meaning: "Time between heartbeats"},
		{Name: "hoodie.client.heartbeat.tolerable.misses", Default: "2", Meaning: "Missed heartbeats after which their owner counts as dead"},
		{Name: "hoodie.time.generator.max_expected_clock_skew_ms", Default: "200", Meaning: "The most that the writers' clocks differ"},
		{Name: "hoodie.datasource.write.payload.class", Older: "hoodie.compaction.payload.class", Meaning: "The writer's payload class"},
		{Name: "hoodie.payload.delete.field", Meaning: "The field that marks a row as deleted"},
		{Name: "hoodie.payload.delete.marker", Meaning: "The value of that field in a deleted row"},
	}},
	{"Compaction", "settings.md#when-a-compaction-is-due", []Key{
		{Name: "hoodie.compact.inline.trigger.strategy", Default: "NUM_COMMITS", Choices: triggers, Meaning: "Which of the next two make a compaction due"},
		{Name: "hoodie.compact.inline.max.delta.commits", Default: "5", Meaning: "Delta commits since the last compaction"},
		{Name: "hoodie.compact.inline.max.delta.seconds", Default: "3600", Meaning: "Time since the last compaction"},
		{Name: "hoodie.compaction.strategy", Default: "LogFileSizeBased", List: true, Meaning: "[Which file groups it takes](settings.md#which-file-groups-it-takes)", Choices: []string{
			"LogFileSizeBased", "LogFileNumBased", "BoundedIO", "UnBounded", "DayBased", "BoundedPartitionAware", "UnBoundedPartitionAware", "PartitionRegexBased",
		}},
		{Name: "hoodie.compaction.target.io", Default: "512000", Meaning: "The budget of one compaction, in MiB read and written"},
		{Name: "hoodie.compaction.logfile.size.threshold", Default: "0", Meaning: "The least log bytes of a file group, for `LogFileSizeBased`"},
		{Name: "hoodie.compaction.logfile.num.threshold", Default: "0", Meaning: "The least log files of a file group, for `LogFileNumBased`"},
		{Name: "hoodie.compaction.daybased.target.partitions", Default: "10", Meaning: "Date partitions for `DayBased`, and days for the two `PartitionAware` strategies"},
		{Name: "hoodie.compaction.partition.path.regex", Meaning: "The partitions for `PartitionRegexBased`, in Go's syntax"},
		{Name: "hoodie.parquet.compression.codec", Otherwise: "the table's", Choices: []string{"gzip", "snappy", "zstd", "uncompressed", "none", "lz4", "lz4_raw", "brotli", "lzo"}, Meaning: "Codec of new base files. Not all are [supported](support.md)"},
		{Name: "hoodie.index.bloom.num_entries", Default: "60000", Meaning: "Keys that a bloom filter is sized for"},
		{Name: "hoodie.index.bloom.fpp", Default: "0.000000001", Meaning: "Its rate of false positives"},
		{Name: "hoodie.bloom.index.filter.dynamic.max.entries", Default: "100000", Meaning: "Keys up to which it grows"},
	}},
	{"Clean and archive", "retention.md", []Key{
		{Name: "hoodie.clean.policy", Older: "hoodie.cleaner.policy", Otherwise: "that of the one `….retained` key set, or else `KEEP_LATEST_COMMITS`", Choices: []string{"KEEP_LATEST_COMMITS", "KEEP_LATEST_BY_HOURS", "KEEP_LATEST_FILE_VERSIONS"}, Meaning: "Which of the next three counts"},
		{Name: "hoodie.clean.commits.retained", Older: "hoodie.cleaner.commits.retained", Default: "10", Meaning: "Commits that stay readable"},
		{Name: "hoodie.clean.hours.retained", Older: "hoodie.cleaner.hours.retained", Default: "24", Meaning: "Hours that stay readable"},
		{Name: "hoodie.clean.fileversions.retained", Older: "hoodie.cleaner.fileversions.retained", Default: "3", Meaning: "Slices kept in each file group"},
		{Name: "hoodie.clean.trigger.max.commits", Older: "hoodie.clean.max.commits", Default: "1", Meaning: "Commits between cleans"},
		{Name: "hoodie.clean.incremental.enabled", Older: "hoodie.cleaner.incremental.mode", Default: "true", Choices: truth, Meaning: "List only the partitions written since the last clean"},
		{Name: "hoodie.keep.max.commits", Default: "30", Meaning: "Archiving starts above this many active commits"},
		{Name: "hoodie.keep.min.commits", Default: "20", Meaning: "It leaves this many. Both limits rise if the clean retains more"},
		off("hoodie.archive.beyond.savepoint", "Skip savepointed commits, rather than stop at the first"),
	}},
	{"The metadata table", "metadata-table.md#its-own-services", []Key{
		{Name: mdt + "compact.trigger.strategy", Default: "NUM_COMMITS", Choices: triggers, Meaning: "Which of the next two make a compaction due"},
		{Name: mdt + "compact.max.delta.commits", Default: "10", Meaning: "Delta commits since the last compaction. 1,000 or more counts as unset"},
		{Name: mdt + "compact.max.delta.seconds", Default: "7200", Meaning: "Time since the last compaction"},
		off(mdt+"log.compaction.enable", "Run log compactions"),
		{Name: mdt + "log.compaction.blocks.threshold", Default: "5", Meaning: "Log blocks that make a file group due for one"},
		off(mdt+"table.service.manager.enabled", "The writers leave some pending plans alone"),
		{Name: mdt + "table.service.manager.actions", Choices: services, List: true, Meaning: "Which plans they leave"},
		{Name: mdt + "table.service.manager.schedule.actions", Choices: services, List: true, Meaning: "Only checked, since dredge schedules whatever is due"},
		on(mdt+"derive.from.datatable.clean.policy", "Its clean follows the data's policy. `false` retains two file versions"),
	}},
	{"The writers' lock", "locks.md", []Key{
		{Name: lock + "provider", Meaning: "The lock's class, with its package"},
		{Name: lock + "conflict.resolution.strategy", Otherwise: "Hudi's", Meaning: "The class by which the writers resolve conflicts"},
		{Name: "hoodie.table.name", Otherwise: "the table's", Meaning: "The writer's name for the table, after which some locks are named"},
		{Name: "hoodie.base.path", Otherwise: "each likely spelling", Meaning: "The table's path as the writer spells it, which the implicit providers hash"},
		{Name: lock + "nats.url", Otherwise: "dredge's own NATS", Meaning: "The servers of the NATS lock, with commas between them"},
		{Name: lock + "nats.credentials", Meaning: "A NATS credentials file"},
		{Name: lock + "nats.tls.ca", Meaning: "A PEM file of the authorities to trust"},
		{Name: lock + "nats.tls.cert", Meaning: "A PEM file of a client certificate"},
		{Name: lock + "nats.tls.key", Meaning: "A PEM file of its PKCS #8 key"},
		{Name: lock + "zookeeper.url", Meaning: "ZooKeeper's servers"},
		{Name: lock + "zookeeper.base_path", Meaning: "The node below which the lock is"},
		{Name: lock + "zookeeper.lock_key", Otherwise: "the table's name", Meaning: "The lock's node"},
		{Name: lock + "hivemetastore.uris", Meaning: "The metastore that holds the lock"},
		{Name: lock + "hivemetastore.database", Meaning: "The database of the entry that is locked"},
		{Name: lock + "hivemetastore.table", Meaning: "The entry that is locked"},
		{Name: lock + "dynamodb.table", Otherwise: "`hudi_locks`", Meaning: "The DynamoDB table of the locks, which must exist"},
		{Name: lock + "dynamodb.partition_key", Otherwise: "the table's name", Meaning: "The lock's item"},
		{Name: lock + "dynamodb.region", Otherwise: "the AWS SDK's, or else `us-east-1`", Meaning: "DynamoDB's region"},
		{Name: lock + "dynamodb.endpoint_url", Otherwise: "the AWS SDK's", Meaning: "DynamoDB's address"},
		{Name: lock + "filesystem.path", Otherwise: "the table's `.hoodie`", Meaning: "The folder of the lock's file"},
		{Name: lock + "filesystem.expire", Default: "0", Meaning: "Minutes after which that file expires. 0 is never"},
	}},
	{"Catalog entries", "sync.md#settings", []Key{
		{Name: meta + "client.tool.class", Otherwise: "Hive's", Meaning: "Hudi's sync tools. They name the catalogs for `dredge sync` if `dredge.sync.catalogs` is unset"},
		{Name: hive + "database", Otherwise: "the table's, or else `default`", Meaning: "The database"},
		{Name: hive + "table", Otherwise: "the table's", Meaning: "The name of the entry"},
		{Name: "hoodie.datasource.meta.sync.base.path", Otherwise: "the table's path", Meaning: "How a new entry spells the location"},
		{Name: hive + "partition_fields", Otherwise: "the table's", Meaning: "The partition columns"},
		{Name: hive + "partition_extractor_class", Otherwise: "inferred", Meaning: "Hudi's class that turns a folder into [partition values](sync.md#partition-values)"},
		off(meta+"no_partition_metadata", "Register no partitions"),
		on(meta+"metadata_file_listing", "With `false`, a full run lists storage and not the metadata table"),
		{Name: hive + "batch_num", Otherwise: "`1000`", Meaning: "Partitions in one batch"},
		off(hive+"omit_metadata_fields", "Leave out the `_hoodie_` columns"),
		off(hive+"sync_comment", "Fields' docs become comments"),
		{Name: "hoodie.meta_sync.spark.version", Meaning: "Becomes `spark.sql.create.version`"},
		on(meta+"incremental", "With `false`, every run is full"),
		off("hoodie.datasource.meta_sync.condition.sync", "Record the last synced commit only along with another change"),
	}},
	{"Hive and Glue", "sync.md#the-entries", append([]Key{
		{Name: hive + "table.strategy", Otherwise: "`ALL`", Choices: []string{"ALL", "RO", "RT"}, Meaning: "`RO` or `RT` registers only that view, under the plain name"},
		off(hive+"skip_ro_suffix", "The plain name is the read-optimized entry"),
		on(meta+"sync_snapshot_with_table_name", "The plain name is a snapshot entry, unless the key above takes it"),
	}, definition(hive, "sync_as_datasource", "schema_string_length_thresh")...)},
	{"Hive", "sync.md#hive", []Key{
		{Name: hive + "mode", Otherwise: "the next key decides", Choices: []string{"hms", "jdbc", "hiveql"}, Meaning: "`jdbc` uses HiveServer2, and the others the metastore"},
		{Name: hive + "use_jdbc", Otherwise: "`true`, unless only the metastore's address is set", Choices: truth, Meaning: "Use HiveServer2"},
		{Name: hive + "metastore.uris", Default: "thrift://localhost:9083", Meaning: "The metastores, tried in turn"},
		{Name: hive + "jdbcurl", Default: "jdbc:hive2://localhost:10000", Meaning: "HiveServer2's address"},
		{Name: hive + "username", Default: "hive", Meaning: "The user at HiveServer2"},
		{Name: hive + "password", Default: "hive", Meaning: "That user's password"},
		on(meta+"decode_partition", "In `jdbc` mode, decode the values of a URL-encoded table"),
	}},
	{"Glue", "sync.md#glue", []Key{
		{Name: aws + "glue.region", Otherwise: "the AWS SDK's", Meaning: "Glue's region"},
		{Name: aws + "glue.endpoint", Otherwise: "the AWS SDK's", Meaning: "Glue's address"},
		{Name: aws + "access.key", Otherwise: "the AWS SDK's chain", Meaning: "An access key's id"},
		{Name: aws + "secret.key", Meaning: "Its secret"},
		{Name: aws + "session.token", Meaning: "Its session token"},
		{Name: aws + "role.arn", Meaning: "A role to assume"},
		{Name: aws + "role.session.name", Default: "hoodie", Meaning: "The name of that role's session"},
		{Name: aws + "role.external.id", Meaning: "The external id that the role asks for"},
		{Name: glue + "catalogId", Otherwise: "the caller's account", Meaning: "The catalog"},
		on(glue+"skip_table_archive", "With `false`, a changed definition adds a table version"),
		off(glue+"metadata_file_listing", "Sets `hudi.metadata-listing-enabled`, for Athena"),
	}},
	{"Aliyun", "sync.md#aliyun", append([]Key{
		{Name: adb + "jdbc_url", Otherwise: "required", Meaning: "The server, as `jdbc:mysql://host:port`"},
		{Name: adb + "username", Meaning: "The user"},
		{Name: adb + "password", Meaning: "That user's password"},
		{Name: adb + "db_location", Otherwise: "the folder above the table", Meaning: "The location of a new database"},
		on(adb+"skip_ro_suffix", "The plain name is the read-optimized entry"),
		on(adb+"skip_rt_sync", "Register no snapshot entry"),
	}, definition(adb, "sync_as_spark_datasource", "schema_string_length_threshold")...)},
}

// definition gives the keys that Hive and AnalyticDB each have under their own prefix.
func definition(prefix, spark, partLength string) []Key {
	return []Key{
		on(prefix+"auto_create_database", "Create a missing database"),
		off(prefix+"support_timestamp", "Timestamps are `timestamp`, not `bigint`"),
		on(prefix+spark, "Add the properties from which Spark takes the schema"),
		{Name: prefix + partLength, Otherwise: "`4000`", Meaning: "The length of each piece of that schema"},
		{Name: prefix + "table_properties", Meaning: "Properties of each entry, one `key=value` on each line"},
		{Name: prefix + "serde_properties", Meaning: "Properties of its SerDe, in the same form"},
	}
}
