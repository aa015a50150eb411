package compaction

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/dredge/dredge/internal/base/fault"
	"github.com/dredge/dredge/internal/base/memory"
	"github.com/dredge/dredge/internal/base/parallel"
	"github.com/dredge/dredge/internal/hudi/basefile"
	"github.com/dredge/dredge/internal/hudi/table"
	"github.com/dredge/dredge/internal/hudi/timeline"
	"github.com/dredge/dredge/internal/rows/merge"
	"github.com/dredge/dredge/internal/services"
	"github.com/dredge/dredge/internal/storage"
)

// receiptKey is the footer entry in which an output records how it was made.
const receiptKey = "dredge.compaction"

type receipt struct {
	Digest string `json:"digest"`
	merge.Counts
	CDC cdcReceipt `json:"cdc,omitzero"`
}

// Attempt is one run of a plan. A rollback of the plan ends it.
type Attempt struct {
	Instant string
	// Rollback is the plan's latest rollback, or "".
	Rollback string
	// Staged says that there is no plan yet, so the outputs go to the stage.
	Staged bool
}

// ErrRollbackPending means that someone is rolling a plan back.
var ErrRollbackPending = errors.New("a rollback of the plan is pending")

// CurrentAttempt gives the attempt that the timeline allows at a plan.
func CurrentAttempt(ctx context.Context, tl *timeline.Timeline, instant string) (Attempt, error) {
	a := Attempt{Instant: instant}
	rollbacks, err := tl.RollbacksOf(ctx, instant)
	for _, r := range rollbacks {
		if r.Pending() {
			return a, services.WaitFor(timeline.Obstacle{Service: r.Action}, "compaction %s: %w (%s)", instant, ErrRollbackPending, r.Time)
		}
		a.Rollback = r.Time
	}
	return a, err
}

// tokenPrefix marks the write tokens of dredge's attempts at a group.
func (a Attempt) tokenPrefix(id timeline.GroupID) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%s %q %q", a.Instant, id.Partition, id.FileID))
	return fmt.Sprintf("%d-%d-", binary.BigEndian.Uint16(sum[:]), binary.BigEndian.Uint16(sum[2:]))
}

// Output names a group's new base file. Every task of the attempt derives the
// same name, so that put-if-absent lets only one of them publish.
func (a Attempt) Output(id timeline.GroupID) string {
	token := a.tokenPrefix(id) + fmt.Sprint(crc32.ChecksumIEEE([]byte(a.Rollback))>>1)
	return table.BaseFile{FileID: id.FileID, Token: token, Instant: a.Instant, Extension: ".parquet"}.Name()
}

// Owns reports whether dredge, in this attempt or another, named a file.
func (a Attempt) Owns(partition, name string) bool {
	fileID, token, _, ok := table.ParseOutput(name)
	return ok && strings.HasPrefix(token, a.tokenPrefix(timeline.GroupID{Partition: partition, FileID: fileID}))
}

// Execute merges one file group of a plan, unless its output exists already.
func (c *Compactor) Execute(ctx context.Context, a Attempt, op timeline.Operation) error {
	store, name := c.table.Store, a.Output(op.Group())
	listing, err := store.List(ctx, op.Partition)
	if err != nil || slices.ContainsFunc(listing, func(e storage.Entry) bool { return e.Name == name }) {
		return err
	}
	slice, found, err := c.plannedSlice(ctx, a.Instant, op, listing)
	if err != nil || !found {
		return err
	}
	in, err := c.open(ctx, slice)
	if err != nil {
		return err
	}
	if err := c.mark(ctx, a.Instant, slice, name, in.cdc != ""); err != nil {
		return err
	}
	return c.write(ctx, in, a.Instant, op.Partition, name)
}

// mark announces a slice's new base file, and its CDC file if it has one, so that a rollback finds them.
func (c *Compactor) mark(ctx context.Context, instant string, slice table.Slice, name string, withCDC bool) error {
	marker := table.MarkerMerge
	if slice.Base == nil {
		marker = table.MarkerCreate
	}
	if err := c.table.Mark(ctx, instant, path.Join(slice.Partition, name), marker); err != nil || !withCDC {
		return err
	}
	return c.markCDC(ctx, instant, path.Join(slice.Partition, table.CDCFileOf(name)))
}

