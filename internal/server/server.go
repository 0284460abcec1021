// Package server serves ZooKeeper's client protocol from a replica's state.
//
// The logic (Server, Conn) does no I/O of its own: bytes come in through
// Conn.Input and leave through a Socket. Network supplies real sockets.
//
// Invariant: a request's events and then its reply enter the connections'
// buffers while the state is locked, so each buffer is in zxid order. Sockets
// are written outside that lock.
//
// Lock order: Server.stateMu, Conn.mu, then any one of the rest.
package server

import (
	"cmp"
	"crypto/rand"
	"encoding/binary"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"example.com/warren/internal/auth"
	"example.com/warren/internal/netio"
	"example.com/warren/internal/replica"
	"example.com/warren/internal/state"
	"example.com/warren/internal/watch"
)

// Options are a server's settings.
type Options struct {
	ServerID               uint64
	MinTimeout, MaxTimeout time.Duration
	MaxFrame               int
	// MaxPerAddress and MaxConns limit connections; 0 is no limit.
	MaxPerAddress, MaxConns int
	// MinVoters is the fewest voters that a reconfig may leave, or 0 if reconfig is off.
	MinVoters    int
	ReadOnlyMode bool
	// Flags are added to every caller's.
	Flags        state.Flags
	HistoryBytes int
	Auth         *auth.Authenticator
	// SubmitAlone, if set, takes the place of Log.Submit for one write to an idle
	// server. No lock is held, so it may see the write through on the caller's goroutine.
	SubmitAlone func(commands []byte)
	// Audit, if set, gets a line for each write that this server's clients ask for.
	Audit  io.Writer
	Clock  replica.Clock
	Logger *slog.Logger
}

// Log is where writes go: the replica.
type Log interface {
	Submit(commands []byte)
	Backlog() int
}

// Server holds the client connections of one replica, and is its replica.Host.
type Server struct {
	opts     Options
	log      Log
	warnings netio.ThrottledLog
	meter    meter
	draining atomic.Bool
	// backingUp is set while a connection holds a backup.
	backingUp atomic.Bool
	// leaderless is when the server lost its role, plus one, or 0 while it has one.
	leaderless atomic.Int64
	// sweptAt is when Tick last swept, and caughtUpAt when the sockets will have been read after a stall.
	sweptAt, caughtUpAt atomic.Int64
	secret              [32]byte

	stateMu sync.RWMutex
	state   *state.State // nil until the replica has data
	history *watch.History
	watches watch.Table[*Conn]
	feeds   watch.Table[*feed]

	// A connection's token is firstToken plus its number, and so unique in the ensemble.
	firstToken uint64
	accepted   atomic.Uint64
	connsMu    sync.Mutex
	conns      map[uint64]*Conn
	perAddress map[netip.Addr]int
	starved    []*Conn // waiting for the backlog to shrink

	// applying belongs to the replica's goroutine.
	applying applying
}

// New makes a server that has no state yet.
func New(opts Options, log Log) *Server {
	opts.Logger = cmp.Or(opts.Logger, slog.New(slog.DiscardHandler))
	opts.Auth = cmp.Or(opts.Auth, &auth.Authenticator{})
	s := &Server{
		opts: opts, log: log, history: watch.NewHistory(opts.HistoryBytes),
		warnings: netio.ThrottledLog{Log: opts.Logger, PerSecond: 100},
		conns:    map[uint64]*Conn{}, perAddress: map[netip.Addr]int{},
	}
	var seed [8]byte
	rand.Read(seed[:])
	rand.Read(s.secret[:])
	s.firstToken = binary.BigEndian.Uint64(seed[:])>>2 | 1<<62
	s.RoleChanged(replica.NoRole)
	return s
}

