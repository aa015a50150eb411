// Package memory divides the process's memory limit among its merges, the steps that read tables, and a cache of small files.
package memory

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"runtime"
	"runtime/debug"
	"sync/atomic"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

const (
	mib = 1 << 20
	// program is the part of the executable that is resident, of which Go's
	// collector knows nothing.
	program = 64 * mib
	// idle is the heap of a process that merges nothing.
	idle = 12 * mib

	// What a merge needs for its footers and requests, for each column that it is
	// writing, and at least for its buffers.
	perMerge, perThread, minBuffers = 8 * mib, 8 * mib, 12 * mib
	minShare                        = perMerge + perThread + minBuffers
	// Beyond these, more gains little: spilled bytes mostly stay in the system's cache.
	maxBuffers, maxThreads = 1024 * mib, 16

	maxCache = 64 * mib

	// Least is the lowest limit that holds.
	Least = 128 * mib
)

// Share is what one merge may use.
type Share struct {
	// Buffers is the bytes of logs and output that it holds before it spills.
	Buffers int
	// Threads is the number of columns that it writes at once.
	Threads int
	// Requests is how many storage requests each column, and the upload, keep open. Zero means one.
	Requests int
}

// ForObjectStore spends part of an ample share on requests that wait side by side, since each takes far longer than its bytes do.
func (s Share) ForObjectStore() Share {
	const threads, requests = 8, 4
	const perRead, perPart = 1 * mib, 5 * mib
	wider := Share{Threads: max(s.Threads, threads), Requests: requests}
	wider.Buffers = s.Buffers - (wider.Threads-s.Threads)*perThread - (requests-1)*(wider.Threads*perRead+perPart)
	if wider.Buffers < s.Buffers/2 {
		return s
	}
	return wider
}

// WorkersForObjectStore returns up to four times as many workers, since a merge there waits for over half of its time. It adds them
// only while each keeps an ample share.
func WorkersForObjectStore(limit int64, workers int) int {
	const ampleBuffers = 320 * mib
	for more := 4 * workers; more > workers; more-- {
		if _, s := divide(limit, more, runtime.GOMAXPROCS(0)); s.Buffers >= ampleBuffers {
			return more
		}
	}
	return workers
}

var share atomic.Pointer[Share]

// MergeShare gives the share under the limit that was last set.
func MergeShare() Share {
	if s := share.Load(); s != nil {
		return *s
	}
	_, s := divide(math.MaxInt64, 1, runtime.GOMAXPROCS(0))
	return s
}

// CacheBytes is the size of one generation of the cache of small files, which has two.
func CacheBytes() int { return int(cmp.Or(cacheBytes.Load(), maxCache)) }

var cacheBytes atomic.Int64

// SetLimit bounds the process, and gives how many of the workers fit. The caller must run no more merges at once. With
// manyTables, the process reads tables while it merges, so a quarter of the limit is set aside for that.
func SetLimit(limit int64, workers int, manyTables bool) int {
	limit = max(limit, Least)
	forMerges := limit
	if manyTables {
		forMerges = max(Least, limit-limit/4)
		reading.setLimit(limit / 8)
	}
	cacheBytes.Store(min(limit/128, maxCache))
	workers, s := divide(forMerges, workers, runtime.GOMAXPROCS(0))
	share.Store(&s)
	debug.SetMemoryLimit(limit - program)
	return workers
}

// ballast counts as live, and so spaces out collections.
var ballast atomic.Pointer[[64 * mib]byte]

// CollectLess is for work that allocates much and keeps little, whose small heap would be collected many times a second. If the limit
// is ample, it lets the process grow by up to 128 MiB instead.
func CollectLess() {
	if debug.SetMemoryLimit(-1) >= 1024*mib {
		ballast.Store(new([64 * mib]byte))
	}
}

func divide(limit int64, workers, cores int) (int, Share) {
	// The last quarter is for garbage, without which the collector never rests.
	usable := (limit - program - idle) / 4 * 3
	workers = int(max(1, min(int64(workers), usable/minShare)))
	each := usable/int64(workers) - perMerge
	threads := max(1, min(int64(cores), maxThreads, (each-minBuffers)/perThread, each/2/perThread))
	return workers, Share{Buffers: int(min(each-threads*perThread, maxBuffers)), Threads: int(threads)}
}

// DefaultLimit is four fifths of the container's memory. With no container, it is
// half of the machine's, which others use too.
func DefaultLimit() (int64, error) { return defaultLimit(memlimit.FromCgroup, memlimit.FromSystem) }

func defaultLimit(ofContainer, ofMachine memlimit.Provider) (int64, error) {
	machine, machineErr := ofMachine()
	container, err := ofContainer()
	if err != nil && machineErr != nil {
		return 0, fmt.Errorf("the size of memory is unknown: %w", errors.Join(err, machineErr))
	}
	if contained := err == nil && (machineErr != nil || container < machine); contained {
		return int64(container / 5 * 4), nil
	}
	return int64(machine / 2), nil
}
