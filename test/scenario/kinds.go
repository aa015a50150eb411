package scenario

import (
	"bytes"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/dredge/dredge/test/layout"
	"github.com/dredge/dredge/test/rows"
	"github.com/dredge/dredge/test/spark"
)

// kind is a case of History on a table with the given settings.
func kind(feature string, options spark.Options) Case {
	tb := Table{Partitioned: true, Columns: Flat, Options: options}
	return Case{Feature: feature, Table: tb, breaks102: true, write: func(t testing.TB, s *spark.Session, tb Table, path string) {
		tb.WriteAll(t, s, path, tb.History())
	}}
}

func kindCases() []Case {
	return slices.Concat(
		kind("log-only", spark.Options{"hoodie.index.type": "INMEMORY"}).by(v6, v9),
		kind("bucket", Buckets).by(v6, v8),
		noMetaFields().except("1.0.2").by(v6, v8, v9),
		droppedPartitionColumns().by(v6, v8, v9),
		kind("cdc", spark.Options{"hoodie.table.cdc.enabled": "true"}).by(v6, v9),
		repeatedKeys().by(v6, v8, v9),
		upgraded().by(v8By12, v9By11),
		replaced().by(v6, v9),
		twoAttempts().by(v6, v9),
		tornBlock().by(v6),
		changelog().by(v6, v9),
		kind("plain", nil).by(v6By10, v6By12),
	)
}

// noMetaFields leaves Hudi's own columns empty, and queries hide them.
func noMetaFields() Case {
	c := kind("no-meta-fields", spark.Options{"hoodie.populate.meta.fields": "false"})
	c.asQueried = func(r rows.Row) {
		maps.DeleteFunc(r, func(name string, value any) bool {
			return value == nil && strings.HasPrefix(name, "_hoodie_") && name != "_hoodie_is_deleted"
		})
	}
	return c
}

func droppedPartitionColumns() Case {
	c := kind("dropped-partition-columns", spark.Options{"hoodie.datasource.write.drop.partition.columns": "true"})
	c.asQueried = func(r rows.Row) { r["region"] = r["_hoodie_partition_path"] }
	return c
}

// repeatedKeys has two base rows for each key. A read by position changes each
// copy that a log record names, and a read by key only the first.
func repeatedKeys() Case {
	return Case{Feature: "repeated-keys", Table: Table{Columns: Flat}, write: func(t testing.TB, s *spark.Session, tb Table, path string) {
		tb.WriteAll(t, s, path, []Commit{
			{Operation: "bulk_insert", Rows: []Rows{{From: 0, To: 40, TS: 10}, {From: 0, To: 40, TS: 20}}},
			{Operation: "upsert", Rows: []Rows{{From: 0, To: 5, TS: 30}, {From: 5, To: 10, TS: 15}, {From: 10, To: 15, TS: 30, Deleted: true}}},
		})
		tb.Exec(t, s, path, "delete from target where ts = 20 and version between 10020 and 10024",
			"update target set label = 'one copy' where ts = 20 and version between 10030 and 10034")
	}}
}

// replaced has a clustering and an overwrite of one partition, and keeps the
// file groups that they hide, logs and all.
func replaced() Case {
	c := kind("replaced", nil)
	c.replaces, c.breaks102 = true, false
	c.write = func(t testing.TB, s *spark.Session, tb Table, path string) {
		clustered := oldRows[1]
		clustered.Options = spark.Options{"hoodie.clustering.inline": "true", "hoodie.clustering.inline.max.commits": "1"}
		tb.WriteAll(t, s, path, []Commit{
			oldRows[0], clustered, newRows,
			{Operation: "insert_overwrite", Rows: []Rows{{From: 0, To: 1, TS: 1}, {From: 2, To: 3, TS: 1}}},
			{Operation: "upsert", Rows: []Rows{{From: 0, To: 2, TS: 5}}},
		})
		if n := len(layout.Instants(t, path, "replacecommit")); n != 2 {
			t.Fatalf("Hudi made %d replacecommits", n)
		}
	}
	return c
}

// upgraded goes on writing a table of 0.15.0, which upgrades it.
func upgraded() Case {
	c := kind("upgraded", Buckets.With(spark.Options{"hoodie.write.auto.upgrade": "true"}))
	c.From = "bucket-v6-by-0.15.0"
	c.write = func(t testing.TB, s *spark.Session, tb Table, path string) {
		for i, commit := range tb.History()[1:3] {
			tb.Write(t, s, path, 10+i, commit)
		}
	}
	return c
}

// changelog has the files of Flink's changelog mode, whose deletes are rows in data
// blocks. Spark writes the operation as a column of its own, in the right place,
// and that gets its real name afterwards.
func changelog() Case {
	const standIn, name = "_hoodie_operatiox", "_hoodie_operation"
	c := sequencesOf(wholeChanges[:6], "changelog", Table{Payload: "EventTimeAvroPayload"})
	c.write = func(t testing.TB, s *spark.Session, tb Table, path string) {
		// A -U row would show in 0.15.0's snapshot.
		operation := "if(_hoodie_is_deleted, 'D', 'U')"
		if tb.Release > "1" {
			operation = "if(_hoodie_is_deleted, if(hash(id) > 0, 'D', '-U'), 'U')"
		}
		for i, commit := range commitsOf(tb.sequences(c.changes)) {
			if len(commit.Rows) > 0 {
				s.Write(t, path, fmt.Sprintf("select nullif(%s, '') %s, id, ts, step from (%s)", operation, standIn, tb.Select(i+1, commit.Rows...)),
					tb.Writer(), spark.Operation(commit.Operation))
			}
		}
		removeChecksums(t, path)
		eachFile(t, path, func(file string) {
			must(t, os.WriteFile(file, bytes.ReplaceAll(read(t, file), []byte(standIn), []byte(name)), 0o644))
		})
	}
	return c
}
