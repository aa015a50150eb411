package table

import (
	"context"
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/dredge/dredge/internal/storage"
)

// Partitions finds the table's partitions by listing, in sorted order. An
// unpartitioned table has the one partition "".
func (t *Table) Partitions(ctx context.Context) ([]string, error) {
	var found []string
	err := t.Store.Walk(ctx, "", func(f *storage.Folder) {
		if slices.ContainsFunc(f.Entries, marksPartition) {
			found, f.Entries = append(found, f.Path), nil
		}
		f.Entries = slices.DeleteFunc(f.Entries, func(e storage.Entry) bool { return e.Name == metaDir })
	})
	if err != nil {
		return nil, err
	}
	slices.Sort(found)
	return found, nil
}

const partitionMarker = ".hoodie_partition_metadata"

func marksPartition(e storage.Entry) bool { return strings.HasPrefix(e.Name, partitionMarker) }

// PartitionStart gives the instant that made a partition's folder, or "" if that
// is not recorded as text.
func (t *Table) PartitionStart(ctx context.Context, partition string) (string, error) {
	text, err := t.Store.Read(ctx, path.Join(partition, partitionMarker))
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	_, rest, _ := strings.Cut(string(text), "commitTime=")
	instant, _, _ := strings.Cut(rest, "\n")
	return strings.TrimSpace(instant), err
}
