package merge

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/dredge/dredge/internal/base/parallel"
	"github.com/dredge/dredge/internal/base/spill"
	"github.com/dredge/dredge/internal/hudi/avrowire"
	"github.com/dredge/dredge/internal/storage"
)

// Counts is a merge's accounting: RowsIn + Inserts - Deletes = RowsOut.
type Counts struct {
	RowsIn     int64 `json:"rows_in"`
	Inserts    int64 `json:"inserts"`
	Updates    int64 `json:"updates"`
	Deletes    int64 `json:"deletes"`
	RowsOut    int64 `json:"rows_out"`
	LogRecords int64 `json:"log_records"`
	LogKeys    int64 `json:"log_keys"`
}

// Add adds another slice's counts.
func (c *Counts) Add(other Counts) {
	c.RowsIn, c.RowsOut = c.RowsIn+other.RowsIn, c.RowsOut+other.RowsOut
	c.Inserts, c.Updates, c.Deletes = c.Inserts+other.Inserts, c.Updates+other.Updates, c.Deletes+other.Deletes
	c.LogRecords, c.LogKeys = c.LogRecords+other.LogRecords, c.LogKeys+other.LogKeys
}

// errRepeatedKey means that the logs' positions must say which copy of a key
// each record changes.
var errRepeatedKey = errors.New("the base file repeats a key")

// askForRelease ends the message about a slice on which releases differ.
const askForRelease = "set dredge.writer.release to the release whose results must be kept, such as 0.15.0"

// survivors is what the logs leave of one key, for each judge.
type survivors struct {
	key     []byte
	rulings rulings
	// realValues is nil unless the rules may lose values.
	realValues realValues
	// first is the number of the key's first record, which orders the new rows.
	first   int64
	matched bool // a base row has the key
}

// resolver joins the logs and the base rows, one hash of keys after another.
type resolver struct {
	*attempt
	logs, bases  *spill.Cursor
	outcomes     *spill.Sorter
	keys         []survivors // of the hash at hand: nearly always one
	encoded      []byte
	guardsValues bool
	// Of the hash at hand, the base row and the first log records are kept here, which saves an allocation for each.
	base      change
	firstLogs [4]keptRecord
}

// keptRecord is a change and the bytes that it points into.
type keptRecord struct {
	change
	data []byte
}

// resolve gives the outcomes that change the file, by the number of the base row.
// New rows have numbers after the last.
func (a *attempt) resolve(ctx context.Context) (*spill.Cursor, error) {
	logs, bases, err := a.sortBoth(ctx)
	if err != nil {
		return nil, err
	}
	r := resolver{attempt: a, logs: logs, bases: bases, outcomes: a.newRecordSorter(outcomeEighths), guardsValues: a.Rules.MayLoseValues()}
	for n := 0; !logs.Done; n++ {
		if n%checkEvery == 0 && ctx.Err() != nil {
			return nil, ctx.Err()
		}
		hash := logs.Key
		if err := r.fold(hash); err != nil {
			return nil, err
		}
		if err := r.join(hash); err != nil {
			return nil, storage.ParseError(a.Name, err)
		}
	}
	logs.Close()
	bases.Close()
	a.counts.RowsIn = a.BaseRows()
	a.counts.RowsOut = a.counts.RowsIn + a.counts.Inserts - a.counts.Deletes
	return r.outcomes.Sort(ctx)
}

// denseLogBytes is, for each base row, the size of logs that change a good part of them.
const denseLogBytes = 100

// sortBoth reads the logs first, so that their keys can filter the base rows. Where
// the filter would pass most of those anyway, it reads both at once.
func (a *attempt) sortBoth(ctx context.Context) (logs, bases *spill.Cursor, err error) {
	size := a.logBytes()
	var filter keyFilter
	readLogs := func(ctx context.Context) (err error) {
		logs, err = a.sortLogs(ctx, filter)
		return err
	}
	readBase := func(ctx context.Context) (err error) {
		bases, err = a.sortBase(ctx, filter)
		return storage.ParseError(a.Name, err)
	}
	if a.share.Threads > 1 && size/denseLogBytes > a.BaseRows() {
		g, ctx := parallel.NewGroup(ctx)
		g.Go(func() error { return readLogs(ctx) })
		g.Go(func() error { return readBase(ctx) })
		err = g.Wait()
	} else {
		filter, a.keyRanges = newKeyFilter(min(size/32, int64(a.share.Buffers/16))), a.newKeyRanges()
		err = readLogs(ctx)
		if err == nil {
			err = readBase(ctx)
		}
	}
	return logs, bases, err
}

