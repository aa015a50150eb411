package basefile

import (
	"encoding/binary"
	"sync"

	"github.com/klauspost/compress/huff0"
)

// This file writes zstd with no search for repeats, which its library has no level for.

var huffmanCoders = sync.Pool{New: func() any { return &huff0.Scratch{Reuse: huff0.ReusePolicyNone, WantLogLess: 7} }}

// zstdStored writes src as it is.
func zstdStored(dst, src []byte) []byte {
	return appendZstdFrame(dst, src, func([]byte) []byte { return nil })
}

// zstdLiterals gives the frequent bytes shorter codes.
func zstdLiterals(dst, src []byte) []byte {
	// leastCoded is the size from which the library itself splits literals into four streams.
	const leastCoded = 1024
	coder := huffmanCoders.Get().(*huff0.Scratch)
	defer huffmanCoders.Put(coder)
	return appendZstdFrame(dst, src, func(block []byte) (coded []byte) {
		if len(block) >= leastCoded {
			coded, _, _ = huff0.Compress4X(block, coder) // It gives nothing for noise, or for one repeated byte.
		}
		return coded
	})
}

// appendZstdFrame writes a frame of RFC 8878 with no sequences. code gives a block's Huffman-coded literals, or nothing.
func appendZstdFrame(dst, src []byte, code func(block []byte) []byte) []byte {
	const (
		// The frame's window is one block, since Java refuses one of over 128 MiB. Its size follows in four bytes.
		frameStart           = "\x28\xb5\x2f\xfd\x80\x38"
		blockBytes           = 128 << 10
		rawBlock, codedBlock = 0, 2
		// The literals bring their own code, come in four streams, and have sizes of 18 bits.
		literalsKind, literalsHeader = 0b1110, 5
	)
	dst = binary.LittleEndian.AppendUint32(append(dst, frameStart...), uint32(len(src)))
	for last := 0; last == 0; {
		block := src[:min(len(src), blockBytes)]
		if src = src[len(block):]; len(src) == 0 {
			last = 1
		}
		coded := code(block)
		if size := literalsHeader + len(coded) + 1; len(coded) == 0 || size >= len(block) {
			dst = append(appendLittleEndian(dst, last|rawBlock<<1|len(block)<<3, 3), block...)
		} else {
			dst = appendLittleEndian(dst, last|codedBlock<<1|size<<3, 3)
			dst = appendLittleEndian(dst, literalsKind|len(block)<<4|len(coded)<<22, literalsHeader)
			dst = append(append(dst, coded...), 0)
		}
	}
	return dst
}

func appendLittleEndian(dst []byte, n, size int) []byte {
	return binary.LittleEndian.AppendUint64(dst, uint64(n))[:len(dst)+size]
}
