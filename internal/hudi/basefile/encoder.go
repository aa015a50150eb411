package basefile

import (
	"bytes"
	"fmt"
	"hash/crc32"
	"math"
	"math/bits"
	"slices"
	"sync"

	"github.com/parquet-go/parquet-go/encoding/rle"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/dredge/dredge/internal/base/spill"
	"github.com/dredge/dredge/internal/hudi/column"
)

const (
	// A page ends at either limit, as in Java's writer.
	pageRows  = 20_000
	pageBytes = 1 << 20
	// runRows is the most rows added at once, so that pages end near their limits.
	runRows = 256
	// A page below both of these joins its neighbours rather than being copied, or
	// small pages would pile up from one compaction to the next.
	minCopiedRows, minCopiedBytes = pageRows / 8, pageBytes / 16
)

const dictionaryEncoding = format.PlainDictionary //nolint:staticcheck // what Java writes beside version 1 pages

// Chunk is one column of one row group, in compressed version 1 pages.
type Chunk struct {
	rows       int64
	meta       format.ColumnMetaData
	index      pageIndex
	dictionary []byte // its page, if it has one
	shelf      *spill.Shelf
	pages      []spill.Piece
}

// Encoder makes a chunk. It starts with a dictionary, and gives that up when it
// does not pay.
type Encoder struct {
	chunk *Chunk
	leaf  column.Leaf
	codec compressor
	err   error

	// The page being filled. Its values are in indexes or in plain.
	pageRows int
	def, rep []byte
	indexed  bool
	indexes  []int32
	plain    column.Values

	dictionary  dictionary
	indexedSeen bool // an indexed page is finished
	// mayKeep allows the base column's dictionary to be kept, and kept is that dictionary once it is.
	mayKeep bool
	kept    *keptDictionary

	size                      int64 // of the finished pages
	pageBounds, chunkBounds   bounds
	body, encoded, compressed []byte
}

var encoders = sync.Pool{New: func() any { return new(Encoder) }}

// Encode makes a chunk of the rows that fill adds. Its pages wait in space.
func Encode(leaf column.Leaf, how Compression, space *spill.Space, fill func(*Encoder) error) (*Chunk, error) {
	c := &Chunk{shelf: space.NewShelf(), index: pageIndex{bounds: &format.ColumnIndex{}}, meta: format.ColumnMetaData{
		Type: leaf.Physical, PathInSchema: leaf.Path, Codec: how.Codec, Encoding: []format.Encoding{format.RLE},
	}}
	e := encoders.Get().(*Encoder)
	defer func() {
		e.chunk, e.dictionary.source, e.kept, e.mayKeep = nil, nil, nil, false
		encoders.Put(e)
	}()
	e.chunk, e.leaf, e.codec, e.err, e.size = c, leaf, compressor{Compression: how}, nil, 0
	e.indexed, e.indexedSeen, e.plain.Width = leaf.Physical != format.Boolean, false, leaf.Width()
	e.dictionary.reset(leaf.Width())
	e.pageBounds, e.chunkBounds = newBounds(leaf.Type), newBounds(leaf.Type)
	e.resetPage()
	if err := fill(e); err != nil {
		c.shelf.Close()
		return nil, err
	}
	if e.err == nil {
		e.finish()
	}
	if e.err != nil {
		c.shelf.Close()
		return nil, fmt.Errorf("column %s: %w", leaf.Name(), e.err)
	}
	return c, nil
}

func (e *Encoder) resetPage() {
	e.pageRows, e.def, e.rep, e.indexes = 0, e.def[:0], e.rep[:0], e.indexes[:0]
	e.plain.Reset()
	e.pageBounds.reset()
}

// Add appends rows. Errors surface when the column ends.
func (e *Encoder) Add(s *column.Span) {
	if s.Rows <= min(runRows, pageRows-e.pageRows) {
		e.addRun(s)
		return
	}
	run := s.Start()
	for left := s.Rows; left > 0; left -= run.Rows {
		run = run.Next(min(left, runRows, pageRows-e.pageRows))
		e.addRun(&run)
	}
}

