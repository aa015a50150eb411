// Package basefile reads and writes Hudi's Parquet base files, a column at a
// time, with the bloom filter and key range that Hudi keeps in the footer.
//
// It is the one place that goes below parquet-go's row API, of which it takes the
// file structures and encodings. parquet-go's reader does not give a page's
// compressed bytes, so none could be copied. Its writer leaves NaN out of a
// column's bounds, and Spark, which sorts NaN above all numbers, would then skip
// rows that match a filter.
package basefile

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/dredge/dredge/internal/base/fault"
	"github.com/dredge/dredge/internal/hudi/column"
)

// Reader reads a Parquet file: a base file, or the content of a log block. It is
// safe for concurrent use.
type Reader struct {
	Schema *column.Schema
	file   *io.SectionReader
	meta   *format.FileMetaData
	// requests is how many each column keeps open, if that is more than one.
	requests int
}

// damagedData begins the error for a panic of parquet-go on damaged bytes.
const damagedData = "the Parquet data is damaged"

// Open reads the footer.
func Open(file io.ReaderAt, size int64) (_ *Reader, err error) {
	defer fault.Recover(&err, damagedData)
	r := &Reader{file: io.NewSectionReader(file, 0, size)}
	if r.meta, err = ReadFooter(r.file); err != nil {
		return nil, err
	}
	if r.Schema, err = column.FromParquet(r.meta.Schema); err != nil {
		return nil, err
	}
	return r.ifReadable()
}

// ifReadable returns r, unless its footer shows dates in the Julian calendar, or row groups that do not add up.
func (r *Reader) ifReadable() (*Reader, error) {
	for _, key := range []string{"org.apache.spark.legacyDateTime", "org.apache.spark.legacyINT96"} {
		if _, ok := r.Lookup(key); ok {
			return nil, fault.Unsupported.Errorf("dates and times in the Julian calendar (%s) are not supported", key)
		}
	}
	rows := int64(0)
	for _, g := range r.meta.RowGroups {
		rows += g.NumRows
		if g.NumRows < 0 || rows < 0 || len(g.Columns) != len(r.Schema.Leaves) {
			return nil, errors.New("a row group does not match the schema")
		}
	}
	if rows != r.meta.NumRows {
		return nil, fmt.Errorf("the footer counts %d rows, and its row groups %d", r.meta.NumRows, rows)
	}
	return r, nil
}

// As reads the same file under a schema that differs from its own in names and labels only.
func (r *Reader) As(schema *column.Schema) *Reader {
	return &Reader{Schema: schema, file: r.file, meta: r.meta, requests: r.requests}
}

// WithRequests returns a reader whose columns each keep so many storage requests open.
func (r *Reader) WithRequests(n int) *Reader {
	return &Reader{Schema: r.Schema, file: r.file, meta: r.meta, requests: n}
}

// File gives the file's bytes.
func (r *Reader) File() *io.SectionReader { return r.file }

// On reads a copy of the same file.
func (r *Reader) On(file io.ReaderAt) *Reader {
	return &Reader{Schema: r.Schema, file: io.NewSectionReader(file, 0, r.file.Size()), meta: r.meta, requests: r.requests}
}

// DropKeys frees the bloom filter, which is most of a small file's footer. It must come before any other use of the reader.
func (r *Reader) DropKeys() {
	kept := *r.meta
	kept.KeyValueMetadata = slices.DeleteFunc(slices.Clone(kept.KeyValueMetadata), func(e format.KeyValue) bool { return e.Key == bloomKey })
	// What was decoded points into the whole footer.
	var small format.FileMetaData
	if footer, err := thrift.Marshal(new(thrift.CompactProtocol), &kept); err == nil {
		if _, err := decodeThrift(footer, &small); err == nil {
			if schema, err := column.FromParquet(small.Schema); err == nil {
				r.meta, r.Schema = &small, schema
			}
		}
	}
}

// RowGroupBytes is the size of a row group's pages.
func (r *Reader) RowGroupBytes(group int) (size int64) {
	for _, c := range r.meta.RowGroups[group].Columns {
		size += c.MetaData.TotalCompressedSize
	}
	return size
}

// PlainBytes is the size of a row group's column of schema before compression.
func (r *Reader) PlainBytes(group int, schema *column.Schema, leaf int) int64 {
	return max(0, r.meta.RowGroups[group].Columns[schema.Reshaper(r.Schema, leaf).Source].MetaData.TotalUncompressedSize)
}

// Rows is the number of rows.
func (r *Reader) Rows() int64 { return r.meta.NumRows }

// RowGroups gives the number of rows in each row group.
func (r *Reader) RowGroups() []int {
	var rows []int
	for _, g := range r.meta.RowGroups {
		rows = append(rows, int(g.NumRows))
	}
	return rows
}

// Lookup gives a value from the footer.
func (r *Reader) Lookup(key string) (string, bool) {
	for _, entry := range r.meta.KeyValueMetadata {
		if entry.Key == key {
			return entry.Value, true
		}
	}
	return "", false
}

// Codec is the file's compression codec. A file with no rows has none.
func (r *Reader) Codec() (format.CompressionCodec, bool) {
	for _, g := range r.meta.RowGroups {
		return g.Columns[0].MetaData.Codec, true
	}
	return 0, false
}

// FootersAtOnce is how many footers one caller reads side by side. With its bloom filter, each can have a megabyte.
const FootersAtOnce = 12
