package apache

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash"
	"hash/adler32"
	"io"
	"slices"

	"example.com/warren/internal/proto"
)

const (
	// maxField bounds one value, path or log record. Apache's own bound is jute.maxbuffer, 1 MiB by default.
	maxField   = 1 << 30
	bufferSize = 256 << 10
)

var errCutShort = errors.New("the file ends too early")

// stream reads fields from a file too large to hold, and sums them for the seals.
// After a failure every read gives a zero value.
type stream struct {
	source io.Reader
	buf    []byte
	next   int   // The first unread byte of buf.
	summed int   // The first byte of buf that is not in sum.
	base   int64 // The offset of buf[0].
	sum    hash.Hash32
	err    error
}

func newStream(source io.Reader) *stream {
	return &stream{source: source, buf: make([]byte, 0, bufferSize), sum: adler32.New()}
}

func (s *stream) offset() int64 { return s.base + int64(s.next) }

func (s *stream) fail(err error) {
	if s.err == nil {
		s.err = err
	}
}

// checksum covers every byte read so far.
func (s *stream) checksum() uint32 {
	s.sum.Write(s.buf[s.summed:s.next])
	s.summed = s.next
	return s.sum.Sum32()
}

// peek returns the next n bytes, or fewer at the end. They last until the next call.
func (s *stream) peek(n int) []byte {
	if s.err != nil {
		return nil
	}
	if len(s.buf)-s.next < n {
		s.fill(n)
	}
	return s.buf[s.next:min(s.next+n, len(s.buf))]
}

// fill grows the buffer only as bytes arrive, so a false length allocates nothing.
func (s *stream) fill(n int) {
	s.checksum()
	s.base += int64(s.next)
	s.buf = s.buf[:copy(s.buf, s.buf[s.next:])]
	s.next, s.summed = 0, 0
	for len(s.buf) < n {
		s.buf = slices.Grow(s.buf, 1)
		got, err := s.source.Read(s.buf[len(s.buf):cap(s.buf)])
		s.buf = s.buf[:len(s.buf)+got]
		if err != nil {
			if !errors.Is(err, io.EOF) {
				s.fail(err)
			}
			return
		}
	}
}

// take is peek, but consumes the bytes and fails if some are missing.
func (s *stream) take(n int) []byte {
	b := s.peek(n)
	if len(b) < n {
		s.fail(errCutShort)
	}
	if s.err != nil {
		return nil
	}
	s.next += n
	return b
}

func (s *stream) int() int32 {
	if b := s.take(4); b != nil {
		return int32(binary.BigEndian.Uint32(b))
	}
	return 0
}

func (s *stream) long() int64 {
	if b := s.take(8); b != nil {
		return int64(binary.BigEndian.Uint64(b))
	}
	return 0
}

// buffer returns bytes that last until the next read. Null gives nil.
func (s *stream) buffer() []byte {
	n := s.int()
	if n < -1 || n > maxField {
		s.fail(fmt.Errorf("impossible length %d", n))
	}
	if n == -1 || s.err != nil {
		return nil
	}
	return s.take(int(n))
}

func (s *stream) text() string { return string(s.buffer()) }

func (s *stream) acls() []proto.ACL {
	acl := []proto.ACL{}
	for n := s.int(); n > 0 && s.err == nil; n-- {
		acl = append(acl, proto.ACL{Perms: proto.Perm(s.int()), Scheme: s.text(), ID: s.text()})
	}
	return acl
}

// header checks the magic number and format version that open both kinds of file.
func (s *stream) header(magic string) {
	if got := s.take(4); string(got) != magic {
		s.fail(fmt.Errorf("it does not begin with %q", magic))
	}
	if version := s.int(); version != formatVersion {
		s.fail(fmt.Errorf("format version %d is unknown", version))
	}
	s.long()
}
