// Package cli builds the dredge binary and runs it as a user would.
package cli

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/dredge/dredge/test/fixture"
)

var binaryDir string

// Main runs a package's tests and removes the binary afterwards. Call it from TestMain.
func Main(m *testing.M) {
	var err error
	if binaryDir, err = os.MkdirTemp("", "dredge-binary"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(binaryDir)
	m.Run()
}

var build = sync.OnceValues(func() (string, error) {
	if err := touchSources(); err != nil {
		return "", err
	}
	binary := filepath.Join(binaryDir, "dredge")
	// Each test package links its own copy, and a debugger's tables slow that down.
	cmd := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-w", "-o", binary)
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		cmd.Args = append(cmd.Args, "-race")
	}
	cmd.Args = append(cmd.Args, "./cmd/dredge")
	cmd.Dir = fixture.Root
	if output, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("go build: %w\n%s", err, output)
	}
	return binary, nil
})

// touchSources lists the repository's folders. Go caches a test's result by the
// files that the test itself looks at, and would miss a change to the binary.
func touchSources() error {
	return filepath.WalkDir(fixture.Root, func(path string, d fs.DirEntry, err error) error {
		if err == nil && d.IsDir() && path != fixture.Root && strings.HasPrefix(d.Name(), ".") {
			return fs.SkipDir
		}
		return err
	})
}

// Command prepares to run dredge, with none of the user's settings or state.
func Command(t testing.TB, args ...string) *exec.Cmd {
	t.Helper()
	if binaryDir == "" {
		t.Fatal("TestMain must call cli.Main")
	}
	binary, err := build()
	if err != nil {
		t.Fatal(err)
	}
	cmd := exec.Command(binary, args...)
	cmd.Dir = t.TempDir()
	cmd.Env = []string{"HOME=" + cmd.Dir, "TMPDIR=" + cmd.Dir, "TZ=UTC", "AWS_EC2_METADATA_DISABLED=true"}
	return cmd
}

// Result is how a command ended.
type Result struct {
	Code           int
	Stdout, Stderr string
	State          *os.ProcessState
}

// Output is everything that the command printed.
func (r Result) Output() string { return r.Stdout + r.Stderr }

// Run runs dredge, and fails the test unless it exits with the wanted code.
func Run(t testing.TB, wantCode int, args ...string) Result {
	t.Helper()
	r := Try(t, args...)
	if r.Code != wantCode {
		t.Fatalf("dredge %s: exit code %d, want %d\n%s", strings.Join(args, " "), r.Code, wantCode, r.Output())
	}
	return r
}

// Completed runs dredge run, which must succeed, and gives the services that completed.
func Completed(t testing.TB, args ...string) (services []string) {
	t.Helper()
	var result struct{ Completed []struct{ Service string } }
	if err := json.Unmarshal([]byte(Run(t, 0, append([]string{"run", "--json"}, args...)...).Stdout), &result); err != nil {
		t.Fatal(err)
	}
	for _, w := range result.Completed {
		services = append(services, w.Service)
	}
	return services
}

// Try runs dredge, whatever its exit code.
func Try(t testing.TB, args ...string) Result {
	t.Helper()
	cmd := Command(t, args...)
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState == nil {
		t.Fatal(err)
	}
	return Result{cmd.ProcessState.ExitCode(), stdout.String(), stderr.String(), cmd.ProcessState}
}

// CompactArgs are the arguments that compact a table however few commits it has.
// A version 6 table is merged by the rules of the given release.
func CompactArgs(table, release string, version int, more ...string) []string {
	args := []string{"run", "--offline", "--base-path", table, "--hoodie-conf", "hoodie.compact.inline.max.delta.commits=1"}
	if version == 6 {
		args = append(args, "--hoodie-conf", "dredge.writer.release="+release)
	}
	return append(args, more...)
}
