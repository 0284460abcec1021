package server

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"example.com/warren/internal/auth"
	"example.com/warren/internal/proto"
	"example.com/warren/internal/state"
	"example.com/warren/internal/watch"
)

// The limits of one connection. At the first four it is not read from until
// there is room again; past the others it is closed.
const (
	maxInFlight = 4096
	// maxInFlightBytes counts requests, and the replies they are expected to have.
	maxInFlightBytes = 4 << 20
	outputHighWater  = 512 << 10
	// maxBacklog is for the unapplied writes of all connections together.
	maxBacklog = 16 << 20

	maxOutput         = 128 << 20
	maxWatchBytes     = 512 << 20
	maxHandshakeFrame = 4096
	handshakeTimeout  = 10 * time.Second
)

// Socket is the transport of one connection. None of its methods may block or
// call back before it returns.
type Socket interface {
	// TryWrite sends what it can of b and returns how much that was.
	TryWrite(b []byte) int
	// WriteLater sends all of b, then calls the connection's Written.
	WriteLater(b []byte)
	// Resume asks for another call of Input, after one that was paused.
	Resume()
	// Go runs work on the connection's own time.
	Go(work func())
	Close()
}

type phase uint8

const (
	greeting  phase = iota // awaiting the handshake
	opening                // the handshake is in the log
	open                   // serving requests
	finishing              // answering what was asked; further input is dropped
	closed
)

// Conn is one client connection.
type Conn struct {
	server     *Server
	socket     Socket
	remote     netip.AddrPort
	acceptedAt time.Duration
	acceptedMs int64
	watcher    watch.Watcher[*Conn]

	// These belong to the caller of Input.
	commands []byte
	held     lockLevel
	// away is set while that caller is in SubmitAlone, where it waits for the disk and reads nothing.
	away atomic.Bool

	// dirty belongs to the replica's goroutine: the connection is listed for a flush.
	dirty bool

	mu        sync.Mutex
	phase     phase
	cause     string // why it was closed, if an operator should know
	secure    bool
	admitted  bool // it has the identities that the settings require
	warned    bool
	hello     proto.ConnectRequest
	password  [proto.PasswordSize]byte
	readOnly  bool // a local session, served without a leader
	principal auth.Principal
	caller    state.Caller
	sasl      *auth.SASL
	lease     lease
	queue     queue
	output    output
	// paused is what Input is waiting for, or taken if nothing.
	paused outcome
	// barrier is set while a reconfig, which nothing may overtake, is unanswered.
	barrier bool
	feeds   feeds
	backup  *backup
	stats   ConnStats
}

// Secure tells a connection, before any input, that it runs over TLS.
func (c *Conn) Secure(session *tls.ConnectionState) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.secure = true
	c.setPrincipal(c.server.opts.Auth.Connect(c.remote.Addr(), session))
}

func (c *Conn) setPrincipal(p auth.Principal) {
	c.principal, c.caller.Identities, c.caller.Flags = p, p.Identities, c.server.opts.Flags
	c.admitted = c.server.opts.Auth.Admitted(p)
	if p.Super {
		c.caller.Flags |= state.Super
	}
}

// lockLevel is how much of the state's lock a request needs.
type lockLevel uint8

const (
	unlocked lockLevel = iota
	shared
	exclusive
)

// hold takes the state's lock at a level, and so lets go of c.mu for a moment.
func (c *Conn) hold(level lockLevel) {
	c.submit()
	c.mu.Unlock()
	c.release()
	if c.held = level; level == shared {
		c.server.stateMu.RLock()
	} else {
		c.server.stateMu.Lock()
	}
	c.mu.Lock()
}

func (c *Conn) release() {
	switch c.held {
	case shared:
		c.server.stateMu.RUnlock()
	case exclusive:
		c.server.stateMu.Unlock()
	}
	c.held = unlocked
}