// write merges a slice into the base file of that name in dir. A CDC file goes
// beside it, and first: the base file says that the task is done.
func (c *Compactor) write(ctx context.Context, in *input, instant, dir, name string) error {
	r := receipt{Digest: c.digest(in), CDC: cdcReceipt{Mode: in.cdc}}
	share := memory.MergeShare()
	if c.table.Store.Remote() {
		share = share.ForObjectStore()
	}
	if share.Requests > 1 && in.Base != nil { // Only a wider share has room for the part that the store's check uploads.
		defer c.table.Store.ExpectFile(ctx, in.Base.File().Size())()
	}
	out := merge.Output{
		Name: name, Codec: in.codec,
		Create: func() (merge.File, error) {
			return c.table.Store.NewLargeFile(ctx, path.Join(dir, name), share.Requests)
		},
		NewFilter: c.NewFilter,
		Footer: func(counts merge.Counts) map[string]string {
			r.Counts = counts
			text, _ := json.Marshal(r) // plain numbers and strings
			return map[string]string{receiptKey: string(text)}
		},
	}
	if in.cdc != "" {
		out.CDC = &merge.CDC{Mode: in.cdc, Instant: instant, Doc: cdcDoc(r.Digest, in.cdc)}
		out.CDC.Publish = func(content io.WriterTo, size int64) error {
			r.CDC.Size = size
			// If another run of the task was first, hasCDC will tell whether its file is the same.
			return storage.IgnoreExist(c.table.Store.CreateFrom(ctx, path.Join(dir, table.CDCFileOf(name)), func(w io.Writer) error {
				_, err := content.WriteTo(w)
				return err
			}))
		}
	}
	return storage.IgnoreExist(in.Merge(ctx, out, share)) // Another run of the task may be first.
}

// Result is a finished output that agrees with its input.
type Result struct {
	Input
	// Name and Size are the base file's.
	Name string
	Size int64
	merge.Counts
	// CDC is nil if the task wrote no CDC file.
	CDC *File
}

// File is one of a task's outputs. Its name has no folder.
type File struct {
	Name string
	Size int64
}

// Files lists all that the task wrote, in the order in which to publish it.
func (r *Result) Files() []File {
	if r.CDC == nil {
		return []File{{r.Name, r.Size}}
	}
	return []File{*r.CDC, {r.Name, r.Size}}
}

// Results checks the outputs of inputs. It gives the inputs whose output is
// absent or was made from other data as redo, and deletes those outputs. Fresh listings of the outputs' folders save a
// request for each, and may be nil.
func (c *Compactor) Results(
	ctx context.Context, a Attempt, inputs []Input, listings table.Listings,
) (results []Result, redo []Input, err error) {
	found, err := parallel.Map(ctx, basefile.FootersAtOnce, inputs, func(ctx context.Context, in Input) (*Result, error) {
		return c.result(ctx, in, a.Dir(in.Partition), a.Output(in.GroupID), listings)
	})
	for n, r := range found {
		if r == nil {
			redo = append(redo, inputs[n])
		} else {
			results = append(results, *r)
		}
	}
	return results, redo, err
}

// result checks what write has left in dir. It gives nil if the task must run again.
func (c *Compactor) result(ctx context.Context, in Input, dir, name string, listings table.Listings) (*Result, error) {
	store, file, cdcFile := c.table.Store, path.Join(dir, name), path.Join(dir, table.CDCFileOf(name))
	mode, err := c.cdcMode(in.Slice)
	if err != nil {
		return nil, err
	}
	entry, err := c.stat(ctx, dir, name, listings)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	var r receipt
	output, err := basefile.Open(store.FileVersion(ctx, file, entry.Size, entry.Version), entry.Size)
	if err == nil {
		text, _ := output.Lookup(receiptKey)
		err = json.Unmarshal([]byte(text), &r)
	}
	if err := storage.ParseError(file, err); err != nil && !fault.Permanent(err) {
		return nil, err
	}
	current := err == nil && r.Digest == in.digest && r.CDC.Mode == mode
	if current && mode != "" {
		if current, err = c.hasCDC(ctx, cdcFile, r); err != nil {
			return nil, err
		}
	}
	if !current {
		// The base file goes last, so that this is done again after a crash.
		if mode != "" || r.CDC.Mode != "" {
			if err := store.Delete(ctx, cdcFile); err != nil {
				return nil, err
			}
		}
		return nil, store.Delete(ctx, file)
	}
	if r.RowsIn != in.baseRows || r.RowsOut != output.Rows() || r.RowsIn+r.Inserts-r.Deletes != r.RowsOut {
		return nil, fault.Bug.Errorf("%s has %d rows, which does not follow from %d rows, %d inserts and %d deletes",
			file, output.Rows(), in.baseRows, r.Inserts, r.Deletes)
	}
	result := &Result{Input: in, Name: name, Size: entry.Size, Counts: r.Counts}
	if mode != "" {
		result.CDC = &File{path.Base(cdcFile), r.CDC.Size}
	}
	return result, nil
}

func (c *Compactor) stat(ctx context.Context, dir, name string, listings table.Listings) (storage.Entry, error) {
	listing, listed := listings[dir]
	if !listed {
		return c.table.Store.Stat(ctx, path.Join(dir, name))
	}
	if n := slices.IndexFunc(listing, func(e storage.Entry) bool { return e.Name == name }); n >= 0 {
		return listing[n], nil
	}
	return storage.Entry{}, fs.ErrNotExist
}
