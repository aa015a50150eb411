package stores

import (
	"errors"
	"io"
	"io/fs"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/dredge/dredge/internal/base/fault"
	"github.com/dredge/dredge/internal/storage"
)

func TestWrongSettingsForOSSAreNamed(t *testing.T) {
	for words, c := range map[string]struct{ location, variable, value string }{
		"OSS_REGION":        {"oss://lake/t", "OSS_REGION", "oss-cn-hangzhou"},
		"OSS_ACCESS_KEY_ID": {"oss://lake/t", "OSS_ACCESS_KEY_SECRET", ""},
		"OSS_ENDPOINT":      {"oss://lake.oss.localhost/t", "OSS_SESSION_TOKEN", ""},
		"OSS-HDFS":          {"oss://lake.cn-hangzhou.oss-dls.localhost/t", "OSS_SESSION_TOKEN", ""},
	} {
		serve(t, fakeOSS)
		t.Setenv(c.variable, c.value)
		if _, err := storage.Open(t.Context(), c.location); !fault.Permanent(err) || !strings.Contains(err.Error(), words) {
			t.Errorf("%v: got %v, want %q", c, err, words)
		}
	}
}

func TestOnOSSOnlyAMissingKeyIsAMissingFile(t *testing.T) {
	check := func(table *storage.Store, words string) {
		t.Helper()
		_, statErr := table.Stat(t.Context(), "f")
		_, readErr := table.Read(t.Context(), "f")
		_, listErr := table.List(t.Context(), "")
		for _, err := range []error{statErr, readErr, listErr, table.Delete(t.Context(), "f"), table.Create(t.Context(), "f", nil)} {
			if err == nil || errors.Is(err, fs.ErrNotExist) || fault.Permanent(err) || !strings.Contains(err.Error(), words) {
				t.Errorf("got %v, want a passing fault with %q", err, words)
			}
		}
	}
	s := serve(t, fakeOSS)
	check(open(t, "oss://pond/t"), "NoSuchBucket")
	t.Setenv("OSS_ACCESS_KEY_ID", "wrong")
	check(s.table(t), "Correct or renew OSS_ACCESS_KEY_ID")
	s.meddle(t, func(w http.ResponseWriter, r *http.Request, _ http.Handler) {
		ossError(w, r, http.StatusForbidden, "SecurityTokenExpired")
	})
	check(s.table(t), "SecurityTokenExpired")
}

// Under versioning, OSS ignores x-oss-forbid-overwrite.
func TestAVersionedBucketOfOSSIsRefused(t *testing.T) {
	for name, version := range map[string]string{"suspended": "null", "turned on after the probe": "CAEQ"} {
		t.Run(name, func(t *testing.T) {
			s := serve(t, fakeOSS)
			table := s.table(t)
			if version != "null" {
				must(t, table.CheckConditional(t.Context()))
			}
			s.meddle(t, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
				r.Header.Del("X-Oss-Forbid-Overwrite")
				reply := record(r, server)
				reply.Header().Set("X-Oss-Version-Id", version)
				cutShort(w, reply, reply.Body.Len())
			})
			must(t, table.Put(t.Context(), "lease", nil))
			refusals := []error{table.CheckConditional(t.Context())}
			if version != "null" {
				refusals = append(refusals, table.Create(t.Context(), "lease", nil), table.Copy(t.Context(), "copy", "lease"))
			}
			for _, err := range refusals {
				if !errors.Is(err, fault.ErrRefused) || !strings.Contains(err.Error(), "versioning") {
					t.Errorf("got %v", err)
				}
			}
		})
	}
}

func TestACopyOnOSSKnowsItsOwnFirstTry(t *testing.T) {
	s := serve(t, fakeOSS)
	table := s.table(t)
	must(t, table.Put(t.Context(), "f", noise(3)))
	var lost atomic.Bool
	s.meddle(t, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		reply := record(r, server)
		if r.Method == http.MethodPut && !lost.Swap(true) {
			panic(http.ErrAbortHandler)
		}
		cutShort(w, reply, reply.Body.Len())
	})
	must(t, table.Copy(t.Context(), "copy", "f"))
	wantContent(t, table, "copy", noise(3))
	if err := table.Copy(t.Context(), "copy", "f"); !errors.Is(err, fs.ErrExist) || !lost.Load() {
		t.Errorf("a second copy: %v; the first reply was lost: %t", err, lost.Load())
	}
}