// Input takes the whole frames at the start of data and returns their length.
// If paused, it stopped short: offer the rest again after Socket.Resume.
// Calls must not overlap.
func (c *Conn) Input(data []byte) (used int, paused bool) {
	s, now := c.server, c.server.opts.Clock.Now()
	c.mu.Lock()
	c.paused = taken
	received, answered, warm := 0, 0, 0
	for c.phase < finishing && len(data)-used >= 4 {
		frame, ok := c.nextFrame(data[used:])
		if !ok {
			break
		}
		if used >= warm && c.held == shared && c.phase == open && c.queue.len() == 0 {
			warm = used + c.warmFrames(data[used:])
		}
		outcome := c.take(frame, now)
		if outcome >= waitForRoom {
			c.paused = outcome
			break
		}
		if outcome != tryAgain {
			used += 4 + len(frame)
			received++
		}
		if outcome == answeredNow || outcome == answeredAtLength {
			answered++
		}
		if outcome == answeredAtLength && c.phase == open && used < len(data) {
			c.paused = waitForRoom
			break
		}
	}
	if c.phase >= finishing {
		used = len(data)
	}
	if received > 0 {
		c.cover(now)
	}
	alone := s.opts.SubmitAlone != nil && len(c.commands) > 0 && c.queue.len() == 1 && s.log.Backlog() == 0
	if alone {
		c.away.Store(true)
	} else {
		c.submit()
	}
	c.release()
	var took time.Duration
	if answered > 0 {
		took = s.opts.Clock.Now() - now
		c.stats.Latency.add(took, answered)
	}
	c.stats.Received += int64(received)
	s.meter.input(received, used, answered, took)
	paused = c.paused != taken
	c.flushAndUnlock()
	if alone {
		s.opts.SubmitAlone(c.commands)
		c.away.Store(false)
		c.commands = emptied(c.commands)
	}
	return used, paused
}

func (c *Conn) nextFrame(data []byte) (frame []byte, ok bool) {
	d := proto.NewDecoder(data)
	size := int(d.Int())
	switch {
	case c.phase == greeting && (size < 0 || size > maxHandshakeFrame):
		c.abort(fmt.Sprintf("its first bytes, %q, are not a ZooKeeper handshake", data[:4]))
	case size < 0:
		c.abort(fmt.Sprintf("it sent a frame of negative length %d", size))
	case size > c.server.opts.MaxFrame && c.phase != greeting:
		c.abort(fmt.Sprintf("it sent a frame of %d bytes, over the limit of %d; split the data or raise jute.maxbuffer",
			size, c.server.opts.MaxFrame))
	case size <= len(d.Rest()):
		return d.Take(size), true
	}
	return nil, false
}

// warmFrames looks ahead at the requests in data, and returns the length of those it took.
func (c *Conn) warmFrames(data []byte) int {
	var ahead state.Lookahead
	d := proto.NewDecoder(data)
	for room := true; room && len(d.Rest()) > 0; {
		frame := d.Buffer()
		room = len(frame) > requestHeaderSize && ahead.Add(frame[requestHeaderSize:])
	}
	c.server.state.Warm(&ahead)
	return len(data) - len(d.Rest())
}

const requestHeaderSize = 8

// hasRoom reports whether the connection's own limits allow another request.
func (c *Conn) hasRoom() bool {
	return c.phase != opening && !c.barrier && c.queue.len() < maxInFlight &&
		c.queue.bytes < maxInFlightBytes && c.output.size() < outputHighWater
}

func (c *Conn) mayResume() bool {
	return c.paused == waitForRoom && c.hasRoom() || c.paused == waitForReplies && c.queue.len() == 0
}

// finish closes the connection once everything that it asked for is answered and sent.
func (c *Conn) finish(cause string) {
	if c.phase < finishing {
		c.phase, c.cause = finishing, cause
	}
}

// abort closes the connection at the next flush. A cause is logged.
func (c *Conn) abort(cause string) {
	if c.phase != closed {
		c.phase, c.cause = closed, cmp.Or(c.cause, cause)
		c.queue, c.output.gathered = queue{}, nil
	}
}

// Drop closes the connection now. A cause, if given, is logged.
func (c *Conn) Drop(cause string) {
	c.mu.Lock()
	c.abort(cause)
	c.mu.Unlock()
	c.socket.Close()
}

// Closed frees what the connection holds. Call it once, after the last Input.
func (c *Conn) Closed() {
	s := c.server
	c.mu.Lock()
	c.abort("")
	c.endFeeds()
	c.endBackup()
	cause, session := c.cause, c.caller.Session
	c.mu.Unlock()
	s.remove(c)
	s.watches.Forget(&c.watcher)
	if cause != "" {
		s.meter.count(func(t *Traffic) { t.Dropped++ })
		s.warnings.Warn("closed a connection", "client", c.remote.String(), "session", sessionName(session), "cause", cause)
	}
}

func sessionName(id int64) string { return fmt.Sprintf("0x%x", uint64(id)) }

// emptied returns b with no contents, or nil if it has grown too large to keep.
func emptied(b []byte) []byte {
	if cap(b) > 2<<20 {
		return nil
	}
	return b[:0]
}
