package timeline

import (
	"context"
	"sync"
)

// memoBytes bounds a memo. Beyond it, files are read each time.
const memoBytes = 1 << 20

// memo holds the files of completed instants, which never change. One that is undone
// and completed again has another modification time.
type memo struct {
	mu    sync.Mutex
	files map[memoKey][]byte
	bytes int
}

type memoKey struct {
	location string
	Instant
}

type memoOfContext struct{}

// Remember makes timelines read each completed instant only once under the context
// that it gives, however often they are loaded.
func Remember(ctx context.Context) context.Context {
	return context.WithValue(ctx, memoOfContext{}, &memo{files: map[memoKey][]byte{}})
}

// Read gives the content of the file for i's state, which the caller must not change.
func (t *Timeline) Read(ctx context.Context, i Instant) ([]byte, error) {
	m, _ := ctx.Value(memoOfContext{}).(*memo)
	if m == nil || i.Pending() || i.ModTime.IsZero() {
		return t.store.Read(ctx, i.FileName())
	}
	key := memoKey{t.store.Location(), i}
	m.mu.Lock()
	data := m.files[key]
	m.mu.Unlock()
	if data != nil {
		return data, nil
	}
	data, err := t.store.Read(ctx, i.FileName())
	m.mu.Lock()
	defer m.mu.Unlock()
	// An empty file may be one that a writer has only begun.
	if err == nil && len(data) > 0 && m.bytes+len(data) <= memoBytes {
		m.files[key], m.bytes = data, m.bytes+len(data)
	}
	return data, err
}
