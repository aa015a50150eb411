package merge

import (
	"context"
	"fmt"
	"io"
	"math/bits"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/dredge/dredge/internal/column"
	"github.com/dredge/dredge/internal/hudi/logfile"
	"github.com/dredge/dredge/internal/readahead"
	"github.com/dredge/dredge/internal/spill"
	"github.com/dredge/dredge/internal/storage"
)

// logRequests is the most storage requests open for logs, however many the files.
const logRequests = 4

// step is a block as some judges apply it.
type step struct {
	*logfile.Block
	schema *column.Schema // of a data block
	judges []*judge
	// afterPartial says that this block, or an earlier one of theirs, has partial rows.
	afterPartial bool
	// twin is the first step with the same block.
	twin int
	// first is the number of records in the steps before.
	first int64
}

// planSteps lists the blocks once for all judges, unless Hudi log-compacted some.
// Then 1.2 applies others than the rest do.
func (in *inputs) planSteps() (judges []*judge, steps []step) {
	var older, newer []*judge
	for _, d := range in.Rules.Dialects {
		j := &judge{Rules: &in.Rules, dialect: d}
		switch {
		case d == Hudi12 && in.logCompacted():
			newer = append(newer, j)
		// 1.2 differs from 1.1 only in the blocks that it applies.
		case d != Hudi12 || !slices.Contains(in.Rules.Dialects, Hudi11):
			older = append(older, j)
		}
	}
	twins := map[*logfile.Block]int{}
	for _, judges := range [][]*judge{older, newer} {
		if judges == nil {
			continue
		}
		partial := false
		for _, b := range in.blocksOf(judges[0].dialect) {
			if _, ok := twins[b]; !ok {
				twins[b] = len(steps)
			}
			partial = partial || isPartial(b)
			steps = append(steps, step{Block: b, schema: in.schemas[b], judges: judges, afterPartial: partial, twin: twins[b]})
		}
		for _, j := range judges {
			j.anyPartial = partial
		}
	}
	return slices.Concat(older, newer), steps
}

// hashKey brings the versions of a key together. Keys that share a hash are told
// apart by their bytes.
var hashKey = xxhash.Sum64

// keyFilter has a bit set for each key of the logs, so that most other rows of
// the base file need no sorting. If it is nil, it may have any key.
type keyFilter []uint64

func newKeyFilter(bytes int64) keyFilter { return make(keyFilter, 1<<bits.Len64(uint64(bytes/16))) }

func (f keyFilter) word(hash uint64) *uint64 { return &f[hash>>6&uint64(len(f)-1)] }

func (f keyFilter) add(hash uint64) {
	if f != nil {
		*f.word(hash) |= 1 << (hash & 63)
	}
}

func (f keyFilter) mayHave(hash uint64) bool { return f == nil || *f.word(hash)>>(hash&63)&1 == 1 }

// logReader puts every record of the logs into a sorter.
type logReader struct {
	*attempt
	sorter *spill.Sorter
	filter keyFilter
	rows   *rowReader
	split  *splitter

	// Of the step at hand.
	step      int
	row       int64
	positions []int64 // with byPosition
	encoded   []byte
}

// sortLogs gives the records by the hash of their keys, and then in order.
func (a *attempt) sortLogs(ctx context.Context, filter keyFilter) (*spill.Cursor, error) {
	var sections []*io.SectionReader
	for _, s := range a.steps {
		if streamed(s.Block) {
			sections = append(sections, s.Content())
		}
	}
	stream := readahead.New(logRequests, sections...)
	defer stream.Close()

	l := logReader{attempt: a, sorter: a.newSorter(logEighths), filter: filter, rows: a.probe.reader(false)}
	l.split = newSplitter(a.layout, l.rows.vectors)
	var records int64
	for l.step = range a.steps {
		s := &a.steps[l.step]
		if err := l.readStep(ctx, s, s.ContentFrom(stream)); err != nil {
			return nil, storage.ParseError(s.String(), err)
		}
		if s.first, records = records, records+l.row; s.twin == l.step {
			a.counts.LogRecords += l.row
		}
	}
	return l.sorter.Sort(ctx)
}

func (l *logReader) readStep(ctx context.Context, s *step, content *logfile.Content) (err error) {
	if l.row = 0; l.byPosition {
		if l.positions, err = l.positionsOf(s); err != nil {
			return err
		}
	}
	if s.Type == logfile.Delete {
		return content.EachDelete(func(r logfile.DeleteRecord) error {
			return l.add(ctx, r.Key, &change{kind: entry, ordering: r.Ordering})
		})
	}
	var c change
	switch {
	case isPartial(s.Block):
		c.detail = &detail{partial: true, holes: l.probe.absent(s.schema)}
	case l.Rules.fills() || l.probe.sequence >= 0:
		c.detail = &detail{holes: newFieldSet(len(l.probe.fields))}
	}
	// Only the columns that decide which record survives are decoded here.
	return l.eachRecord(s.Block, content, func(record []byte) error {
		l.rows.reset()
		if err := l.split.add(s, record); err != nil {
			return fmt.Errorf("record %d: %w", l.row, err)
		}
		key, ok := l.rows.keyOf(0)
		if !ok {
			return errNoKey(l.row)
		}
		c.kind, c.record = l.rows.kindOf(0), record
		if l.rows.read(0, &c); c.detail != nil && !c.partial {
			l.rows.findHoles(c.holes)
		}
		return l.add(ctx, key, &c)
	})
}

func (l *logReader) add(ctx context.Context, key []byte, c *change) error {
	if l.row%checkEvery == 0 && ctx.Err() != nil {
		return ctx.Err()
	}
	if l.byPosition {
		key = atPosition(key, l.positions[l.row])
	}
	c.step, c.row = l.step, l.row
	l.row++
	hash := hashKey(key)
	l.filter.add(hash)
	l.encoded = appendChange(l.encoded[:0], key, c)
	return l.sorter.Add(hash, l.encoded)
}

// positionsOf reads a block once more, to count its records.
func (l *logReader) positionsOf(s *step) (_ []int64, err error) {
	stream := readahead.New(1, s.Content())
	defer stream.Close()
	records := 0
	if s.Type == logfile.Delete {
		err = s.ContentFrom(stream).EachDelete(func(logfile.DeleteRecord) error { records++; return nil })
	} else {
		err = l.eachRecord(s.Block, s.ContentFrom(stream), func([]byte) error { records++; return nil })
	}
	if err != nil {
		return nil, err
	}
	return s.Positions(records)
}

func atPosition(key []byte, position int64) []byte {
	return fmt.Appendf(nil, "%s (row %d)", key, position)
}