// AddRepeated appends rows that all have one value, to a column with no lists.
func (e *Encoder) AddRepeated(value []byte, rows int) {
	const run = 1024
	v := column.NewVector(e.leaf)
	v.Dictionary = &column.Values{}
	v.Dictionary.Add(value)
	v.Def, v.Indexes = bytes.Repeat([]byte{v.MaxDef}, run), make([]int32, run)
	for ; rows > 0; rows -= run {
		e.Add(new(column.Span{Vector: v}.Next(rows)))
	}
}

func (e *Encoder) addRun(s *column.Span) {
	// A few indexes can stand for many pages of plain values.
	if !e.indexed && s.Rows > 1 && s.PlainBytes() > pageBytes {
		half := s.Start().Next(s.Rows / 2)
		e.addRun(&half)
		e.addRun(new(half.Next(s.Rows - half.Rows)))
		return
	}
	e.pageRows += s.Rows
	e.def = append(e.def, s.Def()...)
	if e.leaf.MaxRep > 0 {
		e.rep = append(e.rep, s.Rep()...)
	}
	if e.indexed {
		e.indexes = e.dictionary.appendIndexes(e.indexes, s)
	} else {
		e.Remove(s) // These rows no longer use a kept dictionary.
		e.plain.AddFrom(s)
	}
	full := e.indexed && len(e.dictionary.values.Data) >= pageBytes
	if full || e.pageRows >= pageRows || len(e.plain.Data) >= pageBytes || len(e.def) >= pageBytes {
		e.flush()
		e.indexed = e.indexed && !full
	}
}

func (e *Encoder) fail(err error) {
	if e.err == nil {
		e.err = err
	}
}

// flush finishes the page being filled.
func (e *Encoder) flush() {
	if e.pageRows == 0 {
		return
	}
	e.body = e.body[:0]
	e.appendLevels(e.rep, e.leaf.MaxRep)
	e.appendLevels(e.def, e.leaf.MaxDef)
	if e.indexed && !e.indexedSeen && e.kept == nil && len(e.indexes) > 0 && !e.dictionary.pays(e.indexes) {
		for _, i := range e.indexes {
			e.plain.Add(e.dictionary.values.At(int(i)))
		}
		e.indexed, e.indexes = false, e.indexes[:0]
	}
	encoding, values := format.Plain, len(e.indexes)
	if values > 0 {
		encoding, e.indexedSeen = dictionaryEncoding, true
		e.noteIndexes(e.indexes)
		var err error
		width := e.dictionary.indexBits()
		e.encoded, err = (&rle.Encoding{BitWidth: width}).EncodeInt32(e.encoded, e.indexes)
		e.fail(err)
		e.body = append(append(e.body, byte(width)), e.encoded...)
	} else {
		values = e.plain.Len()
		e.pageBounds.addAll(&e.plain)
		e.appendValues()
	}
	e.addDataPage(e.compress(e.body, pageKind{format.DataPage, encoding, e.plain.Stride()}), len(e.body), encoding, e.pageRows, len(e.def), values)
}

func (e *Encoder) appendLevels(levels []byte, maxLevel byte) {
	if maxLevel == 0 {
		return
	}
	var err error
	e.encoded, err = (&rle.Encoding{BitWidth: bits.Len8(maxLevel)}).EncodeLevels(e.encoded, levels)
	e.fail(err)
	e.body = appendSized(e.body, e.encoded)
}

func (e *Encoder) appendValues() {
	if e.leaf.Physical != format.Boolean {
		e.body = append(e.body, e.plain.Data...)
		return
	}
	for eight := range slices.Chunk(e.plain.Data, 8) {
		var packed byte
		for i, b := range eight {
			packed |= b << i
		}
		e.body = append(e.body, packed)
	}
}

