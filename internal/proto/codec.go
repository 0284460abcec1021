// Package proto is ZooKeeper's wire vocabulary: the encoding, the records that
// both ends share, opcodes and error codes. It imports only the standard
// library, because the public client depends on it.
package proto

import (
	"encoding/binary"
	"errors"
	"unsafe"
)

// ErrMalformed reports a record that is cut short or has an impossible length.
var ErrMalformed = errors.New("malformed record")

// AppendInt appends a 32-bit integer.
func AppendInt(b []byte, v int32) []byte { return binary.BigEndian.AppendUint32(b, uint32(v)) }

// AppendLong appends a 64-bit integer.
func AppendLong(b []byte, v int64) []byte { return binary.BigEndian.AppendUint64(b, uint64(v)) }

// AppendBool appends one byte.
func AppendBool(b []byte, v bool) []byte {
	if v {
		return append(b, 1)
	}
	return append(b, 0)
}

// AppendBuffer appends bytes with their length. A nil slice is null, which differs from empty.
func AppendBuffer(b, v []byte) []byte {
	if v == nil {
		return AppendInt(b, -1)
	}
	return append(AppendInt(b, int32(len(v))), v...)
}

// AppendString appends a string with its length.
func AppendString(b []byte, v string) []byte {
	return append(AppendInt(b, int32(len(v))), v...)
}

// AppendStrings appends a vector of strings, never a null one.
func AppendStrings(b []byte, vs []string) []byte {
	b = AppendInt(b, int32(len(vs)))
	for _, v := range vs {
		b = AppendString(b, v)
	}
	return b
}

// PutInt overwrites the 32-bit integer at the start of b.
func PutInt(b []byte, v int32) { binary.BigEndian.PutUint32(b, uint32(v)) }

// BeginFrame appends room for a frame's length, for EndFrame to fill in.
func BeginFrame(b []byte) (out []byte, start int) { return append(b, 0, 0, 0, 0), len(b) }

// EndFrame completes the frame begun at start.
func EndFrame(b []byte, start int) []byte {
	PutInt(b[start:], int32(len(b)-start-4))
	return b
}

// Decoder reads the fields of one record. After a bad field every read gives a
// zero value, so callers check Err once at the end.
type Decoder struct {
	rest   []byte
	failed bool
}

// NewDecoder reads from b without copying it.
func NewDecoder(b []byte) Decoder { return Decoder{rest: b} }

// Err is ErrMalformed if any read failed.
func (d *Decoder) Err() error {
	if d.failed {
		return ErrMalformed
	}
	return nil
}

// Fail marks the record as malformed.
func (d *Decoder) Fail() { d.rest, d.failed = nil, true }

// Rest returns the bytes not yet read.
func (d *Decoder) Rest() []byte { return d.rest }

// Take reads n raw bytes, which alias the input.
func (d *Decoder) Take(n int) []byte {
	if n < 0 || n > len(d.rest) {
		d.Fail()
		return nil
	}
	v := d.rest[:n:n]
	d.rest = d.rest[n:]
	return v
}

// Int reads a 32-bit integer.
func (d *Decoder) Int() int32 {
	if len(d.rest) < 4 {
		d.Fail()
		return 0
	}
	v := binary.BigEndian.Uint32(d.rest)
	d.rest = d.rest[4:]
	return int32(v)
}

// Long reads a 64-bit integer.
func (d *Decoder) Long() int64 {
	if len(d.rest) < 8 {
		d.Fail()
		return 0
	}
	v := binary.BigEndian.Uint64(d.rest)
	d.rest = d.rest[8:]
	return int64(v)
}

// Byte reads one byte.
func (d *Decoder) Byte() byte {
	if v := d.Take(1); v != nil {
		return v[0]
	}
	return 0
}

// Bool reads one byte; any but zero is true.
func (d *Decoder) Bool() bool { return d.Byte() != 0 }

// Buffer reads bytes that alias the input. Null gives nil.
func (d *Decoder) Buffer() []byte {
	n := d.Int()
	if n == -1 || d.failed {
		return nil
	}
	return d.Take(int(n))
}

// Text reads a string into new memory. Null gives "".
func (d *Decoder) Text() string { return string(d.Buffer()) }

// Path reads a string that must not be null. To spare the hot paths an
// allocation it aliases the input: clone it before keeping it.
func (d *Decoder) Path() string {
	v := d.Buffer()
	if v == nil {
		d.Fail()
	}
	return unsafe.String(unsafe.SliceData(v), len(v))
}

// Count reads a vector's length, or -1 for null. A count that the remaining
// bytes cannot hold at minSize bytes each fails, so it is safe to allocate by.
func (d *Decoder) Count(minSize int) int {
	n := int(d.Int())
	if n < -1 || n > len(d.rest)/minSize {
		d.Fail()
		return 0
	}
	return n
}

// Texts reads a vector of strings into new memory. Null gives nil.
func (d *Decoder) Texts() []string {
	n := d.Count(4)
	if n < 0 {
		return nil
	}
	vs := make([]string, n)
	for i := range vs {
		vs[i] = d.Text()
	}
	return vs
}
