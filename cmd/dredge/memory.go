package main

import (
	"math"
	"runtime/debug"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/pflag"

	"github.com/dredge/dredge/internal/fault"
)

// memoryFlags bound the process's memory.
type memoryFlags struct{ limit string }

func (m *memoryFlags) register(flags *pflag.FlagSet) {
	flags.StringVar(&m.limit, "memory-limit", "", "soft limit on memory, as a `size` such as 256MiB")
}

// apply sets the limit, and gives how many of the workers fit in it.
func (m *memoryFlags) apply(workers int) (int, error) {
	if m.limit == "" {
		return workers, nil
	}
	// humanize would read "1,5GiB" as 15.
	n, err := humanize.ParseBytes(m.limit)
	if err != nil || strings.Contains(m.limit, ",") || n < 1<<20 || n > math.MaxInt64 {
		return 0, fault.Usagef("--memory-limit is %q, but must be a size of at least 1MiB, such as 256MiB", m.limit)
	}
	debug.SetMemoryLimit(int64(n))
	return workers, nil
}
