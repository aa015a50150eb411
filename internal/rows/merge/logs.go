package merge

import (
	"context"
	"fmt"
	"io"

	"github.com/dredge/dredge/internal/base/readahead"
	"github.com/dredge/dredge/internal/base/spill"
	"github.com/dredge/dredge/internal/hudi/logfile"
	"github.com/dredge/dredge/internal/storage"
)

// logRequests is the most storage requests open for logs, however many the files, unless the share has room for more.
const logRequests = 4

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
	stream := readahead.New(max(logRequests, 2*a.share.Requests), sections...)
	defer stream.Close()

	l := logReader{attempt: a, sorter: a.newRecordSorter(logEighths), filter: filter, rows: a.probe.reader(false)}
	l.split = newSplitter(a.layout, l.rows.vectors)
	var records int64
	for l.step = range a.steps {
		s := &a.steps[l.step]
		if err := l.readStep(ctx, s, s.ContentFrom(stream)); err != nil {
			return nil, storage.ParseError(s.String(), err)
		}
		s.first, records = records, records+l.row
		if s.twin == l.step {
			a.counts.LogRecords += l.row
		}
	}
	return l.sorter.Sort(ctx)
}

func (l *logReader) readStep(ctx context.Context, s *step, content *logfile.Content) (err error) {
	l.row = 0
	if l.byPosition {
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
		c.kind, c.record = l.rows.kindOf(0), l.records.put(c.record[:0], record)
		l.rows.read(0, &c)
		if c.detail != nil && !c.partial {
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
	l.keyRanges.add(key)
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
