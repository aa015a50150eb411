package merge

import (
	"bytes"
	"context"
	"io"

	"github.com/dredge/dredge/internal/base/spill"
	"github.com/dredge/dredge/internal/hudi/column"
	"github.com/dredge/dredge/internal/hudi/logfile"
)

// CDC asks a merge for a CDC file, which has a record for each row that the merge
// inserts, updates or deletes.
type CDC struct {
	Mode    CDCMode
	Instant string
	// Doc goes into the schema of the records, within the file's first CDCHeadBytes.
	Doc string
	// Publish gets the file's content before the base file is finished.
	Publish func(content io.WriterTo, size int64) error
}

// CDCHeadBytes is enough of a CDC file to hold a short Doc.
const CDCHeadBytes = 256

// cdcBlockBytes ends a block. It must not depend on the memory limit, or the file's bytes would.
const cdcBlockBytes = 1 << 20

// The operations of CDC records.
const opInsert, opUpdate, opDelete = "i", "u", "d"

// cdcLog makes the CDC file of the scripts. The blocks wait on a shelf, so that
// their upload needs no memory while the columns are being written.
type cdcLog struct {
	*attempt
	*CDC
	header map[logfile.Key]string
	images *column.Assembler
	keys   *rowReader
	// leaves are those that the records need.
	leaves []int
	// before has the base row at hand, and logged the batch at hand, by leaf.
	before, logged []*column.Vector
	// oldRow and newRow are the two sides of the change at hand, and taken is the last row taken from logged.
	oldRow, newRow, taken []column.Span

	record      []byte
	records     [][]byte // of the block at hand
	recordBytes int
	shelf       *spill.Shelf
	blocks      []spill.Piece
	size        int64 // of the blocks
}

func (a *attempt) newCDCLog(cdc *CDC) (*cdcLog, error) {
	im, err := a.table.image()
	if err != nil {
		return nil, err
	}
	target, err := column.FromAvro(im.avro)
	if err != nil {
		return nil, err
	}
	width := len(a.layout.Leaves)
	l := &cdcLog{
		attempt: a, CDC: cdc, keys: a.probe.reader(true), shelf: a.space.NewShelf(),
		header: map[logfile.Key]string{logfile.InstantTime: cdc.Instant, logfile.Schema: cdcSchema(cdc.Mode, im, cdc.Doc)},
		before: make([]*column.Vector, width), logged: make([]*column.Vector, width),
		oldRow: make([]column.Span, width), newRow: make([]column.Span, width), taken: make([]column.Span, width),
	}
	firstOfImage := width - len(target.Leaves)
	for leaf, of := range a.layout.Leaves {
		if cdc.Mode != BeforeAfter && l.keys.vectors[leaf] != nil || cdc.Mode != KeyOnly && leaf >= firstOfImage {
			l.leaves = append(l.leaves, leaf)
			l.before[leaf], l.logged[leaf] = column.NewVector(of), column.NewVector(of)
		}
	}
	l.images, err = a.layout.Assembler(target)
	return l, err
}

