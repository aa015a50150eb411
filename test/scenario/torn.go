package scenario

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/dredge/dredge/test/layout"
	"github.com/dredge/dredge/test/spark"
)

// Spark cannot be made to fail at a chosen byte, so these cases add what a failed
// task leaves to a table of one file group and two logs.
func afterFailure(feature string, leave func(t testing.TB, table string, first, second layout.File)) Case {
	return Case{Feature: feature, Table: Table{Columns: Flat}, write: func(t testing.TB, s *spark.Session, tb Table, path string) {
		tb.WriteAll(t, s, path, append(slices.Clone(oldRows), newRows))
		removeChecksums(t, path)
		logs := layout.LogFiles(t, path)
		leave(t, path, logs[0], logs[1])
	}}
}

// twoAttempts adds the half-written log of another attempt beside each log: one
// sorts before the whole log, and one after it.
func twoAttempts() Case {
	return afterFailure("two-attempts", func(t testing.TB, _ string, first, second layout.File) {
		for token, log := range map[string]layout.File{"0-0-0": first, "9-9-9": second} {
			name := log.Path[:strings.LastIndex(log.Path, "_")+1] + token
			must(t, os.WriteFile(name, read(t, log.Path)[:log.Size/2], 0o644))
		}
	})
}

// tornBlock makes of the two logs what storage that can append would hold after
// a writer died between them.
func tornBlock() Case {
	return afterFailure("torn-block", func(t testing.TB, table string, first, second layout.File) {
		commits := layout.Instants(t, table, "deltacommit")
		last := commits[len(commits)-1]
		good := read(t, second.Path)
		torn := bytes.ReplaceAll(good[:len(good)/2], []byte(last), []byte(last[:len(last)-1]+"x"))
		joined := slices.Concat(read(t, first.Path), torn, good)
		must(t, os.WriteFile(first.Path, joined, 0o644))
		must(t, os.Remove(second.Path))

		name := filepath.Join(table, ".hoodie", last+".deltacommit")
		var commit map[string]any
		must(t, json.Unmarshal(bytes.ReplaceAll(read(t, name), []byte(second.Name()), []byte(first.Name())), &commit))
		stat := commit["partitionToWriteStats"].(map[string]any)[""].([]any)[0].(map[string]any)
		stat["logOffset"], stat["fileSizeInBytes"] = len(joined)-len(good), len(joined)
		text, err := json.Marshal(commit)
		must(t, err)
		must(t, os.WriteFile(name, text, 0o644))
	})
}

// removeChecksums removes the side files of Hadoop's local file system.
func removeChecksums(t testing.TB, table string) {
	eachFile(t, table, func(path string) {
		if strings.HasSuffix(path, ".crc") {
			must(t, os.Remove(path))
		}
	})
}

func eachFile(t testing.TB, dir string, visit func(path string)) {
	must(t, filepath.WalkDir(dir, func(path string, d os.DirEntry, err error) error {
		if err == nil && !d.IsDir() {
			visit(path)
		}
		return err
	}))
}

func read(t testing.TB, path string) []byte {
	data, err := os.ReadFile(path)
	must(t, err)
	return data
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
