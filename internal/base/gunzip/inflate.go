package gunzip

import "bytes"

// slack is how far one turn of the loop may write past the end: some literals,
// the longest match, and the rest of its last word.
const slack = 384

// inflater decodes the format of RFC 1951.
type inflater struct {
	src, dst []byte
	// in counts the bytes that are in buffer or consumed, and runs past the end of
	// src, where zeros are read.
	in, out int
	buffer  uint64
	held    uint // bits in buffer

	lengths, distances table
}

// inflate decodes src into dst, whose last slack bytes are spare.
func (f *inflater) inflate(dst, src []byte) (size int, rest []byte, err error) {
	f.src, f.dst, f.in, f.out, f.buffer, f.held = src, dst, 0, 0, 0, 0
	for last := false; !last && err == nil; {
		last = f.take(1) == 1
		switch f.take(2) {
		case 0:
			err = f.copyStored()
		case 1:
			err = f.decodeBlock(fixedSizes, 288)
		case 2:
			err = f.decodeDynamic()
		default:
			err = errCorrupt
		}
		if f.in-int(f.held/8) > len(src) {
			err = errShort
		}
	}
	if err != nil {
		return 0, nil, err
	}
	return f.out, src[f.in-int(f.held/8):], nil
}

// word gives the eight bytes at an offset, with zeros past the end.
func word(p []byte, at int) uint64 {
	if at+8 <= len(p) {
		return le.Uint64(p[at:])
	}
	var padded [8]byte
	copy(padded[:], p[min(at, len(p)):])
	return le.Uint64(padded[:])
}

// refill brings the buffer to at least 56 bits.
func (f *inflater) refill() {
	f.buffer |= word(f.src, f.in) << f.held
	f.in, f.held = f.in+int(63-f.held)>>3, f.held|56
}

func (f *inflater) take(bits uint) int {
	f.refill()
	value := f.buffer & (1<<bits - 1)
	f.buffer, f.held = f.buffer>>bits, f.held-bits
	return int(value)
}

func (f *inflater) copyStored() error {
	f.take(f.held % 8)
	size, inverse := f.take(16), f.take(16)
	f.in, f.buffer, f.held = f.in-int(f.held/8), 0, 0
	switch {
	case size != inverse^0xFFFF:
		return errCorrupt
	case f.in+size > len(f.src):
		return errShort
	case f.out+size > len(f.dst)-slack:
		return errSize
	}
	f.out += copy(f.dst[f.out:], f.src[f.in:][:size])
	f.in += size
	return nil
}

var fixedSizes = bytes.Join([][]byte{
	bytes.Repeat([]byte{8}, 144), bytes.Repeat([]byte{9}, 112), bytes.Repeat([]byte{7}, 24), bytes.Repeat([]byte{8}, 8),
	bytes.Repeat([]byte{5}, 32),
}, nil)

func (f *inflater) decodeDynamic() error {
	const codeBits = 7
	lengths, distances, codes := 257+f.take(5), 1+f.take(5), 4+f.take(4)
	var codeSizes [19]byte
	for _, symbol := range []int{16, 17, 18, 0, 8, 7, 9, 6, 10, 5, 11, 4, 12, 3, 13, 2, 14, 1, 15}[:codes] {
		codeSizes[symbol] = byte(f.take(3))
	}
	if err := f.lengths.build(codeSizes[:], codeSymbols, codeBits); err != nil || lengths > 286 || distances > 30 {
		return errCorrupt
	}
	sizes := make([]byte, 0, 286+30+138)
	for len(sizes) < lengths+distances {
		f.refill()
		entry := f.lengths[f.buffer&(1<<codeBits-1)]
		f.take(uint(entry & 63))
		size, times := byte(entry>>16), 1
		switch {
		case entry&isStop != 0, size == 16 && len(sizes) == 0:
			return errCorrupt
		case size == 16:
			size, times = sizes[len(sizes)-1], 3+f.take(2)
		case size == 17:
			size, times = 0, 3+f.take(3)
		case size == 18:
			size, times = 0, 11+f.take(7)
		}
		for range times {
			sizes = append(sizes, size)
		}
	}
	if len(sizes) > lengths+distances {
		return errCorrupt
	}
	return f.decodeBlock(sizes, lengths)
}

