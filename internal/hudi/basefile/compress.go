package basefile

import (
	"cmp"
	"slices"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"

	"github.com/dredge/dredge/internal/hudi/column"
)

// Compression is how to compress a chunk.
type Compression struct {
	// Codec must have passed CheckCodec.
	Codec format.CompressionCodec
	// Tolerance is the fraction by which a faster level may make pages larger.
	Tolerance float64
}

// A file may grow by about 4% for speed: evenly, or mostly in 30% of its bytes. The
// default level can itself be a little behind the zlib that Spark uses.
const (
	EvenTolerance                   = 0.04
	looseTolerance, strictTolerance = 0.125, 0.01
	// otherTolerance is for zstd and Snappy, whose default levels here are a little ahead of Spark's.
	otherTolerance = 0.055
)

// Tolerances gives one for each leaf of schema, to rewrite a row group. With gzip, time goes
// with a column's plain size and growth with its compressed size, so the columns
// that compress best get the loose one. The other codecs pass quickly over repeats.
func (r *Reader) Tolerances(group int, schema *column.Schema) []float64 {
	chunks := r.meta.RowGroups[group].Columns
	if chunks[0].MetaData.Codec != format.Gzip {
		return slices.Repeat([]float64{otherTolerance}, len(schema.Leaves))
	}
	tolerances, leaves := make([]float64, len(schema.Leaves)), make([]int, len(schema.Leaves))
	sizes := make([]*format.ColumnMetaData, len(schema.Leaves))
	var room int64
	for leaf := range leaves {
		leaves[leaf], sizes[leaf] = leaf, &chunks[schema.Reshaper(r.Schema, leaf).Source].MetaData
		room += sizes[leaf].TotalCompressedSize * 3 / 10
	}
	ratio := func(leaf int) float64 {
		return float64(sizes[leaf].TotalUncompressedSize) / float64(sizes[leaf].TotalCompressedSize)
	}
	slices.SortStableFunc(leaves, func(a, b int) int { return cmp.Compare(ratio(b), ratio(a)) })
	for _, leaf := range leaves {
		tolerances[leaf] = strictTolerance
		if sizes[leaf].TotalCompressedSize <= room {
			tolerances[leaf], room = looseTolerance, room-sizes[leaf].TotalCompressedSize
		}
	}
	return tolerances
}

// A level is tried on a page's last quarter, within these bounds, and kept for trialPages pages.
const leastSample, mostSample, trialPages = 4 << 10, 48 << 10, 32

// pageKind tells apart the pages of a chunk that hold different things.
type pageKind struct {
	typ      format.PageType
	encoding format.Encoding
	// width is that of each value with any length before it, or 0 if they differ.
	width int
}

// compressor compresses one chunk's pages, at the fastest level that does nearly
// as well as the default.
type compressor struct {
	Compression
	chosen int
	kind   pageKind
	left   int // pages until the next trial
}

func (c *compressor) encode(dst, page []byte, kind pageKind) (_ []byte, err error) {
	all := levels[c.Codec]
	switch {
	case all == nil:
		return parquet.LookupCompressionCodec(c.Codec).Encode(dst, page)
	case c.left > 0 && kind == c.kind:
		c.left--
	case len(page) < 2*leastSample:
		return all[len(all)-1](dst, page, kind.width) // a trial would cost more than it saves
	default:
		sample := min(max(len(page)/4, leastSample), mostSample)
		if dst, err = c.choose(all, dst, page[len(page)-sample:], kind.width); err != nil {
			return nil, err
		}
		c.kind, c.left = kind, trialPages
	}
	return all[c.chosen](dst[:0], page, kind.width)
}

func (c *compressor) choose(all []level, scratch, sample []byte, width int) (_ []byte, err error) {
	if scratch, err = all[len(all)-1](scratch[:0], sample, width); err != nil {
		return nil, err
	}
	limit := int(float64(len(scratch)) * (1 + c.Tolerance))
	for c.chosen = 0; c.chosen < len(all)-1; c.chosen++ {
		scratch, err = all[c.chosen](scratch[:0], sample, width)
		if err != nil || len(scratch) <= limit {
			break
		}
	}
	return scratch, err
}
