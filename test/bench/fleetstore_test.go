//go:build bench

package bench

import (
	"bytes"
	"cmp"
	"fmt"
	"html"
	"io"
	"io/fs"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// slowStore is as much of S3 as dredge uses, in memory, with a delay on each request.
// The real servers that run here would take both cores, and be what is measured.
type slowStore struct {
	URL      string
	requests atomic.Int64
	// onPut hears of each object that a client writes.
	onPut atomic.Pointer[func(key string)]

	mu      sync.Mutex
	folders map[string]map[string]*object // a nil object is a folder
	kinds   map[string]int
}

type object struct {
	data    []byte
	written time.Time
}

func (o *object) tag() string { return fmt.Sprintf(`"%x"`, o.written.UnixNano()) }

func startSlowStore(t *testing.T) *slowStore {
	s := &slowStore{folders: map[string]map[string]*object{}, kinds: map[string]int{}}
	s.onPut.Store(new(func(string) {}))
	server := httptest.NewServer(s)
	t.Cleanup(server.Close)
	s.URL = server.URL
	return s
}

func readTree(t *testing.T, dir string) map[string][]byte {
	files := map[string][]byte{}
	must(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, d fs.DirEntry, err error) error {
		if err == nil && !d.IsDir() && !strings.HasSuffix(name, ".crc") {
			files[name], err = os.ReadFile(path.Join(dir, name))
		}
		return err
	}))
	return files
}

// add writes some files at one stroke.
func (s *slowStore) add(table string, files map[string][]byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for name, data := range files {
		s.put(table+"/"+name, &object{data, time.Now()})
	}
}

func (s *slowStore) put(key string, o *object) {
	dir, name := path.Split(key)
	if s.folders[dir] == nil {
		if s.folders[dir] = map[string]*object{}; dir != "" {
			s.put(strings.TrimSuffix(dir, "/"), nil)
		}
	}
	s.folders[dir][name] = o
}

func (s *slowStore) get(key string) *object {
	dir, name := path.Split(key)
	return s.folders[dir][name]
}

// takeKinds gives the requests of each kind since it was last asked.
func (s *slowStore) takeKinds() (kinds map[string]int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	kinds, s.kinds = s.kinds, map[string]int{}
	return kinds
}

func (s *slowStore) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.requests.Add(1)
	body, _ := io.ReadAll(r.Body) // a client that is cut off reads no reply
	time.Sleep(*storageDelay)
	if *traceStorage {
		fmt.Println(time.Now().Format("05.000"), r.Method, r.URL.Path, r.URL.Query().Get("prefix"), r.Header.Get("Range"))
	}
	_, key, _ := strings.Cut(r.URL.Path[1:], "/")
	if o := s.serve(w, r, key, body); o != nil {
		w.Header().Set("ETag", o.tag())
		w.Header().Set("Content-Type", "application/octet-stream")
		http.ServeContent(w, r, "", o.written, bytes.NewReader(o.data))
	}
}

// serve gives the object to send, if there is one.
func (s *slowStore) serve(w http.ResponseWriter, r *http.Request, key string, body []byte) *object {
	s.mu.Lock()
	defer s.mu.Unlock()
	fail := func(status int, code string) {
		w.WriteHeader(status)
		fmt.Fprintf(w, "<Error><Code>%s</Code></Error>", code)
	}
	query, found, kind := r.URL.Query(), s.get(key), r.Method
	switch source := r.Header.Get("X-Amz-Copy-Source"); {
	case query.Has("list-type"):
		kind = "LIST"
		s.list(w, query.Get("prefix"))
	case r.Header.Get("If-None-Match") == "*" && found != nil:
		fail(http.StatusPreconditionFailed, "PreconditionFailed")
	case query.Has("uploads"), query.Has("uploadId"): // only dredge's probe is so large, and it must fail
		w.Header().Set("ETag", `"part"`)
		fmt.Fprint(w, "<InitiateMultipartUploadResult><UploadId>1</UploadId></InitiateMultipartUploadResult>")
	case r.Method == http.MethodPut:
		if source != "" {
			source, _ = url.PathUnescape(source)
			_, source, _ = strings.Cut(source, "/")
			body = s.get(source).data
			fmt.Fprint(w, "<CopyObjectResult></CopyObjectResult>")
		}
		s.put(key, &object{body, time.Now()})
		(*s.onPut.Load())(key)
	case r.Method == http.MethodDelete:
		if dir, name := path.Split(key); found != nil {
			delete(s.folders[dir], name)
		}
		w.WriteHeader(http.StatusNoContent)
	case found == nil:
		fail(http.StatusNotFound, "NoSuchKey")
	default:
		s.kinds[kind]++
		return found
	}
	s.kinds[kind]++
	return nil
}

func (s *slowStore) list(w io.Writer, prefix string) {
	var b bytes.Buffer
	b.WriteString("<ListBucketResult><IsTruncated>false</IsTruncated>")
	for _, name := range slices.SortedFunc(maps.Keys(s.folders[prefix]), cmp.Compare) {
		if o, key := s.folders[prefix][name], html.EscapeString(prefix+name); o != nil {
			fmt.Fprintf(&b, "<Contents><Key>%s</Key><Size>%d</Size><LastModified>%s</LastModified></Contents>", key, len(o.data), o.written.UTC().Format("2006-01-02T15:04:05.000Z"))
		} else if len(s.folders[prefix+name+"/"]) > 0 {
			fmt.Fprintf(&b, "<CommonPrefixes><Prefix>%s/</Prefix></CommonPrefixes>", key)
		}
	}
	fmt.Fprint(w, &b, "</ListBucketResult>")
}