// decodeBlock takes the code sizes of so many literals and lengths, and then of
// the distances.
func (f *inflater) decodeBlock(sizes []byte, lengths int) error {
	if err := f.lengths.build(sizes[:lengths], lengthSymbols, lengthBits); err != nil {
		return err
	}
	if err := f.distances.build(sizes[lengths:], distanceSymbols, distanceBits); err != nil {
		return err
	}
	if useAssembly && !decodeMost(f) {
		return errCorrupt
	}
	return f.decodeSymbols()
}

// decodeSymbols is the hot loop, where there is no assembly. It keeps its state in variables, and repeats
// refill, so that the compiler can hold them in registers.
func (f *inflater) decodeSymbols() error {
	const lengthMask, distanceMask = 1<<lengthBits - 1, 1<<distanceBits - 1
	dst, out, buffer, held := f.dst, f.out, f.buffer, f.held
	for out <= len(dst)-slack {
		// A length and a distance take at most 48 bits.
		if in := f.in; in+8 <= len(f.src) {
			buffer |= le.Uint64(f.src[in:in+8]) << (held & 63)
		} else {
			buffer |= word(f.src, in) << (held & 63)
		}
		f.in, held = f.in+int(63-held)>>3, held|56

		entry := f.lengths[buffer&lengthMask]
		if entry&isLiteral != 0 {
			for {
				le.PutUint16(dst[out:out+2], uint16(entry>>16))
				out, buffer, held = out+int(entry>>8&3), buffer>>(entry&63), held-uint(entry&63)
				entry = f.lengths[buffer&lengthMask]
				if entry&isLiteral == 0 || held < lengthBits {
					break
				}
			}
			if held < 48 {
				continue
			}
		}
		if entry&(isSubtable|isStop) != 0 {
			if entry&isSubtable != 0 {
				buffer, held = buffer>>lengthBits, held-lengthBits
				entry = f.lengths.follow(entry, buffer)
			}
			if entry&(isLiteral|isStop) != 0 {
				buffer, held = buffer>>(entry&63), held-uint(entry&63)
				if entry&isLiteral != 0 {
					dst[out] = byte(entry >> 16)
					out++
					continue
				}
				f.out, f.buffer, f.held = out, buffer, held
				if entry>>16 == 0 {
					return errCorrupt
				}
				if out > len(dst)-slack {
					break
				}
				return nil
			}
		}
		dst[out] = byte(entry >> 16)
		out += int(entry >> afterLiteral & 1)
		end := out + minLength + int(entry>>24) + extraOf(entry, buffer)
		buffer, held = buffer>>(entry&63), held-uint(entry&63)

		entry = f.distances[buffer&distanceMask]
		if entry&(isSubtable|isStop) != 0 {
			if entry&isSubtable != 0 {
				buffer, held = buffer>>distanceBits, held-distanceBits
				entry = f.distances.follow(entry, buffer)
			}
			if entry&isStop != 0 {
				return errCorrupt
			}
		}
		from := out - int(entry>>16) - extraOf(entry, buffer)
		buffer, held = buffer>>(entry&63), held-uint(entry&63)
		if from < 0 {
			return errCorrupt
		}

		if out-from < 8 {
			for ; out < end; out, from = out+1, from+1 {
				dst[out] = dst[from]
			}
			continue
		}
		for ; out < end; out, from = out+16, from+16 {
			to, source := dst[out:out+16], dst[from:from+16]
			le.PutUint64(to, le.Uint64(source))
			le.PutUint64(to[8:], le.Uint64(source[8:]))
		}
		out = end
	}
	return errSize
}

func (t *table) follow(link uint32, buffer uint64) uint32 {
	return t[(link>>16+uint32(buffer)&(1<<(link>>8&15)-1))&(tableSize-1)]
}

// extraOf gives the extra bits of a length or a distance, whose code starts the buffer.
func extraOf(entry uint32, buffer uint64) int {
	return int(buffer & (1<<(entry&63) - 1) >> (entry >> 8 & 15))
}
