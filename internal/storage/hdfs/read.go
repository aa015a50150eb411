package hdfs

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"sort"
	"strconv"

	"github.com/colinmarc/hdfs/v2"
	"gocloud.dev/blob/driver"

	"github.com/dredge/dredge/internal/storage"
)

// openFile is a file whose blocks have been looked up.
type openFile struct {
	*hdfs.FileReader
	status *hdfs.FileStatus
	// size counts what a writer has flushed, and the name node does not know of yet.
	size int64
}

var errReplaced = errors.New("the file is being replaced again and again")

func (s *session) open(name string) (f openFile, err error) {
	for range storage.Attempts {
		if f, err = s.openOnce(name); !errors.Is(err, errReplaced) {
			break
		}
	}
	return f, err
}

// openOnce looks at the file again after the library has asked for its size and then for its blocks, both by name.
// Otherwise a lease that is renewed in between would be read with the size of the one before.
func (s *session) openOnce(name string) (openFile, error) {
	r, openErr := s.Open(name)
	if errors.Is(openErr, fs.ErrNotExist) {
		return openFile{}, errMissing
	}
	if openErr == nil {
		// An empty read looks up the blocks, and asks a data node for the size of one that is open.
		if _, openErr = r.Read(nil); openErr == io.EOF { //nolint:errorlint // a wrapped one is a dropped connection
			openErr = nil
		}
	}
	now, err := s.stat(name)
	switch {
	case err != nil:
		return openFile{}, err
	case now == nil || isDir(now):
		return openFile{}, errMissing
	case r != nil && r.Stat().Sys().(*hdfs.FileStatus).GetFileId() != now.GetFileId():
		return openFile{}, errReplaced
	}
	// No data node has the first block until the writer reaches one. Its first flush gives the name node a size.
	if exception(openErr) == "ReplicaNotFoundException" && now.GetLength() == 0 {
		openErr = nil
	}
	if err := cmp.Or(checkReadable(now), openErr); err != nil {
		return openFile{}, err
	}
	// The library shows the size that it found only by how far it lets one seek, which makes no request.
	known := r.Stat().Size()
	flushed := sort.Search(int(now.GetBlocksize()), func(n int) bool {
		_, err := r.Seek(known+int64(n)+1, io.SeekStart)
		return err != nil
	})
	size := known + int64(flushed)
	// A dropped connection can look like the end of an empty file, and an append may have been closed meanwhile.
	if size < int64(now.GetLength()) {
		return openFile{}, errReplaced
	}
	return openFile{r, now, size}, nil
}

func (s *session) trueSize(name string) (int64, error) {
	f, err := s.open(name)
	return f.size, err // it has no connection to close
}

type reader struct {
	cluster *cluster
	session *session
	file    openFile
	left    int64
	failed  bool
	attrs   driver.ReaderAttributes
}

// read takes a negative length for all the rest.
func (c *cluster) read(ctx context.Context, name string, offset, length int64) (*reader, error) {
	r := &reader{cluster: c}
	var err error
	r.session, err = c.hold(ctx, false, func(s *session) (err error) {
		if r.file, err = s.open(name); err != nil {
			return err
		}
		if offset > r.file.size {
			return errShort
		}
		_, err = r.file.Seek(offset, io.SeekStart)
		return err
	})
	if err != nil {
		return nil, err
	}
	r.attrs = driver.ReaderAttributes{Size: r.file.size, ModTime: modTime(r.file.status)}
	if r.left = r.file.size - offset; length >= 0 {
		r.left = min(r.left, length)
	}
	return r, nil
}

func (r *reader) Read(p []byte) (int, error) {
	if r.left == 0 {
		return 0, io.EOF
	}
	breaks := r.session.breaks.Load()
	n, err := r.file.Read(p[:min(int64(len(p)), r.left)])
	// The library passes on the start of a broken packet without checking its checksums. The store resumes, at another replica.
	if n > 0 && r.session.breaks.Load() != breaks {
		n, err = 0, errors.New("the connection to a data node broke")
	}
	r.left -= int64(n)
	r.failed = r.failed || err != nil
	return n, plain(err)
}

func (r *reader) Close() error {
	err := r.file.Close()
	if r.failed || r.session.dataSockets.Load() > 0 {
		r.session.close() // The library leaves the socket of a failed replica open, even if the next one serves the read.
	} else {
		r.cluster.release(r.session)
	}
	return plain(err)
}

func (r *reader) Attributes() *driver.ReaderAttributes { return &r.attrs }

// As gives the file's id as its version. An append keeps that, and leaves the earlier bytes as they were.
func (r *reader) As(i any) bool {
	return storage.Show(i, strconv.FormatUint(r.file.status.GetFileId(), 10))
}
