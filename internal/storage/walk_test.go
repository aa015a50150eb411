package storage_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/dredge/dredge/internal/storage"
)

func TestALoopOfLinksEndsAWalkEarly(t *testing.T) {
	dir, seen := t.TempDir(), 0
	for _, name := range []string{"a", "b"} {
		must(t, os.Symlink(".", filepath.Join(dir, name)))
	}
	store, err := storage.Open(t.Context(), dir)
	must(t, err)
	err = store.Walk(t.Context(), "", func(*storage.Folder) {
		if seen++; seen > 5000 {
			t.Fatal("the walk goes on")
		}
	})
	if err == nil || !strings.Contains(err.Error(), "nested more than 32 deep") {
		t.Errorf("got %v", err)
	}
}
