package logfile

import (
	"encoding/binary"
	"fmt"
)

// AvroRecords splits the content of an Avro data block into its records, each
// a bare datum in the header's schema.
func AvroRecords(content []byte) (records [][]byte, err error) {
	err = inMemory(content).EachRecord(func(record []byte) error {
		records = append(records, record)
		return nil
	})
	return records, err
}

// EachRecord visits the records of an Avro data block. Each lasts for its visit.
func (c *Content) EachRecord(visit func(record []byte) error) error {
	head, err := c.take(8)
	if err != nil {
		return err
	}
	// Versions 1 to 3 of this block share a layout.
	if version := binary.BigEndian.Uint32(head); version < 1 || version > contentVersion {
		return fmt.Errorf("version %d of the Avro data block is not supported", version)
	}
	count := int64(binary.BigEndian.Uint32(head[4:]))
	if count > c.left/4 {
		return fmt.Errorf("%w: %d bytes cannot hold %d records", errShort, c.left, count)
	}
	for n := range count {
		record, err := c.take(4)
		if err == nil {
			record, err = c.take(int64(binary.BigEndian.Uint32(record)))
		}
		if err != nil {
			return fmt.Errorf("record %d: %w", n, err)
		}
		if err := visit(record); err != nil {
			return err
		}
	}
	if c.left > 0 {
		return fmt.Errorf("%d bytes follow the block's last record", c.left)
	}
	return nil
}

// EncodeAvro is the reverse of AvroRecords.
func EncodeAvro(records [][]byte) []byte {
	content := binary.BigEndian.AppendUint32(nil, contentVersion)
	content = binary.BigEndian.AppendUint32(content, uint32(len(records)))
	for _, record := range records {
		content = appendSized(content, record)
	}
	return content
}