func (e *Encoder) compress(body []byte, kind pageKind) []byte {
	var err error
	e.compressed, err = e.codec.encode(e.compressed[:0], body, kind)
	e.fail(err)
	return e.compressed
}

// addDataPage adds a page whose bounds are in e.pageBounds, and starts the next.
func (e *Encoder) addDataPage(compressed []byte, size int, encoding format.Encoding, rows, entries, values int) {
	c, nulls := e.chunk, int64(entries-values)
	head := e.header(compressed, size, encoding, format.PageHeader{Type: format.DataPage, DataPageHeader: thrift.New(format.DataPageHeader{
		NumValues: int32(entries), Encoding: encoding, DefinitionLevelEncoding: format.RLE, RepetitionLevelEncoding: format.RLE,
		Statistics: format.Statistics{NullCount: nulls},
	})})
	for _, part := range [][]byte{head, compressed} {
		piece, err := c.shelf.PutBriefly(part)
		c.pages = append(c.pages, piece)
		e.fail(err)
	}
	whole := len(head) + len(compressed)
	c.index.offsets.PageLocations = append(c.index.offsets.PageLocations,
		format.PageLocation{Offset: e.size, CompressedPageSize: int32(whole), FirstRowIndex: c.rows})
	c.index.addPage(&e.pageBounds, nulls)
	e.chunkBounds.merge(&e.pageBounds)
	e.size += int64(whole)
	c.rows += int64(rows)
	c.meta.NumValues += int64(entries)
	c.meta.Statistics.NullCount += nulls
	e.resetPage()
}

// header completes and encodes a page's header, and counts the page.
func (e *Encoder) header(compressed []byte, size int, encoding format.Encoding, header format.PageHeader) []byte {
	if max(size, len(compressed)) > math.MaxInt32 {
		e.fail(fmt.Errorf("a page of %d bytes exceeds Parquet's limit of 2 GiB", size))
	}
	header.UncompressedPageSize, header.CompressedPageSize = int32(size), int32(len(compressed))
	header.CRC = int32(crc32.ChecksumIEEE(compressed))
	head, err := thrift.Marshal(new(thrift.CompactProtocol), &header)
	e.fail(err)
	meta := &e.chunk.meta
	meta.TotalUncompressedSize += int64(len(head) + size)
	meta.TotalCompressedSize += int64(len(head) + len(compressed))

	// Readers filter by the dictionary only if these say that every page uses it.
	if !slices.Contains(meta.Encoding, encoding) {
		meta.Encoding = append(meta.Encoding, encoding)
	}
	stats := &meta.EncodingStats
	i := slices.IndexFunc(*stats, func(s format.PageEncodingStats) bool { return s.PageType == header.Type && s.Encoding == encoding })
	if i < 0 {
		i, *stats = len(*stats), append(*stats, format.PageEncodingStats{PageType: header.Type, Encoding: encoding})
	}
	(*stats)[i].Count++
	return head
}

func (e *Encoder) finish() {
	e.flush()
	if stats := &e.chunk.meta.Statistics; e.chunkBounds.set && e.chunkBounds.longest() <= maxFooterBound {
		stats.MinValue, stats.MaxValue = e.chunkBounds.copies()
	}
	if !e.indexedSeen {
		return
	}
	if e.kept.lingers() {
		e.fail(ErrDictionary)
	}
	values := e.dictionary.values.Data
	var compressed []byte
	if k := e.kept; k != nil && k.size == len(values) {
		compressed = k.compressed
	} else {
		compressed = e.compress(values, pageKind{format.DictionaryPage, dictionaryEncoding, e.dictionary.values.Stride()})
	}
	e.chunk.dictionary = append(e.header(compressed, len(values), dictionaryEncoding, format.PageHeader{
		Type:                 format.DictionaryPage,
		DictionaryPageHeader: thrift.New(format.DictionaryPageHeader{NumValues: int32(e.dictionary.count), Encoding: dictionaryEncoding}),
	}), compressed...)
}