func (r *resolver) find(key []byte) *survivors {
	for n := range r.keys {
		if bytes.Equal(r.keys[n].key, key) {
			return &r.keys[n]
		}
	}
	return nil
}

// fold is the first phase: it reduces the log records of a hash to survivors.
func (r *resolver) fold(hash uint64) error {
	r.keys = r.keys[:0]
	for n := 0; !r.logs.Done && r.logs.Key == hash; n++ {
		var kept *keptRecord
		if n < len(r.firstLogs) {
			kept = &r.firstLogs[n]
		} else {
			kept = &keptRecord{}
		}
		kept.data = append(kept.data[:0], r.logs.Record...)
		c := &kept.change
		key := readChange(kept.data, c)
		from := &r.steps[c.step]
		c.step = from.twin
		s := r.find(key)
		if s == nil {
			r.keys = append(r.keys, survivors{key: key, first: from.first + c.row})
			s = &r.keys[len(r.keys)-1]
			r.counts.LogKeys++
		}
		s.rulings.fold(from, key, c)
		if r.guardsValues {
			s.realValues = r.probe.noteRealValues(s.realValues, c)
		}
		if err := r.logs.Step(); err != nil {
			return err
		}
	}
	return nil
}

// join is the second phase: it sets the survivors against the base rows.
func (r *resolver) join(hash uint64) error {
	for !r.bases.Done && r.bases.Key <= hash {
		if r.bases.Key == hash {
			if err := r.match(readChange(r.bases.Record, &r.base), &r.base); err != nil {
				return err
			}
		}
		if err := r.bases.Step(); err != nil {
			return err
		}
	}
	for n := range r.keys {
		if s := &r.keys[n]; !s.matched {
			if err := r.insert(s); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *resolver) match(key []byte, base *change) error {
	s := r.find(key)
	switch {
	case s != nil && s.matched && r.readByPosition:
		return errRepeatedKey
	case s == nil || s.matched:
		return nil
	}
	s.matched = true
	switch c, err := r.finalRow(s, base); {
	case err != nil || c == base:
		return err
	case c == nil:
		r.counts.Deletes++
		return r.put(base.row, nil)
	default:
		r.counts.Updates++
		return r.put(base.row, c)
	}
}

func (r *resolver) insert(s *survivors) error {
	if r.byPosition {
		return fmt.Errorf("the logs change record key %s, which the base file does not hold there", s.key)
	}
	if r.keyRanges.mayHide(s.key) {
		return errKeyNotFound
	}
	c, err := r.finalRow(s, nil)
	if err != nil || c == nil {
		return err
	}
	r.counts.Inserts++
	return r.put(r.BaseRows()+s.first, c)
}

// finalRow gives the row that a key ends with, or nil for none. base is nil when the base file lacks the key.
func (r *resolver) finalRow(s *survivors, base *change) (*change, error) {
	row, err := r.agreedRow(s.key, &s.rulings, base)
	if err == nil && row != nil && r.guardsValues {
		err = r.noteLoss(s, row, base)
	}
	return row, err
}

// outcomePart is a log record, and the fields that it gives to a row.
type outcomePart struct {
	step   int
	record []byte   // from records.put
	fields fieldSet // empty for all
}

// put notes what a place in the file holds: nothing, if c is nil, or else parts.
// The fields that no part gives are the base row's.
func (r *resolver) put(place int64, c *change) error {
	r.encoded = r.encoded[:0]
	add := func(from *change, fields fieldSet) {
		r.encoded = appendBytes(appendBytes(appendInt(r.encoded, from.step), from.record), fields)
	}
	switch {
	case c == nil:
	case !c.isBlend():
		add(c, nil)
	default:
		suppliers := c.from[:len(r.probe.fields)]
		for first, from := range suppliers {
			if from.kind == baseRow || slices.Index(suppliers, from) < first {
				continue
			}
			fields := newFieldSet(len(suppliers))
			for field, other := range suppliers {
				if other == from {
					fields.add(field)
				}
			}
			add(from, fields)
		}
		if len(r.encoded) == 0 {
			return nil // the base row gives every field
		}
	}
	return r.outcomes.Add(uint64(place), r.encoded)
}

// readOutcome appends to parts what put wrote.
func readOutcome(parts []outcomePart, data []byte) []outcomePart {
	for r := avrowire.NewReader(data); len(r.Rest()) > 0; {
		parts = append(parts, outcomePart{step: int(r.Long()), record: r.Bytes(), fields: r.Bytes()})
	}
	return parts
}