// add logs the changes of a script.
func (l *cdcLog) add(ctx context.Context, s *script) error {
	shelf := l.space.NewShelf()
	defer shelf.Close()
	oldCells, err := l.setAsideOldRows(ctx, s, shelf)
	if err != nil {
		return err
	}
	var editBuffer, loggedBuffer []byte
	for _, b := range s.batches {
		for _, leaf := range l.leaves {
			packed, err := s.shelf.Get(b.logged[leaf], &loggedBuffer)
			if err != nil {
				return err
			}
			l.logged[leaf].Reset()
			if err := l.logged[leaf].AddPacked(packed); err != nil {
				return err
			}
			l.taken[leaf] = column.Span{Vector: l.logged[leaf]}
		}
		err := l.eachEdit(ctx, s, b, &editBuffer, func(e edit) error {
			for ; e.action != keepRows && e.rows > 0; e.rows-- {
				if err := l.addRow(e, oldCells); err != nil {
					return err
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (l *cdcLog) eachEdit(ctx context.Context, s *script, b batch, buffer *[]byte, visit func(edit) error) error {
	edits, err := s.shelf.Get(b.edits, buffer)
	for setBytes := len(newFieldSet(len(l.probe.fields))); len(edits) > 0 && err == nil; {
		var e edit
		edits = e.cut(edits, setBytes)
		err = visit(e)
	}
	if err != nil {
		return err
	}
	return ctx.Err()
}

// setAsideOldRows gives, by leaf, the cells of the base rows that a script replaces
// or drops. It reads one column at a time, and none beyond its last such row.
func (l *cdcLog) setAsideOldRows(ctx context.Context, s *script, shelf *spill.Shelf) ([]*spill.List, error) {
	if s.group < 0 {
		return nil, nil
	}
	lists := make([]*spill.List, len(l.layout.Leaves))
	for _, leaf := range l.leaves {
		lists[leaf] = shelf.NewList()
		if err := l.listOldCells(ctx, s, leaf, lists[leaf]); err != nil {
			return nil, err
		}
	}
	return lists, nil
}

func (l *cdcLog) listOldCells(ctx context.Context, s *script, leaf int, list *spill.List) error {
	base, v := l.base.Column(s.group, l.layout, leaf), l.before[leaf]
	defer base.Close()
	var buffer, cell []byte
	kept := 0 // rows that are not yet passed
	visit := func(e edit) error {
		switch e.action {
		case keepRows:
			kept += e.rows
			return nil
		case addRows:
			return nil
		}
		for kept > 0 {
			passed, err := base.Next(kept)
			if err != nil {
				return err
			}
			kept -= passed.Rows
		}
		for range e.rows {
			v.Reset()
			if err := base.Read(v, 1); err != nil {
				return err
			}
			cell = v.Pack(cell[:0])
			if err := list.Add(cell); err != nil {
				return err
			}
		}
		return nil
	}
	for _, b := range s.batches {
		if err := l.eachEdit(ctx, s, b, &buffer, visit); err != nil {
			return err
		}
	}
	return list.End()
}

// addRow logs the next row of an edit.
func (l *cdcLog) addRow(e edit, oldCells []*spill.List) error {
	if e.action == addRows {
		return l.addRecord(opInsert, nil, l.nextNewRow(e))
	}
	for _, leaf := range l.leaves {
		cell, err := oldCells[leaf].Next()
		if err != nil {
			return err
		}
		l.before[leaf].Reset()
		if err := l.before[leaf].AddPacked(cell); err != nil {
			return err
		}
		l.oldRow[leaf] = l.before[leaf].All()
	}
	if e.action == dropRows {
		return l.addRecord(opDelete, l.oldRow, nil)
	}
	return l.addRecord(opUpdate, l.oldRow, l.nextNewRow(e))
}

func (l *cdcLog) nextNewRow(e edit) []column.Span {
	for field, f := range l.probe.fields {
		for leaf := f.First; leaf < f.End; leaf++ {
			switch {
			case l.logged[leaf] == nil: // no record needs it
			case e.action == blendRow && !e.fields.has(field):
				l.newRow[leaf] = l.oldRow[leaf]
			default:
				l.taken[leaf] = l.taken[leaf].Next(1)
				l.newRow[leaf] = l.taken[leaf]
			}
		}
	}
	return l.newRow
}

// addRecord encodes a record in the schema that cdcSchema gives. Either row may be nil.
func (l *cdcLog) addRecord(op string, before, after []column.Span) (err error) {
	const first, second = 0, 1 // the branches of a union
	text := func(branch int, value []byte) { l.record = appendBytes(appendInt(l.record, branch), value) }
	image := func(row []column.Span) {
		if row == nil {
			l.record = appendInt(l.record, first)
		} else if err == nil {
			l.record, err = l.images.Append(appendInt(l.record, second), row)
		}
	}
	switch l.record = l.record[:0]; l.Mode {
	case KeyOnly:
		text(first, []byte(op))
		text(first, l.keyOf(before, after))
	case Before:
		text(second, []byte(op))
		text(second, l.keyOf(before, after))
		image(before)
	case BeforeAfter:
		text(second, []byte(op))
		text(second, []byte(l.Instant))
		image(before)
		image(after)
	}
	if err != nil {
		return err
	}
	l.records = append(l.records, bytes.Clone(l.record))
	// A short record costs more to hold than its length.
	l.recordBytes += len(l.record) + 32
	if l.recordBytes >= cdcBlockBytes {
		return l.endBlock()
	}
	return nil
}

func (l *cdcLog) keyOf(before, after []column.Span) []byte {
	row := before
	if row == nil {
		row = after
	}
	l.keys.reset()
	for leaf, v := range l.keys.vectors {
		if v != nil {
			v.AddSpan(row[leaf])
		}
	}
	key, _ := l.keys.keyOf(0) // the join has refused every row that has none
	return key
}

func (l *cdcLog) endBlock() error {
	block := logfile.AppendBlock(nil, logfile.CDC, l.header, logfile.EncodeAvro(l.records))
	piece, err := l.shelf.Put(block)
	l.blocks, l.size = append(l.blocks, piece), l.size+int64(len(block))
	l.records, l.recordBytes = l.records[:0], 0
	return err
}

// publish ends the file. Hudi's reader stops at a block with no records, so there
// is one only where nothing changed.
func (l *cdcLog) publish() error {
	if len(l.records) > 0 || len(l.blocks) == 0 {
		if err := l.endBlock(); err != nil {
			return err
		}
	}
	return l.Publish(l, l.size)
}

// WriteTo writes the file.
func (l *cdcLog) WriteTo(w io.Writer) (size int64, _ error) {
	var buffer []byte
	for _, piece := range l.blocks {
		block, err := l.shelf.Get(piece, &buffer)
		if err != nil {
			return size, err
		}
		n, err := w.Write(block)
		size += int64(n)
		if err != nil {
			return size, err
		}
	}
	return size, nil
}
