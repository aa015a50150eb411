package table

import (
	"context"
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/dredge/dredge/internal/fault"
	"github.com/dredge/dredge/internal/parallel"
	"github.com/dredge/dredge/internal/storage"
)

// maxPartitionDepth ends a walk that symbolic links would make endless.
const maxPartitionDepth = 32

// Partitions finds the table's partitions by listing, in sorted order. An
// unpartitioned table has the one partition "".
func (t *Table) Partitions(ctx context.Context) ([]string, error) {
	var found []string
	for dirs, depth := []string{""}, 0; len(dirs) > 0; depth++ {
		if depth > maxPartitionDepth {
			return nil, fault.Refusef("folder %s is nested more than %d deep", dirs[0], maxPartitionDepth)
		}
		// Only a folder's subfolders are kept, since a table can have millions of files.
		looks, err := parallel.Map(ctx, storage.AtOnce, dirs, t.lookIn)
		if err != nil {
			return nil, err
		}
		var next []string
		for n, look := range looks {
			if next = append(next, look.folders...); look.partition {
				found = append(found, dirs[n])
			}
		}
		dirs = next
	}
	slices.Sort(found)
	return found, nil
}

// look says that a folder is a partition, or else gives the folders in it.
type look struct {
	partition bool
	folders   []string
}

func (t *Table) lookIn(ctx context.Context, dir string) (l look, _ error) {
	entries, err := t.Store.List(ctx, dir)
	if slices.ContainsFunc(entries, marksPartition) {
		return look{partition: true}, nil
	}
	for _, e := range entries {
		if e.IsDir && e.Name != metaDir {
			l.folders = append(l.folders, path.Join(dir, e.Name))
		}
	}
	return l, err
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
