// Package merge applies a file slice's logs to its base file.
//
// It sorts the log records and the base file's keys by the hash of the key, and
// joins them to find each key's outcome. Sorted by row, the outcomes become a
// script of edits, which is applied to each column on its own. No row of the base
// file is ever assembled. Whatever does not fit the merge's share of memory waits
// on disk, and the new file is the same either way.
package merge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"

	"github.com/parquet-go/parquet-go/format"

	"github.com/dredge/dredge/internal/column"
	"github.com/dredge/dredge/internal/fault"
	"github.com/dredge/dredge/internal/hudi/basefile"
	"github.com/dredge/dredge/internal/hudi/bloom"
	"github.com/dredge/dredge/internal/hudi/logfile"
	"github.com/dredge/dredge/internal/memory"
	"github.com/dredge/dredge/internal/spill"
	"github.com/dredge/dredge/internal/storage"
)

// Slice is a merge's input.
type Slice struct {
	// Name says in messages which slice this is.
	Name   string
	Schema *Schema
	Rules  Rules
	// Base is nil for a slice of logs alone.
	Base        *basefile.Reader
	BaseInstant string
	// Blocks holds the data and delete blocks that count, in order.
	Blocks []*logfile.Block
	// Replayed is the same for the releases that apply a log compaction's inputs
	// too. It may be nil where there is none.
	Replayed []*logfile.Block
}

// Output is the file to write.
type Output struct {
	Name  string
	Codec format.CompressionCodec
	// NewFilter makes an empty bloom filter.
	NewFilter func() *bloom.Filter
	// Footer gives more entries for the footer.
	Footer func(Counts) map[string]string
	// Create starts the file. It may be called again after an Abort.
	Create func() (File, error)
}

// File is being written, and ends in Finish or Abort.
type File interface {
	io.Writer
	Finish() error
	Abort()
}

// BaseRows is the number of rows in the base file.
func (s *Slice) BaseRows() int64 {
	if s.Base == nil {
		return 0
	}
	return s.Base.Rows()
}

func (s *Slice) baseSchema() *column.Schema {
	if s.Base == nil {
		return s.Schema.columns
	}
	return s.Base.Schema
}

// Check refuses what can be told from headers and footers alone.
func (s *Slice) Check() error {
	in, err := s.inspect()
	if err == nil {
		_, err = in.newProbe(in.table.columns)
	}
	return err
}

// Merge writes the slice's rows to a new base file, within a share of memory.
func (s *Slice) Merge(ctx context.Context, out Output, share memory.Share) error {
	in, err := s.inspect()
	if err != nil {
		return err
	}
	for way := (needs{}); ; {
		switch err := in.try(ctx, out, share, way); {
		case errors.Is(err, column.ErrNullElement) && !way.threeLevel:
			way.threeLevel = true
		case errors.Is(err, errRepeatedKey) && !way.byPosition:
			way.byPosition = true
		case errors.Is(err, errBaseHoles) && !way.withHoles:
			way.withHoles = true
		case errors.Is(err, column.ErrWidening):
			return fmt.Errorf("%w, and Hudi's releases differ in which they take: %s", err, askForRelease)
		default:
			return err
		}
	}
}

// needs are what few slices call for. A merge that meets one starts again with it.
type needs struct {
	threeLevel bool // lists, for a null element
	// With byPosition, the survivors are those of a base row, not of a key.
	byPosition bool
	withHoles  bool // of the base rows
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
	counts   Counts
}

// checkEvery is how many records pass between two looks at the context.
const checkEvery = 4096

// The buffers are shared out in eighths. All four parts are in use while keys are joined.
const logEighths, baseEighths, outcomeEighths, shelfEighths = 2, 1, 2, 3

func (a *attempt) newSorter(eighths int) *spill.Sorter {
	return a.space.NewSorter(a.share.Buffers / 8 * eighths)
}

func (in *inputs) try(ctx context.Context, out Output, share memory.Share, way needs) (err error) {
	a := &attempt{inputs: in, needs: way, layout: in.layout(way.threeLevel), readByPosition: in.hasPositions(), share: share}
	if a.probe, err = in.newProbe(a.layout); err != nil {
		return err
	}
	a.judges, a.steps = in.planSteps()
	a.space = spill.NewSpace(share.Buffers / 8 * shelfEighths)
	defer a.space.Close()
	a.keyPages = basefile.NewMemo(a.space.NewShelf())
	if err = a.merge(ctx, out); err != nil {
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
		if keys := basefile.KeysWithin(a.Base); keys != nil {
			return keys
		}
	}
	return basefile.NewKeys(out.NewFilter())
}

func (a *attempt) merge(ctx context.Context, out Output) error {
	outcomes, err := a.resolve(ctx)
	if err != nil {
		return err
	}
	file, err := out.Create()
	if err != nil {
		return err
	}
	defer file.Abort()
	w, keys := basefile.NewWriter(file, a.layout), a.keys(out)
	if err := (&applier{attempt: a, out: out, keys: keys}).apply(ctx, outcomes, w); err != nil {
		return err
	}
	if w.Rows() != a.counts.RowsOut {
		return fault.Refusef("merging %s gave %d rows, and should give %d", a.Name, w.Rows(), a.counts.RowsOut)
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