// Accept admits a connection, or returns nil after logging why not. The caller
// must call Closed on the result once its socket is closed, by either end.
func (s *Server) Accept(socket Socket, remote netip.AddrPort) *Conn {
	now := s.opts.Clock.Now()
	c := &Conn{server: s, socket: socket, remote: remote, acceptedAt: now, acceptedMs: s.opts.Clock.WallMs()}
	c.watcher.Owner = c
	c.caller.Conn = s.firstToken + s.accepted.Add(1)
	c.setPrincipal(s.opts.Auth.Connect(remote.Addr(), nil))

	var refusal string
	s.connsMu.Lock()
	switch {
	case s.opts.MaxConns > 0 && len(s.conns) >= s.opts.MaxConns:
		refusal = fmt.Sprintf("the server has %d connections, the limit of maxCnxns", s.opts.MaxConns)
	case s.opts.MaxPerAddress > 0 && s.perAddress[remote.Addr()] >= s.opts.MaxPerAddress:
		refusal = fmt.Sprintf("its address has %d connections, the limit of maxClientCnxns", s.opts.MaxPerAddress)
	default:
		s.conns[c.caller.Conn] = c
		s.perAddress[remote.Addr()]++
	}
	s.connsMu.Unlock()
	if refusal != "" {
		s.meter.count(func(t *Traffic) { t.Rejected++ })
		s.warnings.Warn("refused a connection", "client", remote.String(), "cause", refusal)
		return nil
	}
	return c
}

func (s *Server) remove(c *Conn) {
	s.connsMu.Lock()
	defer s.connsMu.Unlock()
	if s.conns[c.caller.Conn] == nil {
		return
	}
	delete(s.conns, c.caller.Conn)
	if s.perAddress[c.remote.Addr()]--; s.perAddress[c.remote.Addr()] == 0 {
		delete(s.perAddress, c.remote.Addr())
	}
}

// issued reports whether a token is that of a connection to this server, open or not.
func (s *Server) issued(token uint64) bool { return token-s.firstToken <= s.accepted.Load() }

// conn finds a connection of this server by its token, or returns nil.
func (s *Server) conn(token uint64) *Conn {
	if !s.issued(token) {
		return nil
	}
	s.connsMu.Lock()
	defer s.connsMu.Unlock()
	return s.conns[token]
}

// allConns lists the connections, oldest first.
func (s *Server) allConns() []*Conn {
	s.connsMu.Lock()
	conns := slices.AppendSeq(make([]*Conn, 0, len(s.conns)), maps.Values(s.conns))
	s.connsMu.Unlock()
	slices.SortFunc(conns, func(a, b *Conn) int { return cmp.Compare(a.caller.Conn, b.caller.Conn) })
	return conns
}

// Clients counts the connections.
func (s *Server) Clients() int {
	s.connsMu.Lock()
	defer s.connsMu.Unlock()
	return len(s.conns)
}

// Drain stops taking requests, so that those in flight can finish before a stop.
func (s *Server) Drain() { s.draining.Store(true) }

// DropConnections closes every connection. Their sessions live on.
func (s *Server) DropConnections() {
	for _, c := range s.allConns() {
		c.Drop("")
	}
}

// RoleChanged is part of replica.Host.
func (s *Server) RoleChanged(role replica.Role) {
	if role == replica.NoRole {
		s.leaderless.Store(int64(s.opts.Clock.Now()) + 1)
	} else {
		s.leaderless.Store(0)
	}
}

// leaderlessFor is how long the server has had no role, or -1 if it has one.
func (s *Server) leaderlessFor(now time.Duration) time.Duration {
	since := time.Duration(s.leaderless.Load())
	if since == 0 {
		return -1
	}
	return max(now-since, 0)
}

func (s *Server) sweepInterval() time.Duration {
	return min(s.opts.MinTimeout/24, 100*time.Millisecond)
}

// Tick minds the connections' timers. The replica's goroutine calls it at each of its ticks.
func (s *Server) Tick() {
	now := s.opts.Clock.Now()
	gap := now - time.Duration(s.sweptAt.Load())
	if gap < s.sweepInterval() {
		return
	}
	if gap > s.stallLimit() {
		s.caughtUpAt.Store(int64(now + s.stallLimit()))
	}
	s.sweptAt.Store(int64(now))
	for _, c := range s.allConns() {
		c.sweep(now)
	}
	s.feedStarved()
}

// feedStarved resumes the connections that the backlog's limit paused.
func (s *Server) feedStarved() {
	if s.log.Backlog() >= maxBacklog {
		return
	}
	s.connsMu.Lock()
	starved := s.starved
	s.starved = nil
	s.connsMu.Unlock()
	for _, c := range starved {
		c.socket.Resume()
	}
}
