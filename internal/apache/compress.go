package apache

import (
	"bytes"
	"errors"
	"io"
	"path/filepath"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/snappy"
)

// decompress picks the method by extension, as Apache does.
func decompress(name string, r io.Reader) (io.Reader, error) {
	switch filepath.Ext(name) {
	case ".gz":
		return gzip.NewReader(r)
	case ".snappy":
		blocks := newStream(r)
		if !bytes.HasPrefix(blocks.take(snappyHeaderSize), []byte(snappyMagic)) {
			return nil, errors.New("it is not a snappy-java stream")
		}
		return &snappyReader{blocks: blocks}, nil
	}
	return r, nil
}

const (
	snappyMagic      = "\x82SNAPPY\x00"
	snappyHeaderSize = 16
	// maxSnappyBlock is far above the 32 KiB blocks that Apache writes.
	maxSnappyBlock = 16 << 20
)

// snappyReader reads snappy-java's own framing: raw blocks, each behind its length.
type snappyReader struct {
	blocks        *stream
	block, unread []byte
}

func (r *snappyReader) Read(p []byte) (int, error) {
	for len(r.unread) == 0 {
		if len(r.blocks.peek(1)) == 0 && r.blocks.err == nil {
			return 0, io.EOF
		}
		packed := r.blocks.buffer()
		if r.blocks.err != nil {
			return 0, r.blocks.err
		}
		size, err := snappy.DecodedLen(packed)
		if err != nil || size > maxSnappyBlock {
			return 0, snappy.ErrCorrupt
		}
		if r.block, err = snappy.Decode(r.block[:cap(r.block)], packed); err != nil {
			return 0, err
		}
		r.unread = r.block
	}
	n := copy(p, r.unread)
	r.unread = r.unread[n:]
	return n, nil
}
