//go:build bench

// Package bench times dredge and Spark on the same compactions; `task bench` runs it.
package bench

import (
	"flag"
	"fmt"
	"os"
	"runtime"
	"syscall"
	"testing"
	"time"

	"github.com/dredge/dredge/test/cli"
	"github.com/dredge/dredge/test/fixture"
	"github.com/dredge/dredge/test/layout"
	"github.com/dredge/dredge/test/spark"
)

const release = "1.2.0"

var rowCount = flag.Int("rows", 4_000_000, "rows in the table")

func TestMain(m *testing.M) { cli.Main(m) }

// startSpark gives Spark every core, ample memory, and the JVM's own choice of
// compilers and collector.
func startSpark(t *testing.T) *spark.Session {
	return spark.Start(t, release, spark.Options{
		"spark.master":                  fmt.Sprintf("local[%d]", runtime.NumCPU()),
		"spark.driver.memory":           "8g",
		"spark.driver.extraJavaOptions": "",
	})
}

// timeCopy runs work on a new copy of a table.
func timeCopy(t *testing.T, source string, work func(table string)) (string, time.Duration) {
	table := fixture.Copy(t, source)
	// Otherwise the first fsync pays for the copy.
	syscall.Sync()
	start := time.Now()
	work(table)
	return table, time.Since(start)
}

func mebibytes(files []layout.File) (sum float64) {
	for _, f := range files {
		sum += float64(f.Size) / (1 << 20)
	}
	return sum
}

func peakRSS(state *os.ProcessState) int64 {
	peak := state.SysUsage().(*syscall.Rusage).Maxrss
	if runtime.GOOS == "darwin" {
		return peak
	}
	return peak << 10
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
