package compactor

import (
	"strings"
	"testing"

	"github.com/dredge/dredge/config"
	"github.com/dredge/dredge/events"
	"github.com/dredge/dredge/internal/storage"
)

// What tasks write is tested through handlers.

func TestATaskFailsWhereTheTableIsNotMounted(t *testing.T) {
	store, err := storage.Open(t.Context(), t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	for _, metadata := range []bool{false, true} {
		done := Run(t.Context(), store, config.Table{}, events.Task{Metadata: metadata, Instant: "100", Output: "file"})
		if !strings.Contains(done.Error, "not a Hudi table") {
			t.Errorf("with metadata %v, got %+v", metadata, done)
		}
	}
}
