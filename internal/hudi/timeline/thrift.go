package timeline

import (
	"bufio"
	"errors"
	"fmt"
	"io"

	"github.com/parquet-go/parquet-go/encoding/thrift"
)

// Limits far above what the footer of a history file needs.
const (
	maxThriftList  = 1 << 15
	maxThriftDepth = 16
)

// thriftStream is a Thrift reader that believes no length beyond its section.
type thriftStream struct {
	thriftReader
	section *io.SectionReader
	buffer  *bufio.Reader
	// open holds, for each level, how many structs have yet to end.
	open []int32
}

// thriftReader lets the interface be embedded, though it has a method Reader.
type thriftReader = thrift.Reader

func newThriftStream(src io.ReaderAt, offset, length int64) *thriftStream {
	s := &thriftStream{section: io.NewSectionReader(src, offset, length)}
	s.buffer = bufio.NewReaderSize(s.section, int(min(length, historyBuffer)))
	s.thriftReader = new(thrift.CompactProtocol).NewReader(s.buffer)
	return s
}

func (s *thriftStream) decode(v any) error {
	s.open = append(s.open[:0], 1)
	return thrift.NewDecoder(s).Decode(v)
}

func (s *thriftStream) left() int64 {
	at, _ := s.section.Seek(0, io.SeekCurrent) // cannot fail
	return s.section.Size() - at + int64(s.buffer.Buffered())
}

func (s *thriftStream) enter(structs int32) error {
	if s.open = append(s.open, structs); len(s.open) > maxThriftDepth {
		return errors.New("it is nested too deeply")
	}
	return nil
}

func (s *thriftStream) ReadField() (thrift.Field, error) {
	f, err := s.thriftReader.ReadField()
	switch last := len(s.open) - 1; {
	case err != nil:
	case f.Type == thrift.STRUCT:
		err = s.enter(1)
	case f.Type == thrift.SET, f.Type == thrift.MAP:
		err = errors.New("it has a set or a map, which Parquet does not use")
	case f.Type == thrift.STOP && last >= 0:
		if s.open[last]--; s.open[last] == 0 {
			s.open = s.open[:last]
		}
	}
	return f, err
}

func (s *thriftStream) ReadList() (thrift.List, error) {
	l, err := s.thriftReader.ReadList()
	switch {
	case err != nil:
	case int64(l.Size) > min(s.left(), maxThriftList):
		err = fmt.Errorf("it claims a list of %d items, where %d bytes are left", l.Size, s.left())
	case l.Type == thrift.LIST, l.Type == thrift.SET, l.Type == thrift.MAP:
		err = errors.New("it has a list of lists, which Parquet does not use")
	case l.Type == thrift.STRUCT && l.Size > 0:
		err = s.enter(l.Size)
	}
	return l, err
}

func (s *thriftStream) ReadBytes() ([]byte, error) {
	n, err := s.ReadLength()
	if err != nil {
		return nil, err
	}
	if int64(n) > s.left() {
		return nil, fmt.Errorf("it claims a string of %d bytes, where %d are left", n, s.left())
	}
	b := make([]byte, n)
	_, err = io.ReadFull(s.buffer, b)
	return b, err
}

func (s *thriftStream) ReadString() (string, error) {
	b, err := s.ReadBytes()
	return string(b), err
}
