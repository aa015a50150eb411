package hdfs

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"time"

	"github.com/colinmarc/hdfs/v2"
	"gocloud.dev/blob"

	"github.com/dredge/dredge/internal/base/parallel"
	"github.com/dredge/dredge/internal/storage"
)

// cleanUpTime bounds the removal of a draft. One that stays is swept later.
const cleanUpTime = 3 * time.Second

// writer fills a draft in the table's storage.TempDir, and renames it into place. A file that is created under its own name
// would show while it is empty or half written, and stay so after a crash.
//
// A file that fits the buffer is sent again after a fault. A larger one outlasts a failover, but fails, as does its task, if
// a data node is lost or a call is cut off.
type writer struct {
	fileSystem
	ctx     context.Context
	name    string
	options blob.WriterOptions
	head    []byte
	err     error

	// session is set while the draft is open.
	session *session
	draft   *hdfs.FileWriter
	// drafts has the name of each attempt's draft.
	drafts []string
	id     uint64
	size   int64
}

func (w *writer) Write(p []byte) (int, error) {
	if w.err == nil && w.session == nil {
		if len(w.head)+len(p) <= w.options.BufferSize {
			w.head = append(w.head, p...)
			return len(p), nil
		}
		w.session, w.err = w.hold(w.ctx, true, w.begin)
		w.head = nil
	}
	if w.err != nil {
		return 0, w.err
	}
	n, err := w.draft.Write(p)
	w.size, w.err = w.size+int64(n), plain(err)
	return n, w.err
}

// Close publishes the file, unless its context has ended.
func (w *writer) Close() error {
	defer w.removeDrafts()
	switch {
	case w.session != nil:
		if w.err == nil {
			w.err = plain(w.complete(w.session))
		}
		w.session.close()
	case w.err == nil:
		w.err = w.do(w.ctx, func(s *session) error {
			if err := w.begin(s); err != nil {
				return err
			}
			return w.complete(s)
		})
	}
	if w.err != nil {
		if w.draft != nil {
			_ = w.draft.Abandon() // ends the library's goroutines; its call may well fail
		}
		return w.err
	}
	w.publishing.Store(w.id, w.options.Metadata)
	err := w.do(w.ctx, w.publish)
	if err == nil || errors.Is(err, errExists) {
		w.publishing.Delete(w.id)
	} else {
		// Even after an answer, a try may have taken effect. The store looks at the file next, in one request.
		publishing, id := &w.publishing, w.id
		time.AfterFunc(cleanUpTime+2*storage.RequestTime, func() { publishing.Delete(id) })
	}
	if err == nil {
		w.drafts = w.drafts[:len(w.drafts)-1]
	}
	return err
}

func (w *writer) lastDraft() string { return w.drafts[len(w.drafts)-1] }

// begin starts a new draft with the bytes that are buffered.
func (w *writer) begin(s *session) error {
	if w.draft != nil {
		_ = w.draft.Abandon() // as in Close
		w.draft = nil
	}
	defaults, err := s.ServerDefaults()
	if err != nil {
		return err
	}
	want, err := s.accessOfFiles(pathOf(w.table))
	if err != nil {
		return err
	}
	dir := path.Join(pathOf(w.table), storage.TempDir)
	w.drafts = append(w.drafts, path.Join(dir, rand.Text()))
	create := func() (err error) {
		w.draft, err = s.CreateFile(w.lastDraft(), defaults.Replication, defaults.BlockSize, want.mode)
		return err
	}
	if err = create(); errors.Is(err, fs.ErrNotExist) {
		if err = w.makeDir(s, dir); err == nil {
			err = create()
		}
	}
	if err != nil {
		return err
	}
	created, err := w.statDraft(s)
	if err != nil {
		return err
	}
	if err := errors.Join(checkReadable(created), w.grant(s, w.lastDraft(), created, want)); err != nil {
		return err
	}
	w.id, w.size = created.GetFileId(), int64(len(w.head))
	if len(w.head) > 0 { // even an empty write would make a block
		_, err = w.draft.Write(w.head)
	}
	return err
}

func (w *writer) statDraft(s *session) (*hdfs.FileStatus, error) {
	file, err := s.stat(w.lastDraft())
	if err == nil && file == nil {
		err = fmt.Errorf("the draft %s is gone", w.lastDraft())
	}
	return file, err
}

// complete closes the draft, once the data nodes have reported its blocks to the name node.
func (w *writer) complete(s *session) error {
	if err := w.ctx.Err(); err != nil {
		return err
	}
	err := w.draft.Close()
	for wait := 2 * time.Millisecond; hdfs.IsErrReplicating(err) && wait < storage.LongestPause; wait *= 2 {
		if err = parallel.Sleep(w.ctx, wait); err == nil {
			err = w.draft.Close()
		}
	}
	if err != nil {
		return err
	}
	w.draft = nil
	file, err := w.statDraft(s)
	if err == nil && int64(file.GetLength()) != w.size {
		err = fmt.Errorf("HDFS has %d of the %d bytes that were written", file.GetLength(), w.size)
	}
	return err
}

// publish can be repeated after a lost reply: the draft is then gone, and the file has its id.
func (w *writer) publish(s *session) error {
	overwrite := !w.options.IfNotExist
	err := s.rename(w.lastDraft(), w.name, overwrite)
	if exception(err) == "FileNotFoundException" {
		file, statErr := s.stat(w.name)
		if statErr != nil || file.GetFileId() == w.id {
			return statErr
		}
		if err = w.makeDir(s, path.Dir(w.name)); err == nil {
			err = s.rename(w.lastDraft(), w.name, overwrite)
		}
	}
	if exception(err) == "FileAlreadyExistsException" {
		return errExists
	}
	return err
}

// removeDrafts also keeps a rename that is still on its way from taking effect.
func (w *writer) removeDrafts() {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(w.ctx), cleanUpTime)
	defer cancel()
	for _, draft := range w.drafts {
		_ = w.do(ctx, func(s *session) error { return s.remove(draft) })
	}
}
