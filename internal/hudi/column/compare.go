package column

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math"

	"github.com/parquet-go/parquet-go/format"
)

var le = binary.LittleEndian

// Comparator gives the order of the type's values, which Parquet's statistics
// and Java's compareTo share: text by its bytes, -0 below 0, and NaN above all.
func (t Type) Comparator() func(a, b []byte) int {
	switch {
	case t.Physical == format.Int32:
		return func(a, b []byte) int { return cmp.Compare(int32(le.Uint32(a)), int32(le.Uint32(b))) }
	case t.Physical == format.Int64:
		return func(a, b []byte) int { return cmp.Compare(int64(le.Uint64(a)), int64(le.Uint64(b))) }
	case t.Physical == format.Float || t.Physical == format.Double:
		return func(a, b []byte) int { return CompareFloats(AsFloat(a), AsFloat(b)) }
	case t.Logical == Decimal:
		return compareSigned
	default:
		return bytes.Compare
	}
}

// IsNaN reports whether a value of the type is not a number.
func (t Type) IsNaN(value []byte) bool {
	return (t.Logical == Float || t.Logical == Double) && math.IsNaN(AsFloat(value))
}

// AsFloat reads a float or a double.
func AsFloat(value []byte) float64 {
	if len(value) == 4 {
		return float64(math.Float32frombits(le.Uint32(value)))
	}
	return math.Float64frombits(le.Uint64(value))
}

// AsInt reads a boolean, an int or a long.
func AsInt(value []byte) int64 {
	switch len(value) {
	case 1:
		return int64(value[0])
	case 4:
		return int64(int32(le.Uint32(value)))
	default:
		return int64(le.Uint64(value))
	}
}

// CompareFloats is Java's Double.compare.
func CompareFloats(a, b float64) int {
	switch {
	case a < b:
		return -1
	case a > b:
		return 1
	}
	rank := func(f float64) int {
		switch {
		case math.IsNaN(f):
			return 2
		case math.Signbit(f):
			return 0
		}
		return 1
	}
	return cmp.Compare(rank(a), rank(b))
}

// compareSigned orders big-endian two's complement numbers of any length.
func compareSigned(a, b []byte) int {
	negative := func(p []byte) bool { return len(p) > 0 && p[0] >= 0x80 }
	var pad byte
	switch {
	case negative(a) && !negative(b):
		return -1
	case negative(b) && !negative(a):
		return 1
	case negative(a):
		pad = 0xFF
	}
	for ; len(a) > len(b); a = a[1:] {
		if a[0] != pad {
			return cmp.Compare(a[0], pad)
		}
	}
	for ; len(b) > len(a); b = b[1:] {
		if b[0] != pad {
			return cmp.Compare(pad, b[0])
		}
	}
	return bytes.Compare(a, b)
}

// Extremes gives the places of the least and the greatest of some values, in
// Comparator's order. There must be one.
func (t Type) Extremes(v *Values) (least, greatest int) {
	switch t.Physical {
	case format.Int32:
		return extremes32(v.Data, 0)
	case format.Int64:
		return extremes64(v.Data, 0)
	case format.Float, format.Double:
		if v.Width == 4 {
			least, greatest = extremes32(v.Data, math.MaxInt32)
		} else {
			least, greatest = extremes64(v.Data, math.MaxInt64)
		}
		// By its bits, a NaN lies at either end.
		if !t.IsNaN(v.At(least)) && !t.IsNaN(v.At(greatest)) {
			return least, greatest
		}
		least, greatest = 0, 0
	}
	// The first eight bytes of a value mostly show that it lies between the two.
	var sign uint64
	if t.Logical == Decimal {
		sign = 1 << 63
	}
	byHead := t.Physical == format.FixedLenByteArray || t.Physical == format.ByteArray && t.Logical != Decimal
	compare, low, high := t.Comparator(), v.At(0), v.At(0)
	lowHead := head(low) ^ sign
	highHead := lowHead
	for i, n := 1, v.Len(); i < n; i++ {
		if byHead {
			if i = v.skipBetween(i, sign, lowHead, highHead); i == n {
				break
			}
		}
		switch value := v.At(i); {
		case compare(value, high) > 0:
			greatest, high, highHead = i, value, head(value)^sign
		case compare(value, low) < 0:
			least, low, lowHead = i, value, head(value)^sign
		}
	}
	return least, greatest
}

// skipBetween returns the first value from i on whose head, with some bits flipped, is not known to lie between two others.
func (v *Values) skipBetween(i int, flip, low, high uint64) int {
	data := v.Data
	between := func(start, size int) bool {
		if start+8 > len(data) {
			return false
		}
		h := binary.BigEndian.Uint64(data[start:start+8])&^(math.MaxUint64>>(8*uint(size))) ^ flip
		return low < h && h < high
	}
	if width := v.Width; width > 0 {
		for between(i*width, width) {
			i++
		}
		return i
	}
	for offsets := v.Offsets; i+1 < len(offsets); i++ {
		if start := int(offsets[i]) + lengthBytes; !between(start, int(offsets[i+1])-start) {
			break
		}
	}
	return i
}

// head gives a value's first eight bytes as a number, with zeros after a shorter one.
func head(value []byte) (h uint64) {
	if len(value) >= 8 {
		return binary.BigEndian.Uint64(value)
	}
	for i, b := range value {
		h |= uint64(b) << (56 - 8*i)
	}
	return h
}

// extremes32 orders numbers as integers, after flipping some bits of the negative
// ones. Floats are in order once all but the sign are flipped.
func extremes32(data []byte, flip int32) (least, greatest int) {
	low, high := int32(math.MaxInt32), int32(math.MinInt32)
	for i := 0; len(data) >= 4; i, data = i+1, data[4:] {
		n := int32(le.Uint32(data))
		n ^= n >> 31 & flip
		if n < low {
			least, low = i, n
		}
		if n > high {
			greatest, high = i, n
		}
	}
	return least, greatest
}

func extremes64(data []byte, flip int64) (least, greatest int) {
	low, high := int64(math.MaxInt64), int64(math.MinInt64)
	for i := 0; len(data) >= 8; i, data = i+1, data[8:] {
		n := int64(le.Uint64(data))
		n ^= n >> 63 & flip
		if n < low {
			least, low = i, n
		}
		if n > high {
			greatest, high = i, n
		}
	}
	return least, greatest
}
