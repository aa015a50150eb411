package column

import (
	"cmp"
	"errors"
	"slices"
)

// Values is a sequence of values in Parquet's plain encoding, except that a
// boolean takes a byte. So a run of them moves into a page with one copy.
type Values struct {
	// Width is the bytes per value, or 0 if each follows its length.
	Width int
	Data  []byte
	// Offsets then has the start of each length, and the end of the last value.
	Offsets []uint32
}

const lengthBytes = 4

var errFewValues = errors.New("there are fewer values than the levels count")

// Len is the number of values.
func (v *Values) Len() int {
	if v.Width > 0 {
		return len(v.Data) / v.Width
	}
	return max(len(v.Offsets)-1, 0)
}

// Stride is the distance from each value's place in Data to the next, or 0 if that varies or there are none.
func (v *Values) Stride() int {
	if v.Len() == 0 {
		return 0
	}
	for n, offset := range v.Offsets {
		if offset != uint32(n)*v.Offsets[1] {
			return 0
		}
	}
	return len(v.Data) / v.Len()
}

// At gives a value, in place.
func (v *Values) At(i int) []byte {
	if v.Width > 0 {
		return v.Data[i*v.Width:][:v.Width]
	}
	return v.Data[v.Offsets[i]+lengthBytes : v.Offsets[i+1]]
}

// Plain gives the values from first up to end, encoded and in place.
func (v *Values) Plain(first, end int) []byte {
	switch {
	case first == end:
		return nil
	case v.Width > 0:
		return v.Data[first*v.Width : end*v.Width]
	default:
		return v.Data[v.Offsets[first]:v.Offsets[end]]
	}
}

// Add appends a copy of value.
func (v *Values) Add(value []byte) {
	if v.Width == 0 {
		v.Data = le.AppendUint32(v.Data, uint32(len(value)))
		v.Offsets = append(v.started(), uint32(len(v.Data)+len(value)))
	}
	v.Data = append(v.Data, value...)
}

func (v *Values) started() []uint32 {
	if len(v.Offsets) == 0 {
		return append(v.Offsets, 0)
	}
	return v.Offsets
}

// AddFrom appends a copy of a span's values.
func (v *Values) AddFrom(s *Span) {
	from := &s.Vector.Values
	if s.Vector.Dictionary != nil || s.FirstValue == s.EndValue {
		for i := s.FirstValue; i < s.EndValue; i++ {
			v.Add(s.Vector.Value(i))
		}
		return
	}
	if v.Width == 0 {
		offsets, shift := v.started(), uint32(len(v.Data))-from.Offsets[s.FirstValue]
		for _, end := range from.Offsets[s.FirstValue+1 : s.EndValue+1] {
			offsets = append(offsets, end+shift)
		}
		v.Offsets = offsets
	}
	v.Data = append(v.Data, from.Plain(s.FirstValue, s.EndValue)...)
}

// View makes v the first count values of plain, in place.
func (v *Values) View(plain []byte, count int) error {
	v.Reset()
	size, err := v.index(plain, count)
	v.Data = plain[:size:size]
	return err
}

// index notes where the first count values of plain will lie behind v's own, and
// gives their size.
func (v *Values) index(plain []byte, count int) (size int, err error) {
	if count > len(plain)/cmp.Or(v.Width, lengthBytes) {
		return 0, errFewValues
	}
	if v.Width > 0 {
		return count * v.Width, nil
	}
	offsets := slices.Grow(v.started(), count)
	for range count {
		if size+lengthBytes > len(plain) {
			return 0, errFewValues
		}
		size += lengthBytes + int(le.Uint32(plain[size:]))
		offsets = append(offsets, uint32(len(v.Data)+size))
	}
	if size > len(plain) {
		return 0, errFewValues
	}
	v.Offsets = offsets
	return size, nil
}

// Reset empties v and keeps its memory.
func (v *Values) Reset() { v.Data, v.Offsets = v.Data[:0], v.Offsets[:0] }
