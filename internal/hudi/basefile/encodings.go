package basefile

import (
	"encoding/binary"
	"fmt"
	"math"
	"slices"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"

	"github.com/dredge/dredge/internal/column"
)

// encodedTypes has the types that each encoding can hold. parquet-go decodes other
// pairs too, to values that no other reader would give.
var encodedTypes = map[format.Encoding][]format.Type{
	format.RLE:                  {format.Boolean},
	format.DeltaBinaryPacked:    {format.Int32, format.Int64},
	format.DeltaLengthByteArray: {format.ByteArray},
	format.DeltaByteArray:       {format.ByteArray, format.FixedLenByteArray},
	format.ByteStreamSplit:      {format.Int32, format.Int64, format.Float, format.Double, format.FixedLenByteArray},
}

// maxPrefixBytes bounds what a page's values take from their neighbours, which can
// be the square of its size.
const maxPrefixBytes = 256 << 20

// encoded reads the encodings of Parquet's second version, which Hudi does not
// write by default.
func (d *valueDecoder) encoded(t column.Type, encoding format.Encoding, data []byte, count int) (column.Values, error) {
	if !slices.Contains(encodedTypes[encoding], t.Physical) {
		return column.Values{}, fmt.Errorf("%s in the encoding %s is not supported", t, encoding)
	}
	if err := checkDeltas(encoding, data, count); err != nil {
		return column.Values{}, err
	}
	e, le := parquet.LookupEncoding(encoding), binary.LittleEndian
	var plain []byte
	var err error
	switch t.Physical {
	case format.Boolean:
		runs, _, _ := cutSized(data) // with none, there are too few values
		plain, err = decodeLevels(nil, runs, 1, count)
		return column.Values{Width: 1, Data: plain}, err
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
	}
	if err != nil {
		return column.Values{}, err
	}
	values, _, err := d.plain(t, plain, count)
	return values, err
}

func asPlain[T any](decode func([]T, []byte) ([]T, error), data []byte, add func([]byte, T) []byte) (plain []byte, err error) {
	values, err := decode(nil, data)
	for _, v := range values {
		plain = add(plain, v)
	}
	return plain, err
}

// checkDeltas checks the sizes that the decoders of deltas allocate on trust.
func checkDeltas(encoding format.Encoding, data []byte, count int) error {
	if encoding == format.RLE || encoding == format.ByteStreamSplit {
		return nil
	}
	rest, err := skipDeltas(data, count)
	if err != nil || encoding != format.DeltaByteArray {
		return err
	}
	if _, err := skipDeltas(rest, count); err != nil { // the lengths of the suffixes
		return err
	}
	prefixes, err := parquet.DeltaBinaryPacked.DecodeInt32(nil, data)
	shared := 0
	for _, length := range prefixes {
		shared += max(int(length), 0)
	}
	if shared > maxPrefixBytes {
		return fmt.Errorf("a page has more than %d bytes of shared prefixes", maxPrefixBytes)
	}
	return err
}

// skipDeltas gives what follows count numbers that are packed as deltas.
func skipDeltas(data []byte, count int) ([]byte, error) {
	number := func() int {
		value, n := binary.Uvarint(data)
		data = data[max(n, 0):]
		return int(min(value, math.MaxInt32))
	}
	blockValues, parts, claimed := number(), number(), number()
	switch {
	case claimed != count:
		return nil, fmt.Errorf("a page has %d values, and its levels count %d", claimed, count)
	case parts == 0 || blockValues < parts:
		return nil, fmt.Errorf("a page has blocks of %d deltas in %d parts", blockValues, parts)
	}
	number() // the first value
	for left, partValues := count-1, blockValues/parts; left > 0; {
		number() // the block's least delta
		if len(data) < parts {
			return nil, errFewValues
		}
		widths := data[:parts]
		for data = data[parts:]; len(widths) > 0 && left > 0; widths, left = widths[1:], left-partValues {
			size := partValues * int(widths[0]) / 8
			if size > len(data) {
				return nil, errFewValues
			}
			data = data[size:]
		}
	}
	return data, nil
}
