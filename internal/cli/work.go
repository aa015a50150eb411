package cli

import (
	"log/slog"
	"runtime"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/dredge/dredge/internal/app"
	"github.com/dredge/dredge/internal/base/fault"
	"github.com/dredge/dredge/internal/base/memory"
	"github.com/dredge/dredge/internal/storage"
)

// workFlags are the flags of the commands that run services.
type workFlags struct {
	settingsFlags
	memory  memoryFlags
	nats    natsFlags
	options app.Options
}

func (w *workFlags) register(flags *pflag.FlagSet) {
	w.settingsFlags.register(flags)
	flags.BoolVar(&w.options.DryRun, "dry-run", false, "print the plans and write nothing to any table")
	flags.BoolVar(&w.offline, "offline", false, "vouch that no writer is running")
	flags.IntVar(&w.options.Workers, "workers", runtime.GOMAXPROCS(0), "file groups to merge at once")
	w.memory.register(flags)
	flags.DurationVar(&w.options.Lease, "lease", 30*time.Second, "how long a dead holder keeps a lock or a task")
}

// prepare checks the flags, and completes w.options. basePath is empty unless the command has one table. manyTables is as for
// memory.SetLimit, and is asked once the flags are final.
func (w *workFlags) prepare(cmd *cobra.Command, basePath string, manyTables func() bool) (src sources, err error) {
	if src, err = w.read(cmd); err != nil {
		return src, err
	}
	if n := w.options.Workers; n < 1 || n > 1024 {
		return src, fault.Usagef("--workers is %d, but must be from 1 to 1024", n)
	}
	if w.options.Lease < time.Second {
		return src, fault.Usagef("--lease is %s, but must be at least 1s", w.options.Lease)
	}
	w.options.Settings, w.options.NATS, w.options.Log = src.of, w.nats.server(), w.logger(cmd.ErrOrStderr(), slog.LevelInfo)
	w.options.Origins = src
	if flag := cmd.Flags().Lookup("workers"); !flag.Changed && flag.Annotations[sourceAnnotation] == nil && storage.IsRemote(basePath) {
		limit, err := w.memory.bytes()
		if err != nil {
			return src, err
		}
		w.options.Workers = memory.WorkersForObjectStore(limit, w.options.Workers)
	}
	w.options.Workers, err = w.memory.apply(w.options.Log, w.options.Workers, manyTables != nil && manyTables())
	return src, err
}

// showProgress shows the progress of the tasks on a terminal, until stop is called.
func (w *workFlags) showProgress(cmd *cobra.Command) (stop func()) {
	p := startProgress(cmd.ErrOrStderr(), w.json, "file groups")
	if p == nil {
		return func() {}
	}
	w.options.Log, w.options.Progress = w.logger(p, slog.LevelInfo), p.set
	return p.stop
}
