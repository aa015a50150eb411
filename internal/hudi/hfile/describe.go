package hfile

import "maps"

// Trailer gives the trailer's fields by name, for people to read.
func (r *Reader) Trailer() map[string]any {
	t := &r.trailer
	return map[string]any{
		"info_offset": t.infoOffset, "root_index_offset": t.rootOffset, "root_index_entries": t.rootCount,
		"index_levels": t.indexLevels, "meta_blocks": t.metaCount, "uncompressed_bytes": t.uncompressedSize,
		"first_data_block": t.firstDataBlock, "last_data_block": t.lastDataBlock,
		"codec": map[int64]string{codecGzip: "gzip", codecNone: "none"}[t.codec],
	}
}

// Info gives the file info. The caller must not change its values.
func (r *Reader) Info() map[string][]byte { return maps.Clone(r.info) }
