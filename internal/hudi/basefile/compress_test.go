package basefile

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"math/rand/v2"
	"testing"

	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zstd"
	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"

	"github.com/dredge/dredge/internal/hudi/column"
)

func TestFasterGzipCostsLittleSpace(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	c := compressor{Compression: Compression{format.Gzip, EvenTolerance}}
	for n, page := range []struct {
		value  func() string
		faster bool
	}{
		{func() string { return string([]byte{byte(random.Uint32())}) }, true},
		{func() string { return fmt.Sprintf("%016x", random.Uint64()) }, true},
		{func() string { return fmt.Sprintf("customer-%d@example.com", random.IntN(500)) }, false},
	} {
		var body []byte
		for len(body) < 300<<10 {
			body = append(body, page.value()...)
		}
		got, err := c.encode(nil, body, pageKind{encoding: format.Encoding(n)})
		standard, _ := parquet.Gzip.Encode(nil, body)
		if err != nil || len(got) > len(standard)*105/100 || page.faster && c.chosen == len(levels[format.Gzip])-1 {
			t.Fatalf("page %d: %d bytes by %+v, and %d by default; %v", n, len(got), c.chosen, len(standard), err)
		}
		r, err := gzip.NewReader(bytes.NewReader(got))
		if err != nil {
			t.Fatal(err)
		}
		if back, err := io.ReadAll(r); err != nil || !bytes.Equal(back, body) {
			t.Errorf("page %d does not come back: %v", n, err)
		}
	}
}

func TestEveryLevelIsReadBack(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for name, next := range map[string]func() byte{
		"noise": func() byte { return byte(random.Uint32()) }, "digits": func() byte { return '0' + byte(random.IntN(10)) },
		"zeros": func() byte { return 0 }, "nearly noise": func() byte { return byte(random.IntN(240)) },
	} {
		data := make([]byte, 300<<10)
		for n := range data {
			data[n] = next()
		}
		for codec, all := range levels {
			for n, encode := range all {
				for _, size := range []int{0, 1, 1023, 1024, 128 << 10, 128<<10 + 1, len(data)} {
					encoded, err := encode(nil, data[:size], 4)
					if err != nil {
						t.Fatal(err)
					}
					if got, err := parquet.LookupCompressionCodec(codec).Decode(nil, encoded); err != nil || !bytes.Equal(got, data[:size]) {
						t.Errorf("%s at level %d: %d bytes of %s do not come back: %v", codec, n, size, name, err)
					}
				}
			}
		}
	}
}

// Keys of one length, after some levels, are what the searches by width are for.
func TestKeysOfOneWidthAreReadBackAndTakeAFastLevel(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for name, key := range map[string]func(n int) string{
		"random":     func(int) string { return fmt.Sprintf("%016x%016x", random.Uint64(), random.Uint64()) },
		"short":      func(int) string { return fmt.Sprint(random.IntN(10)) },
		"sequential": func(n int) string { return fmt.Sprintf("order-%012d", n) },
		"long":       func(n int) string { return fmt.Sprintf("%0300d", n/3) },
		"far apart":  func(n int) string { return fmt.Sprintf("%-28d", n%2048) }, // by exactly 64 KiB
		"huge":       func(n int) string { return fmt.Sprintf("%-65532d", n%2) },
	} {
		var keys column.Values
		for n := 0; len(keys.Data) < 700<<10; n++ {
			keys.Add([]byte(key(n)))
		}
		body := append([]byte("levels"), keys.Data...)
		for codec, all := range levels {
			for n, encode := range all {
				encoded, err := encode(nil, body, keys.Stride())
				must(t, err)
				if got, err := parquet.LookupCompressionCodec(codec).Decode(nil, encoded); err != nil || !bytes.Equal(got, body) {
					t.Errorf("%s at level %d: %s keys do not come back: %v", codec, n, name, err)
				}
			}
		}
		c := compressor{Compression: Compression{format.Snappy, otherTolerance}}
		got, err := c.encode(nil, body, pageKind{width: keys.Stride()})
		must(t, err)
		if name == "random" && (c.chosen != 1 || len(got) > len(body)*94/100) {
			t.Errorf("Snappy's level %d makes %d bytes of %d", c.chosen, len(got), len(body))
		}
	}
}

func FuzzSnappyValueStarts(f *testing.F) {
	f.Add(bytes.Repeat([]byte("\x05\x00\x00\x00hello"), 20), uint8(9))
	f.Fuzz(func(t *testing.T, data []byte, width uint8) {
		if got, err := snappy.DecodeStrict(nil, snappyValueStarts(nil, data, int(width))); err != nil || !bytes.Equal(got, data) {
			t.Errorf("got %q, and %v", got, err)
		}
	})
}

// Java reads a page as a stream, and so refuses a frame whose window is a whole page of over 128 MiB.
func TestZstdWindowsDoNotGrowWithThePage(t *testing.T) {
	for n, encode := range levels[format.Zstd] {
		frame, err := encode(nil, make([]byte, 3*pageBytes), 0)
		must(t, err)
		var h zstd.Header
		if must(t, h.Decode(frame)); h.SingleSegment || h.WindowSize > pageBytes {
			t.Errorf("level %d gives %+v", n, h)
		}
	}
}
