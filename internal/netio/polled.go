package netio

import (
	"errors"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

// heavyOutput is so much that copying it costs far more than a goroutine does.
const heavyOutput = 256 << 10

// Polled is a socket that has no goroutine waiting on it. Its poller serves it
// when bytes come. What is left to do after that gets a goroutine, so that no socket holds up the others.
// So does a socket whose last bytes were answered with heavy output.
type Polled struct {
	poller *Poller
	fd     int
	key    int32 // the poller's
	// serve reports whether it has more to do. Calls never overlap.
	serve func() (more bool)
	// errand belongs to serve.
	errand func()
	// wakes counts the calls for serve since it was last idle. Whoever raises it from 0 must answer them.
	wakes atomic.Int32
	// sent counts the bytes written since bytes last came.
	sent     atomic.Int64
	hungUp   atomic.Bool
	writable chan struct{}

	// mu keeps a write from using the descriptor after it has been closed, and perhaps given to another.
	mu     sync.Mutex
	closed bool
}

// Start serves the socket for the first time, on the caller's goroutine.
func (p *Polled) Start() { p.serveAll() }

// Wake has the socket served soon, on another goroutine.
func (p *Polled) Wake() {
	if first := p.wakes.Add(1) == 1; first {
		go p.serveAll()
	}
}

// Then has an errand run as soon as serve returns: on the same goroutine, unless a socket would wait for it.
// It is for serve alone, once in each call. The errand may block.
func (p *Polled) Then(errand func()) { p.errand = errand }

// serveOnce returns an errand only if it is idle.
func (p *Polled) serveOnce() (idle bool, errand func()) {
	wakes := p.wakes.Load()
	more := p.serve()
	errand, p.errand = p.errand, nil
	if idle = !more && p.wakes.Add(-wakes) == 0; idle || errand == nil {
		return idle, errand
	}
	go errand()
	return false, nil
}

func (p *Polled) serveAll() {
	for idle := false; !idle; {
		var errand func()
		if idle, errand = p.serveOnce(); errand != nil {
			errand()
		}
	}
}

// ready is for the poller, which must see to the errand.
func (p *Polled) ready(readable, writable, hungUp bool) (errand func()) {
	if hungUp {
		p.hungUp.Store(true)
	}
	if writable || hungUp {
		select {
		case p.writable <- struct{}{}:
		default:
		}
	}
	if !readable && !hungUp {
		return nil
	}
	if sent := p.sent.Swap(0); sent >= heavyOutput {
		p.Wake()
		return nil
	}
	if first := p.wakes.Add(1) == 1; !first {
		return nil
	}
	idle, errand := p.serveOnce()
	if !idle {
		go p.serveAll()
	}
	return errand
}

// Read never waits. If it reports more, the poller will not tell of what is still there. It is for serve alone.
func (p *Polled) Read(b []byte) (n int, more bool, err error) {
	n, err = readSocket(uintptr(p.fd), b)
	switch {
	case errors.Is(err, syscall.EAGAIN):
		return 0, false, nil
	case errors.Is(err, syscall.EINTR):
		return 0, true, nil
	case err != nil:
		return 0, false, err
	case n == 0:
		return 0, false, io.EOF
	}
	return n, n == len(b) || p.hungUp.Load(), nil
}

// TryWrite returns how much of b the socket took.
func (p *Polled) TryWrite(b []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return 0, net.ErrClosed
	}
	for {
		n, err := writeSocket(uintptr(p.fd), b)
		if errors.Is(err, syscall.EAGAIN) {
			return 0, nil
		} else if !errors.Is(err, syscall.EINTR) {
			p.sent.Add(int64(max(n, 0)))
			return max(n, 0), err
		}
	}
}

// Write waits until the socket has taken all of b, or cancel is closed.
func (p *Polled) Write(b []byte, cancel <-chan struct{}) error {
	for len(b) > 0 {
		n, err := p.TryWrite(b)
		if err != nil {
			return err
		}
		if b = b[n:]; n == 0 {
			select {
			case <-p.writable:
			case <-cancel:
				return net.ErrClosed
			}
		}
	}
	return nil
}

// Lag is how long bytes may have lain unseen by the poller.
func (p *Polled) Lag(now time.Duration) time.Duration { return p.poller.lag(now) }

// Close comes after the last Read.
func (p *Polled) Close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closed = true
	p.poller.forget(p)
	_ = syscall.Close(p.fd) // The descriptor is gone whatever it says.
}
