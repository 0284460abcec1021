package netio

import (
	"errors"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Poller serves many sockets, one at a time, in the order in which they become ready.
// Beside a goroutine for each, that saves a read which finds nothing, a wake-up and a stack.
//
// It has two goroutines, each at its own gate. So one that has nothing left to serve
// can leave the sockets to the other and run an errand itself, and no thread is woken.
type Poller struct {
	epoll int
	gates []*gate
	now   func() time.Duration
	// seenUntil is when all that had arrived has been served, or 0 while the poller waits.
	seenUntil atomic.Int64
	running   sync.WaitGroup

	mu sync.Mutex
	// A descriptor would not do as the key: an event may be for its earlier owner.
	sockets map[int32]*Polled
	lastKey int32

	// serving is held by the goroutine that serves, and guards the rest.
	serving sync.Mutex
	// front is the gate that is open. It too is shut while the poller is busy, or every packet would wake an idle thread for nothing.
	front *gate
	// errand is that of the socket last served.
	errand func()
	events [256]unix.EpollEvent
	ready  [256]*Polled
}

// NewPoller starts one. Now is the clock for Polled.Lag.
func NewPoller(now func() time.Duration) (*Poller, error) {
	epoll, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return nil, err
	}
	p := &Poller{epoll: epoll, now: now, sockets: map[int32]*Polled{}}
	for range 2 {
		if p.front, err = newGate(epoll); err != nil {
			p.Close()
			return nil, err
		}
		p.gates = append(p.gates, p.front)
	}
	p.front.open()
	for _, own := range p.gates {
		p.running.Go(func() { own.attend(func() { p.woken(own) }) })
	}
	return p, nil
}

// Adopt takes a socket away from Go's own poller, and closes conn unless it fails. Nothing is served before Start.
func (p *Poller) Adopt(conn *net.TCPConn, serve func() (more bool)) (*Polled, error) {
	s := &Polled{poller: p, serve: serve, writable: make(chan struct{}, 1)}
	s.wakes.Store(1)
	raw, err := conn.SyscallConn()
	if err != nil {
		return nil, err
	}
	var dupErr error
	err = raw.Control(func(fd uintptr) { s.fd, dupErr = unix.FcntlInt(fd, unix.F_DUPFD_CLOEXEC, 0) })
	if err = errors.Join(err, dupErr); err != nil {
		return nil, err
	}
	p.remember(s)
	event := unix.EpollEvent{Events: unix.EPOLLIN | unix.EPOLLOUT | unix.EPOLLRDHUP | unix.EPOLLET, Fd: s.key}
	if err := unix.EpollCtl(p.epoll, unix.EPOLL_CTL_ADD, s.fd, &event); err != nil {
		s.Close()
		return nil, err
	}
	conn.Close()
	return s, nil
}

func (p *Poller) remember(s *Polled) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for p.lastKey++; p.sockets[p.lastKey] != nil; { // The keys wrap around.
		p.lastKey++
	}
	s.key, p.sockets[p.lastKey] = p.lastKey, s
}

func (p *Poller) forget(s *Polled) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.sockets, s.key)
}

// Close comes after that of every socket.
func (p *Poller) Close() {
	for _, g := range p.gates {
		g.dismiss()
	}
	p.running.Wait() // Each goroutine uses both gates.
	for _, g := range p.gates {
		g.file.Close()
	}
	_ = unix.Close(p.epoll) // The descriptor is gone whatever it says.
}

func (p *Poller) woken(own *gate) {
	p.serving.Lock()
	p.serveUntilIdle(own)
	if p.front == own {
		p.shedErrand()
	}
	errand := p.errand
	p.errand = nil
	own.unattended.Store(errand != nil)
	p.serving.Unlock()
	if errand != nil {
		errand()
		own.unattended.Store(false)
	}
}

// serveUntilIdle takes its last look with the front gate open.
func (p *Poller) serveUntilIdle(own *gate) {
	p.seenUntil.Store(int64(p.now()) + 1)
	defer p.seenUntil.Store(0)
	for p.serveReady() {
		if p.errand != nil && p.front == own {
			p.changeFront()
		}
		if !p.serveReady() {
			return // A lone request is not worth shutting the gate for.
		}
		p.front.shut()
		for busy := true; busy; {
			busy = p.serveReady()
		}
		p.front.open()
	}
}

// changeFront does nothing if the other goroutine is still on an errand.
func (p *Poller) changeFront() {
	if other := p.gates[1-slices.Index(p.gates, p.front)]; !other.unattended.Load() {
		p.front.shut()
		p.front = other
		p.front.open()
	}
}

// shedErrand gives it a goroutine of its own.
func (p *Poller) shedErrand() {
	if p.errand != nil {
		go p.errand()
		p.errand = nil
	}
}

// serveReady reports whether any socket was ready.
func (p *Poller) serveReady() (busy bool) {
	began := p.now()
	// With no timeout it never waits, and so is never interrupted.
	count, _, errno := unix.RawSyscall6(unix.SYS_EPOLL_PWAIT, uintptr(p.epoll), uintptr(unsafe.Pointer(&p.events)), uintptr(len(p.events)), 0, 0, 0)
	if errno != 0 || count == 0 {
		return false
	}
	events := p.events[:count]
	p.mu.Lock()
	for i, e := range events {
		p.ready[i] = p.sockets[e.Fd]
	}
	p.mu.Unlock()
	for i, e := range events {
		if s := p.ready[i]; s != nil {
			p.shedErrand()
			p.errand = s.ready(e.Events&unix.EPOLLIN != 0, e.Events&unix.EPOLLOUT != 0, e.Events&(unix.EPOLLRDHUP|unix.EPOLLHUP|unix.EPOLLERR) != 0)
		}
		p.ready[i] = nil
	}
	if len(events) < len(p.events) {
		p.seenUntil.Store(int64(began) + 1)
	}
	return true
}

func (p *Poller) lag(now time.Duration) time.Duration {
	if seen := time.Duration(p.seenUntil.Load()); seen != 0 {
		return now - seen
	}
	return 0
}
