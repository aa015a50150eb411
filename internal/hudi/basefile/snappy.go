package basefile

import (
	"encoding/binary"
	"math/bits"
	"slices"
)

// This file writes Snappy with less search for repeats than its library has a level for.

// snappyStored writes src as one literal.
func snappyStored(dst, src []byte) []byte {
	return appendSnappyLiteral(binary.AppendUvarint(dst, uint64(len(src))), src)
}

// snappyValueStarts is for src that ends in values of one width. It looks only for a value that starts as an earlier one does. In random
// keys, that is the length and the first few characters, and nearly all that there is to find.
func snappyValueStarts(dst, src []byte, width int) []byte {
	const (
		hashBits, prime = 13, 0x9e3779b185ebca87
		// A repeat that is near and short takes two bytes, and any other three. Each also costs the next literal's tag.
		nearDistance, leastLength, longestNear, longest = 1<<11 - 1, 5, 11, 64
	)
	if width < leastLength {
		return snappyStored(dst, src)
	}
	le := binary.LittleEndian
	dst = binary.AppendUvarint(slices.Grow(dst, len(src)+16), uint64(len(src)))
	// These have the low bits of the last place with some first five bytes, and seven. No repeat can be farther away.
	var fives, sevens [1 << hashBits]uint16
	done := 0
	for at := len(src)%width + width; at+8 <= len(src); at += width {
		word := le.Uint64(src[at : at+8])
		five, seven := &fives[word<<24*prime>>(64-hashBits)], &sevens[word<<8*prime>>(64-hashBits)]
		distance, other := int(uint16(at)-*five), int(uint16(at)-*seven)
		*five, *seven = uint16(at), uint16(at)
		if (word^le.Uint64(src[at-other:]))<<8 == 0 {
			distance = other
		}
		length := bits.TrailingZeros64(word^le.Uint64(src[at-distance:])) / 8
		if at < done || distance == 0 || length < leastLength {
			continue
		}
		for length >= 8 && length < longest && at+length < len(src) && src[at+length] == src[at+length-distance] {
			length++
		}
		tag, size := (length-1)<<2|2|distance<<8, 3
		if distance <= nearDistance && length <= longestNear {
			tag, size = distance>>8<<5|(length-4)<<2|1|distance&0xFF<<8, 2
		}
		dst, done = appendLittleEndian(appendSnappyLiteral(dst, src[done:at]), tag, size), at+length
	}
	return appendSnappyLiteral(dst, src[done:])
}

func appendSnappyLiteral(dst, literal []byte) []byte {
	// A longer one has its size in one to four more bytes.
	const longestInTag = 60
	switch n := len(literal); {
	case n == 0:
	case n <= longestInTag:
		dst = append(dst, byte(n-1)<<2)
	default:
		size := (bits.Len(uint(n-1)) + 7) / 8
		dst = appendLittleEndian(append(dst, byte(longestInTag-1+size)<<2), n-1, size)
	}
	return append(dst, literal...)
}
