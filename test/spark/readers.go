package spark

import (
	_ "embed"
	"encoding/json"
	"os/exec"
	"strings"
	"testing"
)

//go:embed readers.py
var readers string

// CheckOtherReaders wants DuckDB and Arrow to read from files the rows that DuckDB
// reads from those that Spark wrote.
func CheckOtherReaders(t testing.TB, files, sparks []string) {
	t.Helper()
	got, want := digests(t, "duckdb,arrow", files), digests(t, "duckdb", sparks)[0]
	if got[0] != want || got[1] != want || strings.HasPrefix(want, "0 rows") {
		t.Fatalf("DuckDB reads %s, and Arrow %s; want %s", got[0], got[1], want)
	}
}

func digests(t testing.TB, names string, files []string) (all []string) {
	t.Helper()
	cmd := exec.Command(Tool(t, "venv/bin/python")[0], append([]string{"-c", readers, names}, files...)...)
	var problems strings.Builder
	cmd.Stderr = &problems
	output, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s", names, err, &problems)
	}
	must(t, json.Unmarshal(output, &all))
	return all
}
