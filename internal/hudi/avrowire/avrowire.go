// Package avrowire reads the primitives of Avro's binary encoding in place.
// Log records go from it straight into columns, which an Avro library's
// decoding into Go values would not allow.
package avrowire

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
)

// ErrShort means that a value needs more bytes than there are.
var ErrShort = errors.New("the Avro value ends early")

// Reader reads one datum. After an error it gives zero values, so a caller
// need only check Err or End once.
type Reader struct {
	data []byte
	err  error
}

// NewReader reads data.
func NewReader(data []byte) *Reader { return &Reader{data: data} }

// Reset starts on another datum.
func (r *Reader) Reset(data []byte) { *r = Reader{data: data} }

// Err is the first error.
func (r *Reader) Err() error { return r.err }

// Fail stops the reader with err, unless it has failed already.
func (r *Reader) Fail(err error) {
	if r.err == nil {
		r.data, r.err = nil, err
	}
}

// Rest gives the bytes that are not yet read.
func (r *Reader) Rest() []byte { return r.data }

// End is Err, or an error if bytes remain.
func (r *Reader) End() error {
	if len(r.data) > 0 {
		return fmt.Errorf("%d bytes follow the Avro value", len(r.data))
	}
	return r.err
}

// Long reads an int or a long.
func (r *Reader) Long() int64 {
	if len(r.data) > 0 && r.data[0] < 0x80 {
		b := r.data[0]
		r.data = r.data[1:]
		return int64(b>>1) ^ -int64(b&1)
	}
	v, n := binary.Varint(r.data)
	if n <= 0 {
		r.Fail(ErrShort)
		return 0
	}
	r.data = r.data[n:]
	return v
}

// Branch reads the index of a union or enum with n choices.
func (r *Reader) Branch(n int) int {
	if len(r.data) > 0 && r.data[0]&0x81 == 0 && int(r.data[0]>>1) < n {
		v := r.data[0] >> 1
		r.data = r.data[1:]
		return int(v)
	}
	v := r.Long()
	if v < 0 || v >= int64(n) {
		r.Fail(fmt.Errorf("choice %d of an Avro union or enum that has %d", v, n))
		return 0
	}
	return int(v)
}

// Fixed reads n bytes.
func (r *Reader) Fixed(n int64) []byte {
	if n < 0 || n > int64(len(r.data)) {
		r.Fail(ErrShort)
		return nil
	}
	p := r.data[:n:n]
	r.data = r.data[n:]
	return p
}

// Bytes reads bytes or a string.
func (r *Reader) Bytes() []byte { return r.Fixed(r.Long()) }

// Bool reads a boolean as 0 or 1.
func (r *Reader) Bool() byte {
	if p := r.Fixed(1); p != nil && p[0] == 1 {
		return 1
	}
	return 0
}

// Float reads a float.
func (r *Reader) Float() float32 {
	if p := r.Fixed(4); p != nil {
		return math.Float32frombits(binary.LittleEndian.Uint32(p))
	}
	return 0
}

// Double reads a double.
func (r *Reader) Double() float64 {
	if p := r.Fixed(8); p != nil {
		return math.Float64frombits(binary.LittleEndian.Uint64(p))
	}
	return 0
}

// BlockCount reads the number of items in the next block of an array or map,
// which is 0 at its end. Every item must take at least a byte.
func (r *Reader) BlockCount() int64 { return r.BlockCountWithin(int64(len(r.data))) }

// BlockCountWithin is BlockCount for items that lie in so many bytes.
func (r *Reader) BlockCountWithin(size int64) int64 {
	n := r.Long()
	if n < 0 {
		n = -n
		r.Long() // the block's size
	}
	if n < 0 || n > size {
		r.Fail(ErrShort)
		return 0
	}
	return n
}
