package spill

import "encoding/binary"

// Arena holds records that are read in any order, and so never go to disk.
type Arena struct {
	shelf  *Shelf // It frees the blocks.
	room   int
	blocks [][]byte
}

// NewArena takes so many bytes of memory, which are not the space's own.
func (s *Space) NewArena(memory int) *Arena { return &Arena{shelf: s.NewShelf(), room: memory} }

// Put stores a copy of a record, if there is room.
func (a *Arena) Put(record []byte) (place uint64, ok bool) {
	last, size := len(a.blocks)-1, binary.MaxVarintLen64+len(record)
	if last < 0 || cap(a.blocks[last])-len(a.blocks[last]) < size {
		size = max(size, arenaBlock)
		capacity, _ := roundUp(size)
		if capacity > a.room {
			return 0, false
		}
		block := newBuffer(size)
		a.room, a.blocks, a.shelf.buffers, last = a.room-capacity, append(a.blocks, block), append(a.shelf.buffers, block), last+1
	}
	place = uint64(last)<<32 | uint64(len(a.blocks[last]))
	a.blocks[last] = appendRecord(a.blocks[last], record)
	return place, true
}

// Get gives a record, which lasts until the arena or its space is closed.
func (a *Arena) Get(place uint64) []byte {
	record, _ := cutRecord(a.blocks[place>>32][uint32(place):])
	return record
}

// Close frees the records.
func (a *Arena) Close() {
	a.shelf.Close()
	a.blocks = nil
}
