package storage

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"

	"github.com/dredge/dredge/internal/fault"
)

// verdict is what a probe found out about a bucket.
type verdict struct {
	turn chan struct{}          // held while probing
	flaw atomic.Pointer[string] // nil until known, and "" for a sound bucket
}

// CheckConditional refuses a store that does not honour put-if-absent, in one
// request and in an upload of several parts. The first call for a bucket writes
// and deletes a file under OwnDir. Later calls are free, as all are on a local disk.
//
// Plain gofakes3 is such a store: tests start theirs with s3test.Start.
func (s *Store) CheckConditional(ctx context.Context) error {
	if s.remote == nil {
		return nil
	}
	v := &s.remote.conditional
	if v.flaw.Load() == nil {
		select {
		case v.turn <- struct{}{}:
			defer func() { <-v.turn }()
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	if v.flaw.Load() == nil {
		flaw, err := s.probe(ctx)
		if err != nil {
			return fmt.Errorf("check for put-if-absent: %w", err)
		}
		v.flaw.Store(&flaw)
	}
	if flaw := *v.flaw.Load(); flaw != "" {
		return fault.Refusef("the store of %s %s, so two processes could overwrite each other's files; "+
			"use a store or a release of it that has conditional writes, then restart dredge", s.location, flaw)
	}
	return nil
}

func (s *Store) probe(ctx context.Context) (flaw string, err error) {
	name := tempDir + "/probe-" + rand.Text()
	defer func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), abortTime)
		defer cancel()
		err = errors.Join(err, s.Delete(ctx, name))
	}()
	if err := s.Put(ctx, name, nil); err != nil {
		return "", err
	}
	for _, try := range []struct {
		what string
		size int
	}{{"a single put", 1}, {"a multipart upload", PartSize + 1}} {
		switch err := s.Create(ctx, name, make([]byte, try.size)); {
		case err == nil:
			return "ignores put-if-absent (If-None-Match) on " + try.what, nil
		case s.remote.Status(err) == http.StatusNotImplemented:
			return "does not implement put-if-absent (If-None-Match) on " + try.what, nil
		case !s.lostRace(err):
			if exists, ok := errors.AsType[existsError](err); ok {
				err = s.wrap(opWrite, name, exists.cause) // that it exists is no news
			}
			return "", err
		}
	}
	return "", nil
}
