package table

import (
	"context"
	"errors"
	"io/fs"
	"path"
	"strings"

	"github.com/dredge/dredge/internal/storage"
)

// MarkerType tells a rollback how to undo a file.
type MarkerType string

// The types that dredge writes.
const (
	MarkerCreate MarkerType = "CREATE" // a file that replaces none
	MarkerMerge  MarkerType = "MERGE"  // a base file that follows another
)

func markerDir(instant string) string { return path.Join(metaDir, ".temp", instant) }

// Mark announces a file before it is written, so that Hudi's rollback finds it.
func (t *Table) Mark(ctx context.Context, instant, file string, typ MarkerType) error {
	err := t.Store.Create(ctx, path.Join(markerDir(instant), file+".marker."+string(typ)), nil)
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	return err
}

// Markers gives the files announced for an instant, by path within the table.
// It reads direct markers and those of Hudi's timeline server.
func (t *Table) Markers(ctx context.Context, instant string) (map[string]MarkerType, error) {
	markers := map[string]MarkerType{}
	add := func(name string) {
		if n := strings.LastIndex(name, ".marker."); n > 0 {
			markers[name[:n]] = MarkerType(name[n+len(".marker."):])
		}
	}
	root := t.Store.Sub(markerDir(instant))
	var files []string
	err := root.Walk(ctx, "", func(f *storage.Folder) {
		for _, e := range f.Entries {
			if !e.IsDir {
				files = append(files, path.Join(f.Path, e.Name))
			}
		}
	})
	if err != nil {
		return nil, err
	}
	for _, name := range files {
		switch {
		case strings.HasSuffix(name, ".crc"):
		case strings.HasPrefix(name, "MARKERS") && !strings.Contains(name, "/"):
			data, err := root.Read(ctx, name)
			if err != nil {
				return nil, err
			}
			for line := range strings.Lines(string(data)) {
				add(strings.TrimRight(line, "\r\n"))
			}
		default:
			add(name)
		}
	}
	return markers, nil
}

// DeleteMarkers removes an instant's markers.
func (t *Table) DeleteMarkers(ctx context.Context, instant string) error {
	return t.Store.DeleteDir(ctx, markerDir(instant))
}
