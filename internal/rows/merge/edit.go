package merge

import (
	"context"
	"encoding/binary"

	"github.com/dredge/dredge/internal/hudi/basefile"
	"github.com/dredge/dredge/internal/hudi/column"
)

// editor runs a script on one column.
//
// Most updates leave most columns as they were. So a logged value that equals the
// old one counts as kept, and kept rows are held back until a change or the end
// of their page. A page that is held whole need not be compressed again, and
// one that no edit falls in need not be inflated.
type editor struct {
	out    *basefile.Encoder
	keys   *basefile.Keys // for the column of record keys
	base   *basefile.Column
	held   column.Span // of the base file's page at hand
	logged column.Span // the rows of the logs that were taken last
}

// edit is one step of a script.
type edit struct {
	action, rows int
	fields       fieldSet // of a blendRow
}

// cut sets e to the first of a batch's edits. A set of fields has setBytes. Returning an edit instead would cost a slow copy for
// each, in every column.
func (e *edit) cut(edits []byte, setBytes int) (rest []byte) {
	packed, n := binary.Uvarint(edits)
	e.action, e.rows, rest = int(packed&(1<<editBits-1)), int(packed>>editBits), edits[n:]
	if e.action == blendRow {
		e.fields, rest = rest[:setBytes], rest[setBytes:]
	}
	return rest
}

// run takes a leaf of the given field. A set of fields has setBytes.
func (e *editor) run(ctx context.Context, s *script, leaf, field, setBytes int) error {
	var editBuffer, loggedBuffer []byte
	for _, b := range s.batches {
		edits, err := s.shelf.Get(b.edits, &editBuffer)
		if err != nil {
			return err
		}
		packed, err := s.shelf.Get(b.logged[leaf], &loggedBuffer)
		if err != nil {
			return err
		}
		e.logged = column.Span{Vector: e.logged.Vector}
		e.logged.Vector.Reset()
		for err = e.logged.Vector.AddPacked(packed); len(edits) > 0 && err == nil && e.out.Err() == nil; {
			var next edit
			edits = next.cut(edits, setBytes)
			action, rows := next.action, next.rows
			if action == blendRow {
				action = keepRows
				if next.fields.has(field) {
					action = replaceRows
				}
			}
			switch action {
			case keepRows:
				err = e.keep(rows)
			case dropRows:
				err = e.drop(rows)
			case replaceRows:
				err = e.replace(rows)
			case addRows:
				e.release()
				e.logged = e.logged.Next(rows)
				e.emit(&e.logged)
			}
		}
		if err == nil {
			err = ctx.Err()
		}
		if err != nil || e.out.Err() != nil { // The encoder reports its own.
			return err
		}
	}
	e.release()
	return nil
}

func (e *editor) note(rows *column.Span) {
	if e.keys != nil {
		for i := rows.FirstValue; i < rows.EndValue; i++ {
			e.keys.Add(rows.Vector.Value(i))
		}
	}
}

func (e *editor) emit(rows *column.Span) {
	e.note(rows)
	e.out.Add(rows)
}

// release emits the held rows.
func (e *editor) release() {
	switch {
	case e.held.Rows == 0:
	case e.held.FirstEntry == 0 && e.held.Last():
		e.note(&e.held)
		e.out.AddPage(e.base, &e.held)
	default:
		e.emit(&e.held)
	}
	e.held.Clear()
}

// ready makes sure that a base row follows the held ones.
func (e *editor) ready() error {
	if !e.held.Last() {
		return nil
	}
	return e.turnPage()
}

func (e *editor) turnPage() error {
	e.release()
	page, err := e.base.NextPage()
	if err != nil {
		return err
	}
	e.held = column.Span{Vector: page}
	e.out.Follow(e.base)
	return nil
}

func (e *editor) keep(rows int) error {
	for rows > 0 {
		if !e.held.Last() {
			rows -= e.held.Grow(rows)
			continue
		}
		e.release()
		copied, err := e.out.CopyNext(e.base, rows)
		if rows -= copied; copied == 0 && err == nil {
			err = e.turnPage()
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (e *editor) drop(rows int) error {
	for e.release(); rows > 0; e.held.Clear() {
		if err := e.ready(); err != nil {
			return err
		}
		rows -= e.held.Grow(rows)
		e.out.Remove(&e.held)
	}
	return nil
}

func (e *editor) replace(rows int) error {
	for range rows {
		if err := e.ready(); err != nil {
			return err
		}
		e.logged.Clear()
		e.logged.Grow(1)
		if !e.held.GrowIfEqual(&e.logged) {
			e.release()
			e.held.Grow(1)
			e.out.Remove(&e.held)
			e.held.Clear()
			e.emit(&e.logged)
		}
	}
	return nil
}
