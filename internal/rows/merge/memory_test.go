package merge

import (
	"bytes"
	"fmt"
	"io"
	"reflect"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"

	"github.com/dredge/dredge/internal/base/memory"
	"github.com/dredge/dredge/internal/hudi/basefile"
	"github.com/dredge/dredge/internal/hudi/logfile"
)

// heapWatch is an output file, and wraps input files. It notes the live heap at
// each of their requests.
type heapWatch struct {
	mu         sync.Mutex
	idle, peak int
}

func liveHeap() int {
	var m runtime.MemStats
	runtime.GC()
	runtime.GC() // the first only retires what the pools hold
	runtime.ReadMemStats(&m)
	return int(m.HeapAlloc)
}

func (w *heapWatch) look() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.idle > 0 {
		w.peak = max(w.peak, liveHeap()-w.idle)
	}
}

func (w *heapWatch) Write(p []byte) (int, error) { w.look(); return len(p), nil }
func (w *heapWatch) Finish() error               { return nil }
func (w *heapWatch) Abort()                      {}

type heapWatchedFile struct {
	io.ReaderAt
	watch *heapWatch
}

func (f heapWatchedFile) ReadAt(p []byte, offset int64) (int, error) {
	f.watch.look()
	return f.ReaderAt.ReadAt(p, offset)
}

func (w *heapWatch) base(t *testing.T, file []byte) *basefile.Reader {
	r, err := basefile.Open(heapWatchedFile{bytes.NewReader(file), w}, int64(len(file)))
	must(t, err)
	return r
}

// merge fails the test if the heap grows by more than most bytes.
func (w *heapWatch) merge(t *testing.T, s Slice, share memory.Share, most int) (counts Counts) {
	t.Helper()
	w.idle = liveHeap()
	must(t, mergeInto(t.Context(), s, share, Output{
		Codec: format.Snappy, Create: func() (File, error) { return w, nil },
		Footer: func(c Counts) map[string]string { counts = c; return nil },
	}))
	if t.Logf("the heap grew by %d KiB", w.peak>>10); w.peak > most {
		t.Errorf("that is more than %d KiB", most>>10)
	}
	runtime.KeepAlive(s)
	return counts
}

func TestLogsFarLargerThanTheShareStayOutOfMemory(t *testing.T) {
	type row struct {
		Meta
		Text string `parquet:"text" avro:"text"`
	}
	// The keys alone are several times the share, and so is each block.
	const rows, keyBytes = 48_000, 500
	share, watch := memory.Share{Buffers: 4 << 20, Threads: 1}, &heapWatch{}
	rowsFrom := func(first int, text string) (all []row) {
		for n := range rows {
			all = append(all, row{keyed(fmt.Sprintf("%0*d", keyBytes, first+n)), strings.Repeat(text, 50)})
		}
		return all
	}
	s := Slice{Schema: schemaOf(t, `{"name":"text","type":"string"}`), Base: watch.base(t, parquetOf(t, rowsFrom(0, "old")))}
	records, err := avroBlock(t, s.Schema, rowsFrom(rows/2, "new")...).ReadContent()
	must(t, err)
	header := map[logfile.Key]string{logfile.Schema: s.Schema.avro}
	log := logfile.AppendBlock(nil, logfile.AvroData, header, records)
	log = logfile.AppendBlock(log, logfile.ParquetData, header, parquetOf(t, rowsFrom(rows, "newer")))
	s.Blocks, err = logfile.Scan("log", heapWatchedFile{bytes.NewReader(log), watch}, int64(len(log)))
	must(t, err)

	// Beside its buffers, a merge is given 8 MiB, and as much for each thread.
	if counts := watch.merge(t, s, share, share.Buffers+16<<20); counts.Updates != rows/2 || counts.Inserts != rows {
		t.Errorf("got %+v", counts)
	}
}

func TestTheHolesOfALargeRowGroupStayOutOfMemory(t *testing.T) {
	type row struct {
		Meta
		Text string `parquet:"text"`
	}
	// A row's set has a bit for each field, so all the sets would take 12 MiB.
	const rows, fields = 50_000, 2000
	var base []row
	for n := range rows {
		base = append(base, row{keyed(fmt.Sprint(n)), []string{"?", "a", "b"}[n%3]})
	}
	all := textField
	for n := range fields {
		all += fmt.Sprintf(`,{"name":"f%d","type":["null","boolean"]}`, n)
	}
	watch := &heapWatch{}
	s := Slice{Schema: schemaOf(t, all), Base: watch.base(t, parquetOf(t, base)), Rules: Rules{FillMarker: "?", Dialects: []Dialect{Hudi12}}}
	in, err := s.inspect()
	must(t, err)
	a, err := in.newAttempt(scarce, needs{withHoles: true})
	must(t, err)
	defer a.space.Close()

	watch.idle = liveHeap()
	c, err := a.sortBase(t.Context(), nil)
	must(t, err)
	if watch.peak > 4<<20 {
		t.Errorf("the heap grew by %d KiB", watch.peak>>10)
	}
	seen := 0
	for ; !c.Done; seen++ {
		got := &change{}
		readChange(c.Record, got)
		if hole := got.row%3 == 0; got.holes.has(fileNameColumn+1) != hole || got.holes.empty() == hole {
			t.Fatalf("row %d has the holes %x", got.row, got.holes)
		}
		must(t, c.Step())
	}
	if seen != rows {
		t.Errorf("got %d rows", seen)
	}
}

// A Parquet block is small enough for its rows to be held, until they are inflated.
func TestTheFileIsTheSameWhereverTheRecordsWait(t *testing.T) {
	type row struct {
		Meta
		Text string `parquet:"text" avro:"text"`
	}
	var rows []row
	for n := range 3000 {
		rows = append(rows, row{keyed(fmt.Sprint(n)), strings.Repeat(fmt.Sprint(n, " "), 300)})
	}
	rows[7].Text = strings.Repeat("longer than a block ", 15_000)
	s := Slice{Schema: schemaOf(t, `{"name":"text","type":"string"}`)}
	s.Blocks = append(s.Blocks, blockOf(t, logfile.ParquetData, s.Schema, parquetOf(t, rows, parquet.Compression(&parquet.Zstd))))
	want, _, err := mergedWith(t, s, format.Snappy, ample)
	must(t, err)
	if !reflect.DeepEqual(rowsOf[row](t, want), rows) {
		t.Error("the rows differ")
	}
	for _, share := range []memory.Share{{Buffers: 8 << 20, Threads: 2}, scarce} {
		if got, _, err := mergedWith(t, s, format.Snappy, share); err != nil || !bytes.Equal(got, want) {
			t.Errorf("the file differs with %+v: %v", share, err)
		}
	}
}
