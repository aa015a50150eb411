// Package config reads dredge's settings and checks them once.
//
// A table's settings keep Hudi's key names and defaults, so that an operator
// can pass the writer's own properties file.
package config

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/dredge/dredge/internal/fault"
)

// Table holds one table's checked settings. Make it with NewTable.
type Table struct {
	// Trigger makes a compaction of the data due.
	Trigger Trigger
	// Strategy picks the file groups of a compaction.
	Strategy Strategy
	// Metadata sets the metadata table's own services.
	Metadata Metadata
	// WriterRelease is the Hudi release, as "x.y.z", whose query results must
	// be kept. It is empty when unset.
	WriterRelease string
	// Timezone is the writers' zone on a LOCAL timeline, or nil when unset.
	Timezone *time.Location
	// Codec is the Parquet codec in lower case, or empty when unset.
	Codec string

	// BloomEntries, BloomFPP and BloomMaxEntries size a base file's bloom filter.
	BloomEntries    int
	BloomFPP        float64
	BloomMaxEntries int

	// ClockSkew is the most that the writers' clocks differ.
	ClockSkew time.Duration
	// A heartbeat expires after HeartbeatMisses times HeartbeatInterval.
	HeartbeatInterval time.Duration
	HeartbeatMisses   int

	// These are the writer's merge settings. Each is empty when unset.
	DeleteField  string
	DeleteMarker string
	PayloadClass string

	// Retention bounds what clean and archival leave.
	Retention Retention
	// LazyWriters means that a write with no live heartbeat is dead.
	LazyWriters bool
	// NonBlocking means that the writers check for no conflict with a compaction.
	NonBlocking bool

	// Services are those that serve runs on the table. It is empty for all.
	Services []string
	// Priority is the table's share of the fleet, from 1 to 100.
	Priority int

	// Lock is the lock that the writers take.
	Lock Lock
	// Offline means that the operator vouches that no writer is running. No
	// key sets it.
	Offline bool

	sync *syncKeys
}

const (
	releaseKey  = "dredge.writer.release"
	timezoneKey = "dredge.writer.timezone"
	servicesKey = "dredge.services"
	priorityKey = "dredge.priority"
)

// Keys with several spellings, of which the first that is set counts.
var (
	payloadKeys      = []string{"hoodie.datasource.write.payload.class", "hoodie.compaction.payload.class"}
	failedWritesKeys = []string{"hoodie.clean.failed.writes.policy", "hoodie.cleaner.policy.failed.writes"}
	cleanTriggerKeys = []string{"hoodie.clean.trigger.max.commits", "hoodie.clean.max.commits"}
	incrementalKeys  = []string{"hoodie.clean.incremental.enabled", "hoodie.cleaner.incremental.mode"}
)

var (
	ownKeys        = []string{releaseKey, timezoneKey, servicesKey, priorityKey, catalogsKey}
	releasePattern = regexp.MustCompile(`^\d{1,4}\.\d{1,4}\.\d{1,4}$`)
	codecs         = []string{"gzip", "snappy", "zstd", "uncompressed", "none", "lz4", "lz4_raw", "brotli", "lzo"}
)

// NewTable checks a table's settings and fills in Hudi's defaults. It ignores
// the keys that it has no use for, unless they start with "dredge.". A blank
// value counts as unset.
func NewTable(props map[string]string) (Table, error) { return (&values{props: props}).table() }

// checkLayer checks one source of settings by itself, so that a bad value stops
// the start and not a table that is found hours later.
func checkLayer(props map[string]string) error {
	_, err := (&values{props: props, partial: true}).table()
	return err
}

func (v *values) table() (Table, error) {
	for _, key := range slices.Sorted(maps.Keys(v.props)) {
		if strings.HasPrefix(strings.ToLower(key), "dredge.") && !slices.Contains(ownKeys, key) {
			return Table{}, fault.Usagef("unknown setting %s; dredge's own keys are %s", key, strings.Join(ownKeys, ", "))
		}
	}
	t := Table{
		Trigger:           v.trigger("hoodie.compact.inline.", 5, 3600),
		Metadata:          v.metadata(),
		WriterRelease:     v.release(releaseKey),
		Timezone:          v.zone(timezoneKey),
		Codec:             v.choice("hoodie.parquet.compression.codec", "", codecs),
		BloomEntries:      v.integer("hoodie.index.bloom.num_entries", 60000, 1),
		BloomFPP:          v.probability("hoodie.index.bloom.fpp", 1e-9),
		BloomMaxEntries:   v.integer("hoodie.bloom.index.filter.dynamic.max.entries", 100000, 1),
		ClockSkew:         v.millis("hoodie.time.generator.max_expected_clock_skew_ms", 200, 0),
		HeartbeatInterval: v.millis("hoodie.client.heartbeat.interval_in_ms", 60000, 1),
		HeartbeatMisses:   v.integer("hoodie.client.heartbeat.tolerable.misses", 2, 1),
		DeleteField:       v.text("hoodie.payload.delete.field"),
		DeleteMarker:      v.text("hoodie.payload.delete.marker"),
		PayloadClass:      v.text(payloadKeys...),
		Retention:         v.retention(),
		LazyWriters:       v.lazyWriters(),
		NonBlocking:       strings.EqualFold(v.text(concurrencyKey), nonBlocking),
		Strategy:          v.strategy(),
		Services:          v.services(),
		Priority:          v.priority(),
		Lock:              v.lock(),
		sync:              v.syncKeys(),
	}
	if v.err != nil {
		return Table{}, v.err
	}
	return t, nil
}
