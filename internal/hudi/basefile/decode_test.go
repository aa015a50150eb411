package basefile

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/encoding"
)

// encodingsAgree has parquet-go write values plainly, and in each other encoding.
func encodingsAgree[T any](t *testing.T, kind parquet.Kind, value func() T, others ...encoding.Encoding) {
	type row struct{ A *T }
	// These counts end a delta encoding's blocks and their parts in every way.
	for _, count := range []int{1, 2, 33, 34, 129, 130, 1000} {
		rows := []row{{}}
		for range count {
			rows = append(rows, row{new(value())})
		}
		read := func(e encoding.Encoding, version int) []byte {
			var file bytes.Buffer
			must(t, parquet.Write(&file, rows, parquet.DefaultEncodingFor(kind, e), parquet.DataPageVersion(version)))
			v, err := readColumn(file.Bytes())
			if err != nil {
				t.Fatalf("%d of %s in %s: %v", count, kind, e, err)
			}
			return v.Pack(nil)
		}
		for _, e := range others {
			if want := read(&parquet.Plain, 1); !bytes.Equal(read(e, 1), want) || !bytes.Equal(read(e, 2), want) {
				t.Errorf("%d of %s differ in %s", count, kind, e)
			}
		}
	}
}

func TestEveryEncodingGivesThePlainValues(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	indexed, delta, split := &parquet.RLEDictionary, &parquet.DeltaBinaryPacked, &parquet.ByteStreamSplit
	encodingsAgree(t, parquet.Boolean, func() bool { return r.IntN(20) > 0 }, &parquet.RLE)
	encodingsAgree(t, parquet.Int32, func() int32 { return int32(r.Uint32()) }, indexed, delta, split)
	encodingsAgree(t, parquet.Int64, func() int64 { return int64(r.Uint64()) }, indexed, delta, split)
	encodingsAgree(t, parquet.Float, r.Float32, indexed, split)
	encodingsAgree(t, parquet.Double, r.Float64, indexed, split)
	encodingsAgree(t, parquet.ByteArray, func() string { return fmt.Sprint("key-", r.IntN(1<<r.IntN(20))) },
		indexed, &parquet.DeltaLengthByteArray, &parquet.DeltaByteArray)
	encodingsAgree(t, parquet.FixedLenByteArray, func() [3]byte { return [3]byte{1, byte(r.IntN(3)), byte(r.Uint32())} },
		indexed, split, &parquet.DeltaByteArray)
}
