package gunzip

import "math/bits"

// A table is indexed by the next bits of the input. An entry holds, from its lowest bit:
//
//	8 bits   how many bits it consumes, extra bits included
//	4 bits   how many of those are codes; or the number of literals; or the bits of a subtable
//	4 bits   flags
//	16 bits  one or two literals; or a literal and a length less minLength; or a distance; or where a subtable starts
//
// Lengths and distances are before their extra bits.
// An entry for no code is a stop that consumes nothing.
const (
	isLiteral  = 1 << 15
	isSubtable = 1 << 14
	isStop     = 1 << 13
	// afterLiteral is a bit's number, and no mask. In a length's entry, that bit says that a literal comes first.
	afterLiteral = 12

	minLength   = 3
	maxCodeBits = 15
	// Codes longer than these go on in a subtable.
	lengthBits, distanceBits = 11, 8
	// tableSize has room for a full subtable for each of 288 symbols.
	tableSize = 1 << 13
)

type table [tableSize]uint32

// The entries of each alphabet's symbols, with the extra bits but not yet the code.
var lengthSymbols, distanceSymbols, codeSymbols = alphabets()

func alphabets() (lengths, distances, codes []uint32) {
	for b := range uint32(256) {
		lengths = append(lengths, b<<16|isLiteral|1<<8)
	}
	lengths = append(lengths, isStop|1<<16) // the end of a block
	for n, base := uint32(0), uint32(0); n < 28; n++ {
		extra := max(n/4, 1) - 1
		lengths, base = append(lengths, base<<24|extra), base+1<<extra
	}
	lengths = append(lengths, (258-minLength)<<24, isStop, isStop)
	for n, base := uint32(0), uint32(1); n < 30; n++ {
		extra := max(n/2, 1) - 1
		distances, base = append(distances, base<<16|extra), base+1<<extra
	}
	for n := range uint32(19) {
		codes = append(codes, n<<16)
	}
	return lengths, append(distances, isStop, isStop), codes
}

// code is a symbol's bits, in the order in which they are read, and its entry.
type code struct{ bits, entry uint32 }

// build fills t for the canonical code that has the given length for each symbol.
func (t *table) build(sizes []byte, symbols []uint32, primary uint) error {
	var count [maxCodeBits + 1]int
	for _, size := range sizes {
		count[size&maxCodeBits]++
	}
	var (
		all     [288]code
		ofSize  [maxCodeBits + 1][]code
		next    [maxCodeBits + 1]uint16
		end     int
		longest uint
	)
	for size, rest := uint(1), all[:]; size <= maxCodeBits; size++ {
		next[size], end = uint16(end<<1), end<<1+count[size]
		ofSize[size], rest = rest[:0], rest[count[size]:]
		if count[size] > 0 {
			longest = size
		}
	}
	// Only a code of one symbol, or none, may leave bits unused.
	if end != 1<<maxCodeBits && (longest > 1 || end > 1<<maxCodeBits) {
		return errCorrupt
	}
	for symbol, size := range sizes {
		if size > 0 {
			ofSize[size] = append(ofSize[size], code{uint32(bits.Reverse16(next[size]) >> (16 - size)), symbols[symbol]})
			next[size]++
		}
	}
	// The table for one more bit is the last one twice, and the codes that need that bit.
	t[0] = isStop
	for size := uint(1); size <= primary; size++ {
		copy(t[1<<(size-1):1<<size], t[:])
		for _, c := range ofSize[size] {
			t[c.bits%tableSize] = c.consuming(size)
		}
		for first := uint(1); first < size; first++ {
			t.addPairs(ofSize[first], ofSize[size-first], first, size)
		}
	}
	free, more := uint(1)<<primary, max(longest, primary)-primary
	for size := primary + 1; size <= longest; size++ {
		for _, c := range ofSize[size] {
			link := &t[c.bits&(1<<primary-1)]
			if *link&isSubtable == 0 {
				*link, free = uint32(free<<16|isSubtable|more<<8|primary), free+1<<more
			}
			for at := c.bits >> primary; at < 1<<more; at += 1 << (size - primary) {
				t[*link>>16+at] = c.consuming(size - primary)
			}
		}
	}
	return nil
}

// consuming completes the entry, for codes of so many bits.
func (c code) consuming(size uint) uint32 {
	if c.entry&isLiteral != 0 {
		return c.entry + uint32(size)
	}
	return c.entry + uint32(size|size<<8)
}

// addPairs adds an entry for each literal of firsts with each literal or length of seconds, which have size bits together. Whether a
// literal or a length comes next is a branch that the processor often guesses wrong, and in these entries there is none.
func (t *table) addPairs(firsts, seconds []code, firstSize, size uint) {
	if len(firsts) == 0 {
		return
	}
	for _, second := range seconds {
		entry := second.consuming(size)
		switch {
		case entry&isStop != 0:
			continue
		case entry&isLiteral != 0:
			entry = entry>>16<<24 | isLiteral | 2<<8 | uint32(size)
		default:
			entry |= 1 << afterLiteral
		}
		for _, first := range firsts {
			if first.entry&isLiteral == 0 {
				break // The literals come first.
			}
			t[(first.bits|second.bits<<(firstSize&15))%tableSize] = entry | first.entry&0xFF0000
		}
	}
}
