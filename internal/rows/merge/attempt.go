package merge

import (
	"cmp"
	"context"
	"maps"

	"github.com/dredge/dredge/internal/base/fault"
	"github.com/dredge/dredge/internal/base/memory"
	"github.com/dredge/dredge/internal/base/spill"
	"github.com/dredge/dredge/internal/hudi/basefile"
	"github.com/dredge/dredge/internal/hudi/column"
	"github.com/dredge/dredge/internal/storage"
)

// needs are what few slices call for. A merge that meets one starts again with it.
type needs struct {
	threeLevel bool // lists, for a null element
	// With byPosition, the survivors are those of a base row, not of a key.
	byPosition bool
	withHoles  bool // of the base rows
	// everyKey reads the base file's keys also where its page index says that the logs have none.
	everyKey bool
}

// attempt is one try at a merge.
type attempt struct {
	*inputs
	needs
	layout         *column.Schema
	probe          *probe
	judges         []*judge
	steps          []step
	readByPosition bool

	share    memory.Share
	space    *spill.Space
	keyPages *basefile.Memo
	// pageIndex is nil if the base file has none to trust, and keyRanges if its keys must all be read.
	pageIndex *basefile.PageIndex
	keyRanges *keyRanges
	records   *records
	counts    Counts
	losses    losses
}

// checkEvery is how many records pass between two checks of the context.
const checkEvery = 4096

// The buffers are shared out in eighths. All four parts are in use while keys are joined.
const logEighths, baseEighths, outcomeEighths, shelfEighths = 2, 1, 2, 3

func (a *attempt) newSorter(eighths int) *spill.Sorter {
	return a.space.NewSorter(a.share.Buffers / 8 * eighths)
}

// newRecordSorter is for the logs and the outcomes, which each give half of their part to any records that stay out of them.
func (a *attempt) newRecordSorter(eighths int) *spill.Sorter {
	if a.records.held != nil {
		eighths /= 2
	}
	return a.newSorter(eighths)
}

// logBytes is the size of the blocks to read.
func (a *attempt) logBytes() (size int64) {
	for _, s := range a.steps {
		size += s.Content().Size()
	}
	return size
}

// newAttempt plans a try. The caller closes its space.
func (in *inputs) newAttempt(share memory.Share, way needs) (a *attempt, err error) {
	a = &attempt{inputs: in, needs: way, layout: in.layout(way.threeLevel), readByPosition: in.hasPositions(), share: share}
	if a.probe, err = in.newProbe(a.layout); err != nil {
		return nil, err
	}
	a.judges, a.steps = in.planSteps()
	a.space = spill.NewSpace(share.Buffers / 8 * shelfEighths)
	a.keyPages = basefile.NewMemo(a.space.NewShelf())
	a.records = &records{}
	if room := share.Buffers / 8 * (logEighths + outcomeEighths) / 2; a.logBytes() <= int64(room) {
		a.records.held = a.space.NewArena(room)
	}
	return a, nil
}

func (in *inputs) try(share memory.Share, way needs, run func(*attempt) error) error {
	a, err := in.newAttempt(share, way)
	if err != nil {
		return err
	}
	defer a.space.Close()
	if err := run(a); err != nil {
		// A full disk is no reason to refuse the table, whichever step met it.
		return cmp.Or(a.space.Err(), err)
	}
	return nil
}

func (in *inputs) newProbe(layout *column.Schema) (*probe, error) {
	p, err := newProbe(&in.Rules, layout)
	return p, storage.ParseError(in.Name, err)
}

// keys gives nil for a table with no meta fields, which has no bloom index.
func (a *attempt) keys(out Output) *basefile.Keys {
	if a.Rules.KeyField != "" {
		return nil
	}
	if a.Base != nil && a.counts.Inserts == 0 {
		if keys := basefile.SameKeys(a.Base); keys != nil && a.counts.Deletes == 0 {
			return keys
		}
		if keys := basefile.KeysWithin(a.Base); keys != nil {
			return keys
		}
	}
	return basefile.NewKeys(out.NewFilter())
}

func (a *attempt) merge(ctx context.Context, out Output) (err error) {
	if a.Base != nil {
		if a.pageIndex, err = a.base.ReadPageIndex(); err != nil {
			return storage.ParseError(a.Name, err)
		}
	}
	outcomes, err := a.resolve(ctx)
	if err != nil {
		return err
	}
	if err := a.refuseLosses(); err != nil {
		return err
	}
	return a.write(ctx, outcomes, out)
}

func (a *attempt) write(ctx context.Context, outcomes *spill.Cursor, out Output) (err error) {
	var cdc *cdcLog
	if out.CDC != nil {
		if cdc, err = a.newCDCLog(out.CDC); err != nil {
			return storage.ParseError(a.Name, err)
		}
	}
	file, err := out.Create()
	if err != nil {
		return err
	}
	defer file.Abort()
	w, keys := basefile.NewWriter(file, a.layout), a.keys(out)
	if err := (&applier{attempt: a, out: out, keys: keys, cdc: cdc}).apply(ctx, outcomes, w); err != nil {
		return err
	}
	if w.Rows() != a.counts.RowsOut {
		return fault.Bug.Errorf("merging %s gave %d rows, and should give %d", a.Name, w.Rows(), a.counts.RowsOut)
	}
	if cdc != nil {
		if err := cdc.publish(); err != nil {
			return err
		}
	}
	footer := a.inheritedFooter(a.layout)
	if keys != nil {
		maps.Copy(footer, keys.Footer())
	}
	maps.Copy(footer, out.Footer(a.counts))
	if err := w.Close(footer); err != nil {
		return err
	}
	return file.Finish()
}

// inheritedFooter keeps the entries that tell readers how to decode the file.
func (in *inputs) inheritedFooter(layout *column.Schema) map[string]string {
	const avroSchema, sparkSchema = "parquet.avro.schema", "org.apache.spark.sql.parquet.row.metadata"
	footer := map[string]string{}
	if vectors := in.table.columns.VectorColumns(); vectors != "" {
		footer["hoodie.vector.columns"] = vectors
	}
	if in.Base == nil {
		return footer
	}
	for _, key := range []string{avroSchema, sparkSchema, "writer.model.name", "org.apache.spark.version"} {
		if value, ok := in.Base.Lookup(key); ok {
			footer[key] = value
		}
	}
	if footer[avroSchema] != "" {
		footer[avroSchema] = in.table.avro
	}
	if !layout.SameLeaves(in.Base.Schema) {
		delete(footer, sparkSchema)
	}
	return footer
}
