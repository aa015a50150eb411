package merge

import (
	"encoding/binary"

	"github.com/dredge/dredge/internal/base/spill"
)

// records keeps the rows of the logs out of the sorters, which would copy each twice and read it twice at random. That is possible
// only in memory, so a row that does not fit goes through them with its key.
type records struct {
	held *spill.Arena // nil if the logs are too large
}

// The first byte from put says what follows: the record itself, or its place in the arena.
const inline, inArena = 0, 1

// put appends to dst the bytes that stand for a record.
func (r *records) put(dst, record []byte) []byte {
	if r.held != nil {
		if place, ok := r.held.Put(record); ok {
			return binary.LittleEndian.AppendUint64(append(dst, inArena), place)
		}
	}
	return append(append(dst, inline), record...)
}

// get is the reverse of put.
func (r *records) get(data []byte) (record []byte) {
	if data[0] == inArena {
		return r.held.Get(binary.LittleEndian.Uint64(data[1:]))
	}
	return data[1:]
}

// free ends the use of get.
func (r *records) free() {
	if r.held != nil {
		r.held.Close()
	}
}
