package basefile

import (
	"bytes"

	"github.com/parquet-go/parquet-go/format"

	"github.com/dredge/dredge/internal/base/spill"
)

// Memo keeps pages inflated. A merge reads the record keys twice, and a table with
// one key field holds the very same pages again in that field, if it may be null.
//
// One goroutine fills it, and after that any may use it.
type Memo struct {
	shelf *spill.Shelf
	pages map[memoKey]memoPage
}

type memoKey struct{ checksum, compressedSize, size int32 }

type memoPage struct{ compressed, body spill.Piece }

// NewMemo keeps the pages on a shelf.
func NewMemo(shelf *spill.Shelf) *Memo { return &Memo{shelf: shelf, pages: map[memoKey]memoPage{}} }

// Fill makes c keep its pages in m. Only gzip and zstd are slow enough for that to pay.
func (c *Column) Fill(m *Memo) { c.pages.memo, c.pages.fills = m, true }

// Use makes c look for its pages in m.
func (c *Column) Use(m *Memo) { c.pages.memo = m }

// inflate sets p.body from a version 1 page.
func (p *pageReader) inflate() (err error) {
	m, key := p.memo, memoKey{p.header.CRC, p.header.CompressedPageSize, p.header.UncompressedPageSize}
	if p.chunk.Codec != format.Gzip && p.chunk.Codec != format.Zstd {
		m = nil
	}
	if m != nil {
		if body, err := m.find(key, p.compressed, &p.buffer); err != nil || body != nil {
			p.body = body
			return err
		}
	}
	if p.buffer, err = decompress(p.chunk.Codec, p.buffer, p.compressed, int(key.size)); err != nil {
		return err
	}
	p.body = p.buffer
	if m == nil || !p.fills {
		return nil
	}
	var page memoPage
	page.compressed, err = m.shelf.PutBriefly(p.compressed)
	if err == nil {
		page.body, err = m.shelf.PutBriefly(p.body)
	}
	m.pages[key] = page
	return err
}

// find gives nil unless m has a page with exactly these compressed bytes.
func (m *Memo) find(key memoKey, compressed []byte, buffer *[]byte) ([]byte, error) {
	page, ok := m.pages[key]
	if !ok {
		return nil, nil
	}
	if kept, err := m.shelf.Get(page.compressed, buffer); err != nil || !bytes.Equal(kept, compressed) {
		return nil, err
	}
	return m.shelf.Get(page.body, buffer)
}
