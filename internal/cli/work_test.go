package cli

import (
	"math"
	"runtime"
	"testing"

	"github.com/spf13/cobra"

	"github.com/dredge/dredge/internal/base/memory"
)

func TestOneRemoteTableGetsMoreWorkersWhereMemoryIsAmple(t *testing.T) {
	defer memory.SetLimit(math.MaxInt64, 1, false)
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(2))
	for _, c := range []struct {
		basePath, limit, flag, variable string
		want                            int
	}{
		{basePath: "s3a://lake/trips", limit: "8GiB", want: 8},
		{basePath: "s3://lake/trips", limit: "2GiB", want: 4},
		{basePath: "s3://lake/trips", limit: "1GiB", want: 2},
		{basePath: "s3://lake/trips", limit: "8GiB", flag: "2", want: 2},
		{basePath: "s3://lake/trips", limit: "8GiB", variable: "2", want: 2},
		{basePath: "file:///data/trips", limit: "8GiB", want: 2},
		{basePath: "trips", limit: "8GiB", want: 2},
		{limit: "8GiB", want: 2},
	} {
		t.Setenv("DREDGE_WORKERS", c.variable)
		var w workFlags
		cmd := &cobra.Command{RunE: func(cmd *cobra.Command, _ []string) error {
			_, err := w.prepare(cmd, c.basePath, nil)
			return err
		}}
		w.register(cmd.Flags())
		args := []string{"--memory-limit", c.limit}
		if c.flag != "" {
			args = append(args, "--workers", c.flag)
		}
		cmd.SetArgs(args)
		if err := cmd.Execute(); err != nil || w.options.Workers != c.want {
			t.Errorf("%+v: got %d workers, and %v", c, w.options.Workers, err)
		}
	}
}
