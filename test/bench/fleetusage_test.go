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

// machineUsage gives the CPU seconds of every process and of the kernel so far.
func machineUsage(t *testing.T) float64 {
	fs, err := procfs.NewDefaultFS()
	must(t, err)
	stat, err := fs.Stat()
	must(t, err)
	all := stat.CPUTotal
	return all.User + all.Nice + all.System + all.IRQ + all.SoftIRQ
}
