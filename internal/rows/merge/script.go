package merge

import (
	"context"
	"encoding/binary"

	"github.com/dredge/dredge/internal/base/spill"
	"github.com/dredge/dredge/internal/hudi/column"
	"github.com/dredge/dredge/internal/storage"
)

// An edit is a number of rows and what happens to them, in one varint.
const (
	keepRows    = iota // of the base file
	dropRows           // of the base file
	replaceRows        // with the next logged rows
	addRows            // from the logs
	// blendRow replaces, in one row, the fields in the set that follows.
	blendRow

	editBits = 3
)

const (
	// New keys bring a row group up to appendedRows, with up to appendedBytes of records.
	appendedRows, appendedBytes = 1 << 20, 256 << 20
	// batchBytes is how much of a script is in memory while it is made. It must not
	// depend on the memory limit, or the pages would.
	batchBytes = 1 << 20
)

// script turns one row group of the base file into one of the new file.
type script struct {
	group    int // in the base file, or -1 for new rows alone
	baseRows int
	rows     int // that result
	dropped  int
	shelf    *spill.Shelf
	batches  []batch
}

// batch is some edits, and for each column the logged rows that they take.
type batch struct {
	edits  spill.Piece
	logged []spill.Piece
}

// scripter makes scripts of the outcomes.
type scripter struct {
	*attempt
	outcomes *spill.Cursor
	groups   []int // rows in each row group of the base file
	group    int   // the next
	place    int64 // of the next base row

	script *script
	edits  []byte
	// The last edit, which may still grow, is not in edits.
	action, count int
	logged        *splitter
	// taken is the size of the records so far, and batchStart what it was when the batch began.
	taken, batchStart int
	// A blend's records are split here first.
	whole  *splitter
	parts  []outcomePart
	packed []byte
}

func (a *attempt) newScripter(outcomes *spill.Cursor) *scripter {
	all := func() *splitter {
		vectors := make([]*column.Vector, len(a.layout.Leaves))
		for leaf, l := range a.layout.Leaves {
			vectors[leaf] = column.NewVector(l)
		}
		return newSplitter(a.layout, vectors)
	}
	return &scripter{attempt: a, outcomes: outcomes, groups: a.baseGroups(), logged: all(), whole: all()}
}

func (s *scripter) done() bool { return s.group >= len(s.groups) && s.outcomes.Done }

// next gives the next script, which may leave no rows. The caller closes its shelf.
func (s *scripter) next(ctx context.Context) (*script, error) {
	s.script = &script{group: -1, shelf: s.space.NewShelf()}
	if s.group < len(s.groups) {
		s.script.group, s.script.baseRows = s.group, s.groups[s.group]
		end := s.place + int64(s.script.baseRows)
		for s.group++; !s.outcomes.Done && int64(s.outcomes.Key) < end; s.place++ {
			s.keepUpTo(int64(s.outcomes.Key))
			if err := s.take(ctx, replaceRows); err != nil {
				return nil, err
			}
		}
		s.keepUpTo(end)
	}
	for end := s.taken + appendedBytes; s.group >= len(s.groups) && !s.outcomes.Done && s.script.rows < appendedRows && s.taken < end; {
		if err := s.take(ctx, addRows); err != nil {
			return nil, err
		}
	}
	return s.script, s.endBatch(ctx)
}

func (s *scripter) keepUpTo(place int64) {
	if place > s.place {
		s.edit(keepRows, int(place-s.place))
		s.place = place
	}
}

func (s *scripter) edit(action, count int) {
	if action != s.action {
		s.endEdit()
	}
	s.action, s.count = action, s.count+count
	if action != dropRows {
		s.script.rows += count
	} else {
		s.script.dropped += count
	}
}

func (s *scripter) endEdit() {
	if s.count > 0 {
		s.edits, s.count = binary.AppendUvarint(s.edits, uint64(s.count<<editBits|s.action)), 0
	}
}

// take turns the outcome at hand into an edit.
func (s *scripter) take(ctx context.Context, action int) (err error) {
	switch s.parts = readOutcome(s.parts[:0], s.outcomes.Record); {
	case len(s.parts) == 0:
		s.edit(dropRows, 1)
	case len(s.parts[0].fields) == 0:
		s.edit(action, 1)
		err = s.split(s.logged, s.parts[0])
	default:
		err = s.blend(action)
	}
	if err == nil && s.taken-s.batchStart+len(s.edits) >= batchBytes {
		err = s.endBatch(ctx)
	}
	if err != nil {
		return err
	}
	return s.outcomes.Step()
}

func (s *scripter) split(into *splitter, part outcomePart) error {
	from, record := &s.steps[part.step], s.records.get(part.record)
	s.taken += len(record)
	if err := into.add(from, record); err != nil {
		return storage.ParseError(from.String(), err)
	}
	return nil
}

func (s *scripter) blend(action int) error {
	fields := s.probe.fields
	logged := newFieldSet(len(fields))
	for _, part := range s.parts {
		s.whole.reset()
		if err := s.split(s.whole, part); err != nil {
			return err
		}
		for n, f := range fields {
			for leaf := f.First; leaf < f.End && part.fields.has(n); leaf++ {
				s.logged.vectors[leaf].AddSpan(s.whole.vectors[leaf].All())
				logged.add(n)
			}
		}
	}
	if action == addRows { // with no base row, the parts give every field
		s.edit(addRows, 1)
		return nil
	}
	s.edit(blendRow, 1)
	s.endEdit()
	s.edits = append(s.edits, logged...)
	return nil
}

func (s *scripter) endBatch(ctx context.Context) (err error) {
	s.endEdit()
	b := batch{logged: make([]spill.Piece, len(s.logged.vectors))}
	if b.edits, err = s.script.shelf.PutBriefly(s.edits); err != nil {
		return err
	}
	for leaf, v := range s.logged.vectors {
		s.packed = v.Pack(s.packed[:0])
		if b.logged[leaf], err = s.script.shelf.PutBriefly(s.packed); err != nil {
			return err
		}
	}
	s.logged.reset()
	s.script.batches, s.edits, s.batchStart = append(s.script.batches, b), s.edits[:0], s.taken
	return ctx.Err()
}
