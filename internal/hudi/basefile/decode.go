package basefile

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/bits"
	"slices"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/encoding/rle"
	"github.com/parquet-go/parquet-go/format"

	"github.com/dredge/dredge/internal/column"
)

var (
	errLevels    = errors.New("a page has wrong levels")
	errFewValues = errors.New("a page has fewer values than its levels count")
)

// maxPadding is the most values by which a writer may round up a page's last run.
const maxPadding = 4096

// checkRuns makes sure that runs of numbers of some width hold about count. The
// decoder would allocate whatever they claim.
func checkRuns(runs []byte, width, count int) error {
	left := uint64(count + maxPadding)
	for len(runs) > 0 {
		head, n := binary.Uvarint(runs)
		values, size := min(head>>1, left+1), uint64(width+7)/8
		if head&1 == 1 { // packed in groups of eight
			values, size = 8*values, values*uint64(width)
		}
		if n <= 0 || values > left || size > uint64(len(runs)-n) {
			return errors.New("a page has a run that is too long")
		}
		runs, left = runs[n:][size:], left-values
	}
	if left > maxPadding {
		return errFewValues
	}
	return nil
}

func decodeLevels(dst, runs []byte, maxLevel byte, count int) ([]byte, error) {
	if maxLevel == 0 {
		return append(dst[:0], make([]byte, count)...), nil
	}
	width := bits.Len8(maxLevel)
	if err := checkRuns(runs, width, count); err != nil {
		return nil, err
	}
	levels, err := (&rle.Encoding{BitWidth: width}).DecodeLevels(dst, runs)
	if err != nil {
		return nil, err
	}
	if levels = levels[:count]; exceeds(levels, maxLevel) {
		return nil, errLevels
	}
	return levels, nil
}

func exceeds(levels []byte, maxLevel byte) bool {
	// Most columns have only 0 and 1, which can be tested eight at a time.
	for ; len(levels) > 8 && binary.LittleEndian.Uint64(levels)&^0x0101010101010101 == 0; levels = levels[8:] {
	}
	return slices.Max(levels) > maxLevel
}

// valueDecoder holds the buffers of the values that it gave last.
type valueDecoder struct {
	offsets []uint32
	numbers []int32
	values  column.Values
}

// plain gives count values, in place if it can, and the bytes that they took.
func (d *valueDecoder) plain(t column.Type, data []byte, count int) (_ column.Values, size int, err error) {
	if t.Physical != format.Boolean {
		v := column.Values{Width: t.Width(), Offsets: d.offsets}
		err = v.View(data, count)
		d.offsets = v.Offsets
		return v, len(v.Data), err
	}
	if size = (count + 7) / 8; size > len(data) {
		return column.Values{}, 0, errFewValues
	}
	v := d.fresh(t)
	for i := range count {
		v.Data = append(v.Data, data[i/8]>>(i%8)&1)
	}
	return *v, size, nil
}

func (d *valueDecoder) fresh(t column.Type) *column.Values {
	d.values.Reset()
	d.values.Width = t.Width()
	return &d.values
}

func (d *valueDecoder) indexes(data []byte, count, dictionarySize int) (_ []int32, err error) {
	if len(data) == 0 {
		return nil, errFewValues
	}
	if err := checkRuns(data[1:], int(data[0]), count); err != nil {
		return nil, err
	}
	if d.numbers, err = new(rle.DictionaryEncoding).DecodeInt32(d.numbers, data); err != nil {
		return nil, err
	}
	for _, i := range d.numbers[:count] {
		if uint32(i) >= uint32(dictionarySize) {
			return nil, errors.New("a page points outside its dictionary")
		}
	}
	return d.numbers[:count], nil
}

// encoded reads the encodings of Parquet's second version, which Hudi does not
// write by default.
func (d *valueDecoder) encoded(t column.Type, encoding format.Encoding, data []byte, count int) (column.Values, error) {
	if err := checkCount(encoding, data, count); err != nil {
		return column.Values{}, err
	}
	e, le := parquet.LookupEncoding(encoding), binary.LittleEndian
	var plain []byte
	var err error
	switch t.Physical {
	case format.Boolean:
		plain, err = e.DecodeBoolean(nil, data)
	case format.Int32:
		plain, err = asPlain(e.DecodeInt32, data, func(p []byte, n int32) []byte { return le.AppendUint32(p, uint32(n)) })
	case format.Int64:
		plain, err = asPlain(e.DecodeInt64, data, func(p []byte, n int64) []byte { return le.AppendUint64(p, uint64(n)) })
	case format.Float:
		plain, err = asPlain(e.DecodeFloat, data, func(p []byte, f float32) []byte { return le.AppendUint32(p, math.Float32bits(f)) })
	case format.Double:
		plain, err = asPlain(e.DecodeDouble, data, func(p []byte, f float64) []byte { return le.AppendUint64(p, math.Float64bits(f)) })
	case format.FixedLenByteArray:
		plain, err = e.DecodeFixedLenByteArray(nil, data, t.Length)
	case format.ByteArray:
		var joined []byte
		var ends []uint32
		joined, ends, err = e.DecodeByteArray(nil, data, nil)
		for i := 1; i < len(ends) && err == nil; i++ {
			plain = appendSized(plain, joined[ends[i-1]:ends[i]])
		}
	default:
		err = fmt.Errorf("%s in the encoding %s is not supported", t, encoding)
	}
	if err != nil {
		return column.Values{}, err
	}
	values, _, err := d.plain(t, plain, count)
	return values, err
}

// checkCount compares the number of values that encoded data claims with the page's.
func checkCount(encoding format.Encoding, data []byte, count int) error {
	switch encoding {
	case format.RLE: // booleans, behind their length
		return checkRuns(data[min(4, len(data)):], 1, count)
	case format.DeltaBinaryPacked, format.DeltaLengthByteArray, format.DeltaByteArray:
		var claimed uint64
		for range 3 { // the size of a block, its parts, and then the count
			var n int
			claimed, n = binary.Uvarint(data)
			data = data[max(n, 0):]
		}
		if claimed != uint64(count) {
			return fmt.Errorf("a page has %d values, and its levels count %d", claimed, count)
		}
	}
	return nil
}

func asPlain[T any](decode func([]T, []byte) ([]T, error), data []byte, add func([]byte, T) []byte) (plain []byte, err error) {
	values, err := decode(nil, data)
	for _, v := range values {
		plain = add(plain, v)
	}
	return plain, err
}

func appendSized(dst, value []byte) []byte {
	return append(binary.LittleEndian.AppendUint32(dst, uint32(len(value))), value...)
}
