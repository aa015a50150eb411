package merge

import "github.com/dredge/dredge/internal/hudi/logfile"

type kind uint8

const (
	logRow kind = iota
	baseRow
	// The rest delete their key.
	entry        // of a delete block
	flagged      // a row with _hoodie_is_deleted
	marked       // a row with the delete marker
	changelogRow // a row with Flink's operation D
	updateBefore // a row with Flink's operation -U
)

// change is one version of a key: a log record, the base row, or a blend of two.
type change struct {
	// step and row say which record of the logs it is. A base row has only a row.
	step int
	row  int64
	// record stands for a row in a log. It comes from records.put.
	record   []byte
	kind     kind
	ordering logfile.Value
	// detail is nil where whole rows replace each other by their ordering values.
	*detail
}

type detail struct {
	// holes are the fields that another version may fill. With partial, the
	// record lacks them; otherwise they hold a null or a marker.
	holes   fieldSet
	partial bool
	// sequence is Debezium's place in the database's log.
	sequence logfile.Value

	// from has, in a blend, the supplier of each field.
	from []*change
}

func (c *change) deletes() bool { return c.kind >= entry }

// natural reports whether c deletes whatever it meets, as a SQL DELETE does.
// Only an int zero says so: a long zero is a value like any other.
func (c *change) natural() bool {
	o := &c.ordering
	return c.deletes() && o.Next == nil && (o.Kind == logfile.Null || o.Kind == logfile.Int && o.Int == 0)
}

func (c *change) isPartial() bool { return c.detail != nil && c.partial }
func (c *change) isBlend() bool   { return c.detail != nil && c.from != nil }

// supplier gives the log row or base row that a top-level field comes from.
func (c *change) supplier(field int) *change {
	if c.isBlend() {
		return c.from[field]
	}
	return c
}

// is reports whether two suppliers are the same row, which may have been read twice.
func (c *change) is(other *change) bool {
	return c.kind == other.kind && c.step == other.step && c.row == other.row
}

// blend fills the holes of main from filler, whose own holes are given, and takes
// the fields in also from it too. Where both have a hole, it stays.
func blend(main, filler *change, fillerHoles, also fieldSet) *change {
	filled := make(fieldSet, len(main.holes))
	for i := range filled {
		filled[i] = (main.holes[i] | also.word(i)) &^ fillerHoles.word(i)
	}
	if filled.empty() {
		return main
	}
	holes := make(fieldSet, len(main.holes))
	for i := range holes {
		holes[i] = main.holes[i] & fillerHoles.word(i)
	}
	// It keeps no chain of earlier blends, which would grow with a key's history.
	from := make([]*change, 8*len(filled))
	for field := range from {
		from[field] = main.supplier(field)
		if filled.has(field) {
			from[field] = filler.supplier(field)
		}
	}
	return &change{ordering: main.ordering, detail: &detail{holes: holes, partial: main.partial, sequence: main.sequence, from: from}}
}
