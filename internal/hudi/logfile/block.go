// Package logfile reads and writes Hudi's log files, and decides which of
// their blocks count.
package logfile

import (
	"encoding/binary"
	"fmt"
	"io"
	"maps"
	"slices"
	"unique"
)

// Type is a block's type.
type Type int32

// The block types. Corrupt is never written: it stands for a damaged range.
const (
	Command Type = iota
	Delete
	Corrupt
	AvroData
	HFileData
	ParquetData
	CDC
)

// Key is the key of a block's header entry.
type Key int32

// The header keys that dredge uses. Releases that write table version 6 crash
// on keys they do not know, so write none above CompactedTimes.
const (
	InstantTime     Key = 0
	TargetTime      Key = 1 // the instant that a rollback block cancels
	Schema          Key = 2
	CommandType     Key = 3
	CompactedTimes  Key = 4 // the instants that a log-compacted block replaces
	RecordPositions Key = 5
	Partial         Key = 7 // the schema has only the updated columns
	PositionsBase   Key = 8 // the instant of the base file that the block's positions refer to
)

const (
	magic         = "#HUDI#"
	formatVersion = 1
	// contentVersion is the first field of Avro data and delete blocks.
	contentVersion  = 3
	rollbackCommand = "0"
)

// Block is a block's header and its place in a log file.
type Block struct {
	Type   Type
	Header map[Key]string
	// File names the log file.
	File string
	// Start and End bound the whole block.
	Start, End int64

	content *io.SectionReader
	// schema keeps one copy of the text for all the blocks that repeat it.
	schema unique.Handle[string]
}

// Instant is the instant that wrote the block.
func (b *Block) Instant() string { return b.Header[InstantTime] }

// Content gives ranged access to the block's content.
func (b *Block) Content() *io.SectionReader {
	return io.NewSectionReader(b.content, 0, b.content.Size())
}

// ReadContent gives the block's whole content.
func (b *Block) ReadContent() ([]byte, error) {
	return readAt(b.content, 0, b.content.Size())
}

func (b *Block) String() string { return fmt.Sprintf("log file %s, block at byte %d", b.File, b.Start) }

// AppendBlock appends an encoded block to dst.
func AppendBlock(dst []byte, typ Type, header map[Key]string, content []byte) []byte {
	be := binary.BigEndian
	start := len(dst)
	dst = be.AppendUint64(append(dst, magic...), 0)
	body := len(dst)
	dst = be.AppendUint32(be.AppendUint32(dst, formatVersion), uint32(typ))
	dst = be.AppendUint32(dst, uint32(len(header)))
	for _, key := range slices.Sorted(maps.Keys(header)) {
		dst = appendSized(be.AppendUint32(dst, uint32(key)), []byte(header[key]))
	}
	dst = append(be.AppendUint64(dst, uint64(len(content))), content...)
	dst = be.AppendUint32(dst, 0) // the footer has no entries
	dst = be.AppendUint64(dst, uint64(len(dst)-start))
	be.PutUint64(dst[start+len(magic):], uint64(len(dst)-body))
	return dst
}

// AppendRollback appends the block by which instant cancels target's blocks.
func AppendRollback(dst []byte, instant, target string) []byte {
	return AppendBlock(dst, Command, map[Key]string{InstantTime: instant, TargetTime: target, CommandType: rollbackCommand}, nil)
}

func appendSized(dst, value []byte) []byte {
	return append(binary.BigEndian.AppendUint32(dst, uint32(len(value))), value...)
}

func readAt(r io.ReaderAt, offset, length int64) ([]byte, error) {
	buf := make([]byte, length)
	if n, err := r.ReadAt(buf, offset); n < len(buf) {
		return nil, err
	}
	return buf, nil
}
