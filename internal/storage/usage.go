package storage

import "sync/atomic"

// The kinds of request.
const (
	opList   = "list"
	opStat   = "stat"
	opRead   = "read"
	opWrite  = "write"
	opDelete = "delete"
	opCopy   = "copy"
)

var (
	requests                = map[string]*atomic.Int64{opList: {}, opStat: {}, opRead: {}, opWrite: {}, opDelete: {}, opCopy: {}}
	bytesRead, bytesWritten atomic.Int64
)

func count(op string) { requests[op].Add(1) }

// Requests gives the number of storage requests that this process has made, by
// kind: list, stat, read, write, delete and copy. Each page of a listing counts,
// and each resumed read. A file's parts and a client's own retries do not.
func Requests() map[string]int64 {
	now := make(map[string]int64, len(requests))
	for op, n := range requests {
		now[op] = n.Load()
	}
	return now
}

// Bytes gives how much of files this process has read and written.
func Bytes() (read, written int64) { return bytesRead.Load(), bytesWritten.Load() }
