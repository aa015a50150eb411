package storage_test

import (
	"errors"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/dredge/dredge/internal/base/fault"
	"github.com/dredge/dredge/internal/storage"
	"github.com/dredge/dredge/test/s3test"
)

// interceptedS3 opens a table on a server whose requests go to intercept first,
// which reports whether it has answered.
func interceptedS3(t *testing.T, intercept func(http.ResponseWriter, *http.Request) bool) *storage.Store {
	fake := s3test.Handler(t, "lake")
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !intercept(w, r) {
			fake.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(server.Close)
	s3test.Use(t, server.URL)
	return open(t, "s3://lake/trips")
}

func TestStoreWithoutPutIfAbsentIsNamed(t *testing.T) {
	ignoreOn := func(method string) func(http.ResponseWriter, *http.Request) bool {
		return func(_ http.ResponseWriter, r *http.Request) bool {
			if r.Method == method {
				r.Header.Del("If-None-Match")
			}
			return false
		}
	}
	for want, intercept := range map[string]func(http.ResponseWriter, *http.Request) bool{
		"ignores put-if-absent (If-None-Match) on a single put":       ignoreOn(http.MethodPut),
		"ignores put-if-absent (If-None-Match) on a multipart upload": ignoreOn(http.MethodPost),
		"does not implement put-if-absent": func(w http.ResponseWriter, r *http.Request) bool {
			if r.Header.Get("If-None-Match") == "" {
				return false
			}
			w.WriteHeader(http.StatusNotImplemented)
			return true
		},
	} {
		s := interceptedS3(t, intercept)
		for _, s := range []*storage.Store{s, open(t, "s3://lake/fares")} {
			if err := checkBoth(t, s); !errors.Is(err, fault.ErrRefused) || !strings.Contains(err.Error(), s.Location()+" "+want) {
				t.Errorf("got %v, want a refusal that says %q", err, want)
			}
			if left := names(t, s, ""); left != nil {
				t.Errorf("the probe left %q", left)
			}
		}
	}
}

func TestAMendedStoreNeedsNoRestart(t *testing.T) {
	var mended atomic.Bool
	s := interceptedS3(t, func(_ http.ResponseWriter, r *http.Request) bool {
		if !mended.Load() {
			r.Header.Del("If-None-Match")
		}
		return false
	})
	for range 2 { // the second time, the flaw is remembered
		if err := s.CheckConditional(t.Context()); !errors.Is(err, fault.ErrRefused) {
			t.Errorf("got %v", err)
		}
		mended.Store(true)
	}
	defer func(d time.Duration) { *storage.TrustFlaws = d }(*storage.TrustFlaws)
	*storage.TrustFlaws = 0
	must(t, s.CheckConditional(t.Context()))
}

// checkBoth does as a compaction does: it checks the store, and then writes a large file.
func checkBoth(t *testing.T, s *storage.Store) error {
	if err := s.CheckConditional(t.Context()); err != nil {
		return err
	}
	return s.Create(t.Context(), "large", make([]byte, storage.PartSize))
}

func TestAnExpectedFileIsNotHeldUpByTheProbe(t *testing.T) {
	var uploads atomic.Int64
	s := interceptedS3(t, func(_ http.ResponseWriter, r *http.Request) bool {
		if r.URL.Query().Has("uploads") && strings.Contains(r.URL.Path, "probe-") {
			uploads.Add(1)
		}
		return false
	})
	if s.ExpectFile(t.Context(), storage.PartSize-1)(); uploads.Load() != 0 {
		t.Error("a file of one part was probed for")
	}
	s.ExpectFile(t.Context(), storage.PartSize)()
	before := uploads.Load()
	must(t, checkBoth(t, s))
	if before != 1 || uploads.Load() != 1 {
		t.Errorf("%d probes came before the file, and %d in all", before, uploads.Load())
	}
}

func TestOnlyAFinishedProbeIsRemembered(t *testing.T) {
	var denying atomic.Bool
	denying.Store(true)
	s := interceptedS3(t, func(w http.ResponseWriter, r *http.Request) bool {
		denied := denying.Load() && r.URL.Query().Has("uploads")
		if denied {
			w.WriteHeader(http.StatusForbidden)
		}
		return denied
	})
	if err := checkBoth(t, s); err == nil || fault.Permanent(err) || !strings.Contains(err.Error(), "403") {
		t.Errorf("got %v, want a passing fault that names the denial", err)
	}
	denying.Store(false)
	must(t, checkBoth(t, s))
	before := storage.Requests()
	must(t, open(t, "s3://lake/fares").CheckConditional(t.Context()))
	must(t, open(t, t.TempDir()).CheckConditional(t.Context()))
	if after := storage.Requests(); !maps.Equal(before, after) {
		t.Errorf("requests went from %v to %v", before, after)
	}
}
