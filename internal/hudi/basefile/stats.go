package basefile

// ChunkStats is what the footer says of one column of one row group.
type ChunkStats struct {
	// Min and Max are spelled as in a vector, and nil if the footer has none.
	Min, Max []byte
	// Values includes the nulls.
	Values, Nulls          int64
	Size, UncompressedSize int64
}

// ChunkStats describes a leaf of the file's own schema.
func (r *Reader) ChunkStats(group, leaf int) ChunkStats {
	c := &r.meta.RowGroups[group].Columns[leaf].MetaData
	return ChunkStats{
		Min: c.Statistics.MinValue, Max: c.Statistics.MaxValue, Values: c.NumValues, Nulls: c.Statistics.NullCount,
		Size: c.TotalCompressedSize, UncompressedSize: c.TotalUncompressedSize,
	}
}
