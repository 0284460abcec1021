package server

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"net/netip"
	"sync"
	"time"

	"example.com/warren/internal/state"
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

// maxSpare is the largest buffer that is kept to be filled again.
const maxSpare = 2 << 20

// Socket is the transport of one connection. None of its methods may block or
// call back before it returns.
type Socket interface {
	// TryWrite sends what it can of b and returns how much that was.
	TryWrite(b []byte) int
	// WriteLater sends all of b, then calls the connection's Written.
	WriteLater(b []byte)
	// Resume asks for another call of Input, after one that was paused.
	Resume()
	// Deaf reports whether the reader has been held up, so that requests may lie unread.
	Deaf(now time.Duration) bool
	// Go runs work on the connection's own time, unless the connection has ended.
	Go(work func()) (started bool)
	// Then has an errand run as soon as Input returns, on its caller's goroutine if that can be spared. Input calls it at most once.
	Then(errand func())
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

// life is how far a connection has come. It only moves on.
type life struct {
	phase phase
	cause string // why it was closed, if an operator should know
}

// finish closes the connection once everything that it asked for is answered and sent.
func (l *life) finish(cause string) {
	if l.phase < finishing {
		l.phase, l.cause = finishing, cause
	}
}

// abort closes the connection at the next flush. A cause is logged.
func (l *life) abort(cause string) {
	if l.phase != closed {
		l.phase, l.cause = closed, cmp.Or(l.cause, cause)
	}
}

// Conn is one client connection. Each of its jobs is a part, which the
// others reach only through its methods. Only life and stats are common to them.
type Conn struct {
	server     *Server
	socket     Socket
	remote     netip.AddrPort
	token      uint64
	acceptedAt time.Duration
	acceptedMs int64
	// touched belongs to the server's run.
	touched bool
	// spot belongs to the notifier's crowd.
	spot spot

	// mu guards the rest. The methods of the parts need it, unless they say otherwise.
	mu sync.Mutex
	// restsUntil lets the sweeps pass by a connection that has no timer running. Any flush ends the rest.
	restsUntil time.Duration
	life
	stats     ConnStats
	tab       tab
	account   account
	input     input
	queue     queue
	answerer  answerer
	output    output
	handshake handshake
	lease     lease
	login     login
	watches   watchSet
	feeds     feedSet
	backup    backup
}

func newConn(s *Server, socket Socket, remote netip.AddrPort) *Conn {
	c := &Conn{
		server: s, socket: socket, remote: remote, token: s.conns.nextToken(),
		acceptedAt: s.opts.Clock.Now(), acceptedMs: s.opts.Clock.WallMs(),
	}
	c.input, c.answerer, c.output = input{conn: c}, answerer{conn: c}, output{life: &c.life}
	c.handshake, c.backup, c.feeds = handshake{conn: c}, backup{conn: c}, feedSet{conn: c, source: &s.feeds}
	c.account = account{budget: &s.budget, lightAt: c.acceptedAt}
	c.watches = s.notifier.newSet(c)
	c.login = newLogin(s.opts.Auth, s.opts.Flags, c.token)
	c.login.connect(remote.Addr(), nil)
	return c
}

// Secure tells a connection, before any input, that it runs over TLS.
func (c *Conn) Secure(session *tls.ConnectionState) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.login.connect(c.remote.Addr(), session)
}

func (c *Conn) proposeKeepAlive(now time.Duration) {
	c.lease.keepAliveProposed(now)
	var command [32]byte
	c.server.log.Submit(state.AppendKeepAlive(command[:0], c.token, c.login.session()))
}

// Drop closes the connection now. A cause, if given, is logged.
func (c *Conn) Drop(cause string) {
	c.mu.Lock()
	c.abort(cause)
	c.output.discard()
	c.settleAccount()
	c.mu.Unlock()
	c.socket.Close()
}

// Closed frees what the connection holds. Call it once, after the last Input.
func (c *Conn) Closed() {
	s := c.server
	c.mu.Lock()
	c.abort("")
	if c.lease.keepAliveNeeded() {
		c.proposeKeepAlive(s.opts.Clock.Now()) // The client gets its whole timeout to come back in.
	}
	c.queue = queue{}
	c.feeds.endAll()
	c.backup.end()
	c.output.discard()
	c.settleAccount()
	cause, session := c.cause, c.login.session()
	c.mu.Unlock()
	s.conns.remove(c)
	c.watches.forget()
	if cause != "" {
		s.meter.count(func(t *Traffic) { t.Dropped++ })
		s.warnings.Warn("closed a connection", "client", c.remote.String(), "session", sessionName(session), "cause", cause)
	}
}

func sessionName(id int64) string { return fmt.Sprintf("0x%x", uint64(id)) }
