package apache

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/adler32"
	"io"
)

const (
	logMagic      = "ZKLG"
	logHeaderSize = 16
	// A record is a checksum, a length, the payload and recordEnd.
	recordHeaderSize = 12
	recordEnd        = 0x42
)

var errBrokenRecord = errors.New("this record is broken but later ones are intact, so it is not a torn tail")

// readLog calls visit with each transaction, which lasts until visit returns.
// It returns the offset of a torn last record, or -1.
func readLog(name string, r io.Reader, visit func(t *Txn, offset int64) error) (torn int64, err error) {
	s := newStream(r)
	// A crash just after the file was made leaves less than a header, or only padding.
	if head := s.peek(logHeaderSize); len(head) == logHeaderSize && !isZero(head) {
		if s.header(logMagic); s.err != nil {
			return -1, &Damage{File: name, Cause: s.err}
		}
	}
	var txn Txn
	for {
		offset := s.offset()
		record := s.peek(recordSize(s.peek(recordHeaderSize)))
		if !isFramed(record) {
			return readTail(name, s)
		}
		if !isSummed(record) {
			return -1, &Damage{name, offset, errChecksum}
		}
		if err := txn.decode(record[recordHeaderSize : len(record)-1]); err != nil {
			return -1, &Damage{name, offset, err}
		}
		s.take(len(record))
		if err := visit(&txn, offset); err != nil {
			return -1, err
		}
	}
}

// recordSize is the whole length of the record that b begins with, or 0 if there can be none.
func recordSize(b []byte) int {
	if len(b) < recordHeaderSize {
		return 0
	}
	n := binary.BigEndian.Uint32(b[8:])
	if n < txnHeaderSize || n > maxField {
		return 0
	}
	return recordHeaderSize + int(n) + 1
}

func isFramed(record []byte) bool {
	return len(record) > 0 && len(record) == recordSize(record) && record[len(record)-1] == recordEnd
}

func isSummed(record []byte) bool {
	return binary.BigEndian.Uint64(record) == uint64(adler32.Checksum(record[recordHeaderSize:len(record)-1]))
}

// readTail judges what follows the last whole record: padding, a torn write, or
// damage. Apache takes all three for the end, and drops what lies behind damage.
func readTail(name string, s *stream) (torn int64, err error) {
	offset := s.offset()
	var tail []byte
	padding := 0
	for {
		chunk := s.take(len(s.peek(bufferSize)))
		if len(chunk) == 0 {
			break
		}
		if isZero(chunk) {
			padding += len(chunk)
			continue
		}
		tail = append(append(tail, make([]byte, padding)...), chunk...)
		padding = 0
	}
	switch {
	case s.err != nil:
		return -1, &Damage{name, s.offset(), s.err}
	case len(tail) == 0:
		return -1, nil
	case holdsRecord(tail[1:]):
		return -1, &Damage{name, offset, errBrokenRecord}
	}
	return offset, nil
}

// holdsRecord reports whether an intact record begins anywhere in b.
func holdsRecord(b []byte) bool {
	// To stay linear it gives up on bytes that are full of near misses, which no torn write is.
	budget := 16 * len(b)
	for ; len(b) > recordHeaderSize; b = b[1:] {
		size := recordSize(b)
		if size > len(b) || !isFramed(b[:size]) || binary.BigEndian.Uint32(b) != 0 {
			continue
		}
		if budget -= size; budget < 0 || isSummed(b[:size]) {
			return true
		}
	}
	return false
}

func isZero(b []byte) bool { return bytes.Count(b, []byte{0}) == len(b) }
