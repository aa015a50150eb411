package mdt

import (
	"context"
	"path"
	"slices"

	"github.com/dredge/dredge/internal/hudi/table"
)

// dataFile is a base or log file of the data table.
type dataFile struct {
	partition, name string
	size            int64
}

func (f dataFile) path() string { return path.Join(f.partition, f.name) }

func filesOf(s table.Slice) []dataFile {
	var files []dataFile
	if s.Base != nil {
		files = append(files, dataFile{s.Partition, s.Base.Name(), s.Base.Size})
	}
	for _, f := range s.Logs {
		files = append(files, dataFile{s.Partition, f.Name(), f.Size})
	}
	return files
}

func byPartition(all []dataFile) map[string][]dataFile {
	files := map[string][]dataFile{}
	for _, f := range all {
		files[f.partition] = append(files[f.partition], f)
	}
	return files
}

// Files gives the size of every data file that the MDT lists, by partition and
// name. It gives nil for a table whose MDT has no listing.
func Files(ctx context.Context, t *table.Table) (map[string]map[string]int64, error) {
	if !slices.Contains(t.Props.List(readyKey), filesPartition) {
		return nil, nil
	}
	m, err := open(ctx, t)
	if err != nil {
		return nil, err
	}
	files, _, err := m.listed(ctx)
	return files, err
}

// listed gives Files, and the list of partitions.
func (m *metadata) listed(ctx context.Context) (files map[string]map[string]int64, partitions map[string]bool, err error) {
	files, partitions = map[string]map[string]int64{}, map[string]bool{}
	err = m.each(ctx, filesPartition, func(r *Record) {
		switch {
		case r.Files == nil:
		case r.Key == allPartitionsKey:
			for id := range *r.Files {
				partitions[partitionOf(id)] = true
			}
		default:
			sizes := make(map[string]int64, len(*r.Files))
			for name, f := range *r.Files {
				sizes[name] = f.Size
			}
			files[partitionOf(r.Key)] = sizes
		}
	})
	return files, partitions, err
}

// Partitions gives the partitions that the MDT lists, in sorted order, without
// reading their files. It gives none for a table whose MDT has no listing.
func Partitions(ctx context.Context, t *table.Table) ([]string, error) {
	m, err := open(ctx, t)
	if err != nil || m == nil || !slices.Contains(t.Props.List(readyKey), filesPartition) {
		return nil, err
	}
	found, err := m.lookup(ctx, filesPartition, []string{allPartitionsKey})
	list := found[allPartitionsKey]
	if err != nil || list == nil || list.Files == nil {
		return nil, err
	}
	var partitions []string
	for id := range *list.Files {
		partitions = append(partitions, partitionOf(id))
	}
	slices.Sort(partitions)
	return partitions, nil
}
