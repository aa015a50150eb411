package column

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go/format"
)

func TestExtremesAgreeWithTheComparator(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	// These bytes make zeros, infinities, NaNs of both signs, and shared prefixes.
	alphabet := []byte{0, 0, 0, 1, 0x7F, 0x80, 0xF0, 0xFF}
	for _, typ := range []Type{
		{Logical: Boolean, Physical: format.Boolean}, {Logical: Int, Physical: format.Int32}, {Logical: Long, Physical: format.Int64},
		{Logical: Float, Physical: format.Float}, {Logical: Double, Physical: format.Double}, {Logical: String, Physical: format.ByteArray},
		{Logical: Decimal, Physical: format.ByteArray}, {Logical: Decimal, Physical: format.Int64},
		{Logical: Decimal, Physical: format.FixedLenByteArray, Length: 3}, {Logical: Decimal, Physical: format.FixedLenByteArray, Length: 9},
		{Logical: Fixed, Physical: format.FixedLenByteArray, Length: 9},
	} {
		for range 2000 {
			values, all := Values{Width: typ.Width()}, make([][]byte, 1+r.IntN(8))
			for n := range all {
				size := values.Width
				if size == 0 {
					size = r.IntN(11)
				}
				for range size {
					all[n] = append(all[n], alphabet[r.IntN(len(alphabet))])
				}
				values.Add(all[n])
			}
			compare := typ.Comparator()
			least, greatest := typ.Extremes(&values)
			if compare(all[least], slices.MinFunc(all, compare)) != 0 || compare(all[greatest], slices.MaxFunc(all, compare)) != 0 {
				t.Fatalf("%s: got %d and %d in %x", typ, least, greatest, all)
			}
		}
	}
}

func TestStride(t *testing.T) {
	for text, want := range map[string]int{"": 0, "ab": 6, "ab cd ef": 6, "ab c def": 0, "ab cd e": 0} {
		var v Values
		for _, word := range strings.Fields(text) {
			v.Add([]byte(word))
		}
		if got := v.Stride(); got != want {
			t.Errorf("%q: got %d, want %d", text, got, want)
		}
	}
}
