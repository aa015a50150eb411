package basefile

import (
	"sync"

	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"
	"github.com/parquet-go/parquet-go/compress/gzip"
	"github.com/parquet-go/parquet-go/format"

	"github.com/dredge/dredge/internal/base/deflate"
)

// level compresses src into dst, which is empty. width is that of the values in src, or 0 if they have none.
type level func(dst, src []byte, width int) ([]byte, error)

// levels holds, for some codecs, those to try, fastest first and the default last.
// The search for repeats takes most of the time, and in random keys or
// measurements it finds nothing.
var levels = map[format.CompressionCodec][]level{
	format.Gzip: {
		anyWidth(deflate.Stored), anyWidth(deflate.Literals), byWidth(deflate.Strided), byWidth(deflate.ValueStarts),
		anyWidth(deflate.Repeats), gzipAt(2), gzipAt(gzip.DefaultCompression),
	},
	format.Zstd:   {anyWidth(zstdStored), anyWidth(zstdLiterals), zstdAt(zstd.SpeedFastest), zstdAt(zstd.SpeedDefault)},
	format.Snappy: {anyWidth(snappyStored), byWidth(snappyValueStarts), anyWidth(s2.EncodeSnappy), anyWidth(s2.EncodeSnappyBetter)},
}

func anyWidth(encode func(dst, src []byte) []byte) level {
	return func(dst, src []byte, _ int) ([]byte, error) { return encode(dst, src), nil }
}

func byWidth(encode func(dst, src []byte, width int) []byte) level {
	return func(dst, src []byte, width int) ([]byte, error) { return encode(dst, src, width), nil }
}

func gzipAt(n int) level {
	codec := &gzip.Codec{Level: n}
	return func(dst, src []byte, _ int) ([]byte, error) { return codec.Encode(dst, src) }
}

// zstdAt keeps a window of one page, where parquet-go's would take 16 MiB a thread.
func zstdAt(n zstd.EncoderLevel) level {
	var encoders sync.Pool
	return func(dst, src []byte, _ int) (_ []byte, err error) {
		e, ok := encoders.Get().(*zstd.Encoder)
		if !ok {
			e, err = zstd.NewWriter(nil, zstd.WithEncoderLevel(n), zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(pageBytes),
				zstd.WithLowerEncoderMem(true), zstd.WithAllLitEntropyCompression(true), zstd.WithZeroFrames(true), zstd.WithEncoderCRC(false))
		}
		if err != nil {
			return nil, err
		}
		defer encoders.Put(e)
		return e.EncodeAll(src, dst), nil
	}
}
