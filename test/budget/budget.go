// Package budget holds a parser to memory in proportion to its input.
package budget

import (
	"runtime/metrics"
	"testing"
)

// Check fails the test if parse allocates more than buffers and gzip's best ratio
// explain. It counts the whole process, so the test must not be parallel.
func Check(t testing.TB, inputSize int, parse func()) {
	t.Helper()
	before := allocated()
	parse()
	if used := allocated() - before; used > 32<<20+1100*uint64(inputSize) {
		t.Fatalf("%d bytes of input took %d of memory", inputSize, used)
	}
}

func allocated() uint64 {
	sample := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}
