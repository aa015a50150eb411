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
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/parquet-go/parquet-go/format"

	"github.com/dredge/dredge/internal/column"
)

// Reader reads a Parquet file: a base file, or the content of a log block. It is
// safe for concurrent use.
type Reader struct {
	Schema *column.Schema
	file   *io.SectionReader
	meta   *format.FileMetaData
}

// recovered turns a panic of parquet-go on damaged bytes into an error.
func recovered(err *error) {
	if p := recover(); p != nil {
		*err = fmt.Errorf("the Parquet data is damaged: %v", p)
	}
}

// Open reads the footer.
func Open(file io.ReaderAt, size int64) (_ *Reader, err error) {
	defer recovered(&err)
	r := &Reader{file: io.NewSectionReader(file, 0, size)}
	if r.meta, err = readFooter(r.file); err != nil {
		return nil, err
	}
	if r.Schema, err = column.FromParquet(r.meta.Schema); err != nil {
		return nil, err
	}
	for _, key := range []string{"org.apache.spark.legacyDateTime", "org.apache.spark.legacyINT96"} {
		if _, ok := r.Lookup(key); ok {
			return nil, fmt.Errorf("dates and times in the Julian calendar (%s) are not supported", key)
		}
	}
	rows := int64(0)
	for _, g := range r.meta.RowGroups {
		if rows += g.NumRows; g.NumRows < 0 || rows < 0 || len(g.Columns) != len(r.Schema.Leaves) {
			return nil, errors.New("a row group does not match the schema")
		}
	}
	if rows != r.meta.NumRows {
		return nil, fmt.Errorf("the footer counts %d rows, and its row groups %d", r.meta.NumRows, rows)
	}
	return r, nil
}

func readFooter(file *io.SectionReader) (*format.FileMetaData, error) {
	head, tail := make([]byte, len(magic)), make([]byte, 4+len(magic))
	room := file.Size() - int64(len(head)+len(tail))
	if room < 0 {
		return nil, fmt.Errorf("%d bytes are too few for a Parquet file", file.Size())
	}
	if err := readAt(file, head, 0); err != nil {
		return nil, err
	}
	if err := readAt(file, tail, file.Size()-int64(len(tail))); err != nil {
		return nil, err
	}
	size := int64(binary.LittleEndian.Uint32(tail))
	switch {
	case string(tail[4:]) == "PARE":
		return nil, errEncrypted
	case string(head) != magic || string(tail[4:]) != magic:
		return nil, errors.New("it does not start and end as a Parquet file")
	case size > room:
		return nil, fmt.Errorf("a Parquet footer of %d bytes does not fit in a file of %d", size, file.Size())
	}
	footer, meta := make([]byte, size), &format.FileMetaData{}
	if err := readAt(file, footer, file.Size()-int64(len(tail))-size); err != nil {
		return nil, err
	}
	switch used, err := decodeThrift(footer, meta); {
	case err != nil:
		return nil, fmt.Errorf("the Parquet footer: %w", err)
	case meta.EncryptionAlgorithm.Value != nil:
		return nil, errEncrypted
	case used < len(footer):
		return nil, fmt.Errorf("%d bytes follow the Parquet footer", len(footer)-used)
	}
	return meta, nil
}

var errEncrypted = errors.New("encrypted Parquet is not supported")

func readAt(file io.ReaderAt, p []byte, offset int64) error {
	if n, err := file.ReadAt(p, offset); n < len(p) {
		return err
	}
	return nil
}

// As reads the same file under a schema that differs from its own in names only.
func (r *Reader) As(schema *column.Schema) *Reader {
	return &Reader{Schema: schema, file: r.file, meta: r.meta}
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
