package storage

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dredge/dredge/internal/base/fault"
)

// probeState holds what the last probe found out about a bucket.
type probeState struct {
	turn chan struct{} // held while probing
	last atomic.Pointer[finding]
}

// finding is the result of one probe. Its flaw is "" for a sound bucket.
type finding struct {
	flaw string
	at   time.Time
}

// trustFlaws is how long a bucket stays refused before it is probed again, since its server may be upgraded.
var trustFlaws = time.Minute

// known reports whether the last finding still holds.
func (v *probeState) known() bool {
	f := v.last.Load()
	return f != nil && (f.flaw == "" || time.Since(f.at) < trustFlaws)
}

// OwnCondition is a Cloud whose put-if-absent is not HTTP's If-None-Match.
type OwnCondition interface {
	// ConditionHeader names it in a refusal.
	ConditionHeader() string
	// CheckCondition refuses a bucket that is already known to ignore it. It makes no request.
	CheckCondition() error
}

// CheckConditional refuses a store that does not honour put-if-absent. The first call
// for a bucket writes and deletes a file under OwnDir. Once it has passed, calls are free, as all are
// on a file system. Uploads in parts get a check of their own, when the first is needed.
func (s *Store) CheckConditional(ctx context.Context) error {
	if !s.onObjectStore() {
		return nil
	}
	if own, ok := s.remote.Cloud.(OwnCondition); ok {
		if err := own.CheckCondition(); err != nil {
			return err
		}
	}
	return s.check(ctx, &s.remote.single, "a single put", 1)
}

// ExpectFile starts the check that a file of about that size will need, so that the upload need not wait for it. If the check
// fails, the upload reports that. The caller waits for its end.
func (s *Store) ExpectFile(ctx context.Context, size int64) (wait func()) {
	var running sync.WaitGroup
	if size >= PartSize {
		running.Go(func() { _ = s.checkMultipart(ctx) })
	}
	return running.Wait
}

func (s *Store) checkMultipart(ctx context.Context) error {
	if !s.onObjectStore() {
		return nil
	}
	return s.check(ctx, &s.remote.multipart, "a multipart upload", PartSize+1)
}

func (s *Store) check(ctx context.Context, v *probeState, what string, size int) error {
	stale := !v.known()
	if stale {
		select {
		case v.turn <- struct{}{}:
			defer func() { <-v.turn }()
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	if stale && !v.known() {
		flaw, err := s.root.probe(ctx, what, size)
		if err != nil {
			return fmt.Errorf("check for put-if-absent: %w", err)
		}
		v.last.Store(&finding{flaw, time.Now()})
	}
	if flaw := v.last.Load().flaw; flaw != "" {
		return fault.WithRemedy(fault.Refusef("the store of %s %s, so two processes could overwrite each other's files", s.location, flaw),
			"Use a store, or a release of it, that has conditional writes")
	}
	return nil
}

func (s *Store) probe(ctx context.Context, what string, size int) (flaw string, err error) {
	name := TempDir + "/probe-" + rand.Text()
	defer func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), AbortTime)
		defer cancel()
		err = errors.Join(err, s.Delete(ctx, name))
	}()
	if err := s.Put(ctx, name, nil); err != nil {
		return "", err
	}
	w, err := s.newWriter(ctx, name, true, size, 1)
	if err != nil {
		return "", err
	}
	w.checked = true
	header := "If-None-Match"
	if own, ok := s.remote.Cloud.(OwnCondition); ok {
		header = own.ConditionHeader()
	}
	switch err := w.finishWith(make([]byte, size)); {
	case err == nil:
		return "ignores put-if-absent (" + header + ") on " + what, nil
	case s.remote.Status(err) == http.StatusNotImplemented:
		return "does not implement put-if-absent (" + header + ") on " + what, nil
	case !s.lostRace(err):
		if exists, ok := errors.AsType[existsError](err); ok {
			err = s.wrap(opWrite, name, exists.cause) // that it exists is no news
		}
		return "", err
	}
	return "", nil
}
