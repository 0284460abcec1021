package store

import (
	"errors"
	"hash/crc32"
	"io"
	"slices"
	"sync"

	"github.com/klauspost/compress/zstd"
)

const (
	snapshotHeaderSize = prefixSize + 16 + checksumSize
	frameHeaderSize    = 8
	maxFrameSize       = 256 << 10
	zstdWindow         = 256 << 10
	maxZstdWindow      = 8 << 20
)

// An encoder's tables cost more than a small snapshot does.
var encoders sync.Pool

// EncodeSnapshot writes a snapshot file's bytes to w, with the contents that write supplies.
func EncodeSnapshot(w io.Writer, index, term uint64, write func(io.Writer) error) error {
	header := encodeBlock(snapshotMagic, position{Index: index, Term: term})
	if _, err := w.Write(header); err != nil {
		return err
	}
	encoder, ok := encoders.Get().(*zstd.Encoder)
	if !ok {
		var err error
		encoder, err = zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1),
			zstd.WithWindowSize(zstdWindow), zstd.WithEncoderCRC(false))
		if err != nil {
			return err
		}
	}
	frames := &frameWriter{w: w, sum: le.Uint32(header[snapshotHeaderSize-checksumSize:])}
	encoder.Reset(frames)
	if err := write(struct{ io.Writer }{encoder}); err != nil {
		return err
	}
	if err := encoder.Close(); err != nil {
		return err
	}
	encoder.Reset(nil)
	encoders.Put(encoder)
	return frames.writeFrame(nil)
}

// DecodeSnapshot passes the contents of the snapshot in r to read, which sees
// only verified bytes. It then verifies the rest of r, however much read took.
func DecodeSnapshot(r io.Reader, read func(io.Reader) error) (Snapshot, error) {
	return decodeSnapshot(r, func(_ position, contents io.Reader) error { return read(contents) })
}

func decodeSnapshot(r io.Reader, read func(position, io.Reader) error) (Snapshot, error) {
	frames := &frameReader{r: r}
	header := make([]byte, snapshotHeaderSize)
	if err := frames.fill(header); err != nil {
		return Snapshot{}, err
	}
	var at position
	if _, err := decodeBlock(snapshotMagic, header, &at); err != nil {
		return Snapshot{}, err
	}
	frames.sum = le.Uint32(header[snapshotHeaderSize-checksumSize:])
	decoder, err := zstd.NewReader(frames, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxZstdWindow))
	if err != nil {
		return Snapshot{}, err
	}
	defer decoder.Close()
	readErr := read(at, struct{ io.Reader }{decoder})
	// Damage is the better explanation of whatever read made of it.
	if _, err := io.Copy(io.Discard, frames); err != nil {
		return Snapshot{}, err
	}
	if readErr != nil {
		return Snapshot{}, readErr
	}
	return Snapshot{Index: at.Index, Term: at.Term, Size: frames.offset}, nil
}

// frameSum continues the previous frame's checksum, so frames cannot be
// dropped, repeated or reordered.
func frameSum(previous uint32, length, data []byte) uint32 {
	return crc32.Update(crc32.Update(previous, castagnoli, length), castagnoli, data)
}

// frameWriter cuts a stream into checksummed frames. An empty frame ends it.
type frameWriter struct {
	w   io.Writer
	sum uint32
	buf []byte
}

func (f *frameWriter) Write(p []byte) (n int, err error) {
	for data := range slices.Chunk(p, maxFrameSize) {
		if err := f.writeFrame(data); err != nil {
			return n, err
		}
		n += len(data)
	}
	return n, nil
}

func (f *frameWriter) writeFrame(data []byte) error {
	f.buf = le.AppendUint32(f.buf[:0], uint32(len(data)))
	f.sum = frameSum(f.sum, f.buf, data)
	f.buf = append(le.AppendUint32(f.buf, f.sum), data...)
	_, err := f.w.Write(f.buf)
	return err
}

// frameReader undoes frameWriter. Its first error sticks.
type frameReader struct {
	r         io.Reader
	offset    int64
	sum       uint32
	buf, rest []byte
	err       error
}

func (f *frameReader) Read(p []byte) (int, error) {
	if len(f.rest) == 0 && f.err == nil {
		f.err = f.next()
	}
	if f.err != nil {
		return 0, f.err
	}
	n := copy(p, f.rest)
	f.rest = f.rest[n:]
	return n, nil
}

func (f *frameReader) next() error {
	start := f.offset
	var header [frameHeaderSize]byte
	if err := f.fill(header[:]); err != nil {
		return err
	}
	size := le.Uint32(header[:])
	if size > maxFrameSize {
		return &flaw{start, "a frame has an impossible length"}
	}
	f.buf = slices.Grow(f.buf[:0], int(size))[:size]
	if err := f.fill(f.buf); err != nil {
		return err
	}
	if f.sum = frameSum(f.sum, header[:4], f.buf); f.sum != le.Uint32(header[4:]) {
		return &flaw{start, "a frame has the wrong checksum"}
	}
	if f.rest = f.buf; size > 0 {
		return nil
	}
	if _, err := io.ReadFull(f.r, header[:1]); err != nil {
		return err // io.EOF, if all is well
	}
	return &flaw{f.offset, "bytes follow the end of the snapshot"}
}

func (f *frameReader) fill(p []byte) error {
	n, err := io.ReadFull(f.r, p)
	f.offset += int64(n)
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return &flaw{f.offset, "the snapshot ends early"}
	}
	return err
}
