package merge

import (
	"context"
	"errors"
	"slices"

	"github.com/dredge/dredge/internal/base/parallel"
	"github.com/dredge/dredge/internal/base/spill"
	"github.com/dredge/dredge/internal/hudi/basefile"
	"github.com/dredge/dredge/internal/hudi/column"
	"github.com/dredge/dredge/internal/storage"
)

// chunksAhead is how many chunks, for each thread, may wait for an earlier one.
const chunksAhead = 4

// applier writes the new file. One goroutine makes scripts, several run them on
// a column each, and one writes the chunks in order.
type applier struct {
	*attempt
	out  Output
	keys *basefile.Keys // nil in a table with no meta fields
	cdc  *cdcLog        // nil if no CDC file is wanted
	// keysFree is closed when the last script's keys are noted. The filter's bytes
	// depend on their order.
	keysFree chan struct{}
}

// pendingChunk is ready when done is closed.
type pendingChunk struct {
	done  chan struct{}
	chunk *basefile.Chunk
	// last is set for the last column of a script.
	last *script
}

func (a *applier) apply(ctx context.Context, outcomes *spill.Cursor, w *basefile.Writer) error {
	g, ctx := parallel.NewGroup(ctx)
	queue := make(chan *pendingChunk, chunksAhead*a.share.Threads)
	g.Go(func() error {
		defer close(queue)
		threads := make(chan struct{}, a.share.Threads)
		for scripts := a.newScripter(outcomes); !scripts.done(); {
			s, err := scripts.next(ctx)
			if err != nil {
				return err
			}
			if outcomes.Done {
				outcomes.Close()
				a.records.free()
			}
			if err := a.logChanges(ctx, threads, s); err != nil {
				return err
			}
			if s.rows == 0 {
				s.shelf.Close()
			} else if err := a.start(ctx, g, threads, queue, s); err != nil {
				return err
			}
		}
		return nil
	})
	g.Go(func() error {
		for p := range queue {
			if err := await(ctx, p.done); err != nil {
				return err
			}
			if err := w.WriteChunk(p.chunk); err != nil {
				return err
			}
			if p.last != nil {
				p.last.shelf.Close()
			}
		}
		return nil
	})
	return g.Wait()
}

// logChanges adds a script to the CDC file. That reads columns, and so takes the memory of a thread.
func (a *applier) logChanges(ctx context.Context, threads chan struct{}, s *script) error {
	if a.cdc == nil {
		return nil
	}
	if err := send(ctx, threads, struct{}{}); err != nil {
		return err
	}
	defer func() { <-threads }()
	return storage.ParseError(a.Name, a.cdc.add(ctx, s))
}

// start starts each of a script's columns, as threads come free.
func (a *applier) start(ctx context.Context, g *parallel.Group, threads chan struct{}, queue chan<- *pendingChunk, s *script) error {
	tolerances := slices.Repeat([]float64{basefile.EvenTolerance}, len(a.layout.Leaves))
	if s.group >= 0 && 2*s.baseRows >= s.rows {
		tolerances = a.base.Tolerances(s.group, a.layout)
	}
	for field, f := range a.probe.fields {
		for leaf := f.First; leaf < f.End; leaf++ {
			p := &pendingChunk{done: make(chan struct{})}
			if leaf == len(a.layout.Leaves)-1 {
				p.last = s
			}
			if leaf == keyColumn {
				if a.keysFree != nil && await(ctx, a.keysFree) != nil {
					return ctx.Err()
				}
				a.keysFree = p.done
			}
			if send(ctx, queue, p) != nil || send(ctx, threads, struct{}{}) != nil {
				return ctx.Err()
			}
			g.Go(func() (err error) {
				defer func() { <-threads }()
				how := basefile.Compression{Codec: a.out.Codec, Tolerance: tolerances[leaf]}
				if p.chunk, err = a.encode(ctx, how, s, field, leaf); err == nil {
					close(p.done)
				}
				return err
			})
		}
	}
	return nil
}

func await(ctx context.Context, done <-chan struct{}) error {
	select {
	case <-done:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func send[T any](ctx context.Context, to chan<- T, v T) error {
	select {
	case to <- v:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// rowsPerDrop is the number of base rows to a dropped one below which few pages are left whole, so that their dictionary is not worth keeping.
const rowsPerDrop = 10_000

// encode tries first with the base column's dictionary. It never does for the keys, which must be noted only once.
func (a *applier) encode(ctx context.Context, how basefile.Compression, s *script, field, leaf int) (*basefile.Chunk, error) {
	for keep := leaf != keyColumn && s.dropped*rowsPerDrop <= s.baseRows; ; keep = false {
		chunk, err := basefile.Encode(a.layout.Leaves[leaf], how, a.space, func(out *basefile.Encoder) error {
			if keep {
				out.KeepDictionary()
			}
			return storage.ParseError(a.Name, a.fill(ctx, out, s, field, leaf))
		})
		if !keep || !errors.Is(err, basefile.ErrDictionary) {
			return chunk, err
		}
	}
}

func (a *applier) fill(ctx context.Context, out *basefile.Encoder, s *script, field, leaf int) error {
	e := editor{out: out, held: column.Span{Vector: &column.Vector{}}, logged: column.Span{Vector: column.NewVector(a.layout.Leaves[leaf])}}
	switch {
	case a.keys == nil:
	case leaf == fileNameColumn:
		out.AddRepeated([]byte(a.out.Name), s.rows) // the one column that compaction changes in every row
		return nil
	case leaf == keyColumn && !a.keys.Complete():
		e.keys = a.keys
	}
	if s.group >= 0 {
		e.base = a.base.Column(s.group, a.layout, leaf)
		defer e.base.Close()
		e.base.Use(a.keyPages)
		if e.keys == nil && (leaf != a.probe.keys[0] || !a.everyKey) { // With everyKey, the index of the keys is in doubt.
			e.base.UseIndex(a.pageIndex.Pages(s.group, a.layout, leaf))
		}
	}
	return e.run(ctx, s, leaf, field, len(newFieldSet(len(a.probe.fields))))
}
