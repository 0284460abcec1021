// Package netio holds the socket plumbing that client and peer connections share.
package netio

import (
	"cmp"
	"errors"
	"io"
	"log/slog"
	"net"
	"syscall"
	"time"
)

// Eager writes to a socket without ever waiting, so that the goroutine which
// made the bytes can send them itself and spare a hand-off. One goroutine at a
// time may use it.
type Eager struct {
	raw     syscall.RawConn // nil for a connection that is not a plain socket
	pending []byte
	written int
	attempt func(fd uintptr) bool
}

// NewEager wraps conn.
func NewEager(conn net.Conn) *Eager {
	e := &Eager{}
	if socket, ok := conn.(syscall.Conn); ok {
		e.raw, _ = socket.SyscallConn() // Without it every write takes the slow way.
	}
	e.attempt = func(fd uintptr) bool {
		n, _ := writeSocket(fd, e.pending)
		e.written = max(n, 0)
		return true
	}
	return e
}

// TryWrite returns how much of b the socket took. An error takes nothing, and
// shows when the caller writes the rest in the ordinary way.
func (e *Eager) TryWrite(b []byte) int {
	if e.raw == nil {
		return 0
	}
	e.pending, e.written = b, 0
	_ = e.raw.Write(e.attempt)
	e.pending = nil
	return e.written
}

// NewReader reads from conn, more cheaply than conn itself does if it is a plain socket.
func NewReader(conn net.Conn) io.Reader {
	socket, ok := conn.(syscall.Conn)
	if !ok {
		return conn
	}
	raw, err := socket.SyscallConn()
	if err != nil {
		return conn
	}
	r := &reader{raw: raw}
	r.attempt = func(fd uintptr) bool {
		for r.err = syscall.EINTR; errors.Is(r.err, syscall.EINTR); {
			r.got, r.err = readSocket(fd, r.into)
		}
		return !errors.Is(r.err, syscall.EAGAIN)
	}
	return r
}

type reader struct {
	raw     syscall.RawConn
	attempt func(fd uintptr) bool
	into    []byte
	got     int
	err     error
}

func (r *reader) Read(b []byte) (int, error) {
	if len(b) == 0 {
		return 0, nil
	}
	r.into = b
	err := r.raw.Read(r.attempt)
	err = cmp.Or(err, r.err)
	r.into = nil
	switch {
	case err != nil:
		return 0, err
	case r.got == 0:
		return 0, io.EOF
	}
	return r.got, nil
}

// AcceptLoop hands each connection to serve until the listener is closed.
func AcceptLoop(listener net.Listener, log *slog.Logger, serve func(net.Conn)) {
	var warnedAt time.Time
	for {
		conn, err := listener.Accept()
		switch {
		case err == nil:
			serve(conn)
		case errors.Is(err, net.ErrClosed):
			return
		default: // Out of file descriptors, most likely, which passes.
			if time.Since(warnedAt) > time.Minute {
				warnedAt = time.Now()
				log.Error("cannot accept connections", "err", err)
			}
			time.Sleep(50 * time.Millisecond)
		}
	}
}