func TestANewObjectOnOSSIsEncryptedAsTheTable(t *testing.T) {
	s := serve(t, fakeOSS)
	must(t, s.table(t).Put(t.Context(), storage.PropertiesFiles[0], nil))
	encryption := map[string]string{
		"X-Oss-Server-Side-Encryption": "KMS", "X-Oss-Server-Side-Encryption-Key-Id": "key", "X-Oss-Server-Side-Data-Encryption": "SM4",
	}
	var made atomic.Int32
	s.meddle(t, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		makes := r.Method == http.MethodPut && !r.URL.Query().Has("uploadId") || r.URL.Query().Has("uploads")
		for name, value := range encryption {
			if w.Header().Set(name, value); makes && r.Header.Get(name) != value {
				t.Errorf("%s %s lacks %s", r.Method, r.URL, name)
			}
		}
		if makes && strings.HasSuffix(r.URL.Path, ".parquet") {
			made.Add(1)
		}
		server.ServeHTTP(w, r)
	})
	table := s.table(t)
	must(t, table.Create(t.Context(), "small.parquet", nil))
	must(t, table.Create(t.Context(), "large.parquet", noise(storage.PartSize+1)))
	if must(t, table.Copy(t.Context(), "copy.parquet", "small.parquet")); made.Load() != 3 {
		t.Errorf("saw %d of the three files made", made.Load())
	}
}

func TestASweepOnOSSAbortsAnUploadThatHasLost(t *testing.T) {
	s := serve(t, fakeOSS)
	table := s.table(t)
	w, err := table.NewFile(t.Context(), "f")
	must(t, err)
	defer w.Abort()
	_, err = w.Write(noise(storage.PartSize + 1))
	must(t, errors.Join(err, table.Create(t.Context(), "f", nil)))
	var aborted atomic.Int32
	s.meddle(t, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if r.Method == http.MethodDelete && r.URL.Query().Has("uploadId") {
			aborted.Add(1)
		}
		server.ServeHTTP(w, r)
	})
	must(t, table.SweepLeftovers(t.Context()))
	if left := names(t, table, storage.TempDir); aborted.Load() != 1 || left != nil {
		t.Errorf("%d uploads were aborted, and %q are left", aborted.Load(), left)
	}
	if err := w.Finish(); !errors.Is(err, fs.ErrExist) {
		t.Errorf("its writer got %v", err)
	}
}

// OSS's CRC comes in the reply, when the object exists. A second try then loses to the first, and knows that for its own.
func TestAnObjectThatIsDamagedOnItsWayToOSSIsNotPublished(t *testing.T) {
	s := serve(t, fakeOSS)
	table := s.table(t)
	var damaged atomic.Bool
	s.meddle(t, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if r.Method == http.MethodPut && !damaged.Swap(true) {
			r.Body = io.NopCloser(strings.NewReader("rowz"))
		}
		server.ServeHTTP(w, r)
	})
	if err := table.Create(t.Context(), "f", []byte("rows")); err != nil {
		must(t, table.Create(t.Context(), "f", []byte("rows")))
	}
	wantContent(t, table, "f", []byte("rows"))
}

// A proxy may send a reply in chunks.
func TestAnObjectOfOSSWithNoLengthIsNotTakenForEmpty(t *testing.T) {
	s := serve(t, fakeOSS)
	table := s.table(t)
	must(t, table.Put(t.Context(), "f", noise(3)))
	s.meddle(t, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		reply := record(r, server)
		reply.Header().Del("Content-Length")
		cutShort(w, reply, reply.Body.Len())
		w.(http.Flusher).Flush()
	})
	if got, err := table.Read(t.Context(), "f"); err == nil && len(got) != 3 {
		t.Errorf("read %d of the 3 bytes, with no error", len(got))
	}
}
