//go:build bench

package bench

import (
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/prometheus/procfs"
)

// processUsage reads Linux's /proc, since a scrape of /metrics would add to what it measures.
func processUsage(t *testing.T, pid int) (cpuSeconds, residentBytes float64) {
	process, err := procfs.NewProc(pid)
	must(t, err)
	stat, err := process.Stat()
	must(t, err)
	return stat.CPUTime(), float64(stat.ResidentMemory())
}

// watchMachine gives a function that ends the watch, and says how many cores were not
// idle in its median second. A mean would count the first and last table's waits.
func watchMachine(t *testing.T) func() float64 {
	fs, err := procfs.NewDefaultFS()
	must(t, err)
	idle := func() float64 {
		stat, err := fs.Stat()
		if err != nil {
			t.Error(err)
		}
		return stat.CPUTotal.Idle + stat.CPUTotal.Iowait
	}
	stop, median := make(chan struct{}), make(chan float64)
	go func() {
		var busy []float64
		for ended := false; !ended; {
			before, began := idle(), time.Now()
			select {
			case <-time.After(time.Second):
			case <-stop:
				ended = true
			}
			busy = append(busy, float64(runtime.NumCPU())-(idle()-before)/time.Since(began).Seconds())
		}
		slices.Sort(busy)
		median <- busy[len(busy)/2]
	}()
	return func() float64 {
		close(stop)
		return <-median
	}
}
