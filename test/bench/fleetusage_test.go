//go:build bench

package bench

import (
	"testing"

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
