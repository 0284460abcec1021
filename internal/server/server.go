// Package server serves ZooKeeper's client protocol from a machine.Shared.
//
// Invariants:
//
//  1. A connection's requests are answered in the order sent. Its writes reach the log in that order
//     and each applies once, so its next transaction answers the write at the front of its queue.
//  2. A read behind a write is answered as that write's transaction is taken. So it
//     sees that write and not the next, and a pipeline never has to drain.
//  3. A transaction's events, and then its reply, enter the connections' output while the state is locked
//     for writing. A read's reply and its watch enter under the same lock, held for reading. So each
//     output is in zxid order, and no change falls between a read and its watch.
//  4. Sockets are written only outside that lock, so a slow client never holds up applying.
//  5. A client that still hears from us has a live session. lease.go has the argument.
//  6. Every queue has a limit, past which the connection is not read from, or is closed. So has
//     the memory of all connections together: budget.go.
//  7. No read keeps the state locked for the length of its reply (long.go), and a large transaction's
//     events are made once for all who watch it from above (crowd.go). While it applies, reads of
//     what it has not touched go on (midway.go).
//
// A write goes from socket.go, which reads it, to input.go, which queues it and submits it to
// the Log. Its transaction comes to consumers.go, and goes on to replies.go and out through output.go.
// Only network.go and socket.go do I/O, so the simulator runs all the rest.
//
// "the applier" is whichever calls Begin, Take, Replaced, Flush and Tick, one at a time.
//
// Lock order: the state's lock, Conn.mu, then any one of the rest.
package server

import (
	"cmp"
	"crypto/rand"
	"io"
	"log/slog"
	"net/netip"
	"runtime"
	"sync/atomic"
	"time"

	"example.com/warren/internal/auth"
	"example.com/warren/internal/machine"
	"example.com/warren/internal/netio"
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
	Standalone   bool
	// ApachePasswords gives new sessions the password that Apache computes from the id.
	ApachePasswords bool
	// Flags are added to every caller's.
	Flags        state.Flags
	HistoryBytes int
	// MemoryBudget is asked now and then, and must be quick. Unset, memory is taken to be ample.
	MemoryBudget func() int64
	// Relieved, if set, is told when connections have given back much memory. It must not block.
	Relieved func()
	// Bulk is the size from which a reply counts as long, and in proportion a transaction as large. Tests lower it.
	Bulk int
	Auth *auth.Authenticator
	// SlowRequest, if set, is how long a request may take before it is logged.
	SlowRequest time.Duration
	// Audit, if set, gets a line for each write that this server's clients ask for.
	Audit  io.Writer
	Clock  Clock
	Logger *slog.Logger
}

// Clock tells the time, to any goroutine.
type Clock interface {
	// Now is monotonic, from an arbitrary start.
	Now() time.Duration
	// WallMs is Unix time in milliseconds. It may jump.
	WallMs() int64
}

// Log is where writes go. Its methods are called from any goroutine, with locks held.
type Log interface {
	// Submit copies the commands. They are applied at most once, in the order submitted.
	Submit(commands []byte)
	// Stage is Submit, but wakes nobody. Instead the errand must be run soon, with no lock held.
	// It carries the commands as far as it can, perhaps through a sync to their replies.
	Stage(commands []byte) (errand func())
	// Backlog is the size of what is submitted and not yet applied.
	Backlog() int
}

// Server holds the client connections, and is the machine.Consumer that answers them.
type Server struct {
	opts     Options
	shared   *machine.Shared
	log      Log
	warnings netio.ThrottledLog
	conns    registry
	pulse    pulse
	budget   budget
	warden   warden
	// These wait for the backlog to shrink, and for a long transaction to end.
	awaitingBacklog, awaitingRunEnd waitList
	// makers has a place for each long reply that may be made at once, so that they leave processors for the rest.
	makers   chan struct{}
	draining atomic.Bool
	// lastHeard is the token of the connection that last sent a request.
	lastHeard atomic.Uint64
	// refusedFrom is the state.Appetite that RefuseWrites gave.
	refusedFrom atomic.Int32
	// backingUp is set while a connection holds a backup.
	backingUp atomic.Bool
	// census is set while somebody asks who is busy.
	census atomic.Pointer[census]
	// secret makes the passwords of read-only sessions.
	secret [32]byte

	// The consumers of the transactions, and the run that they share.
	run        run
	feeds      feedSource
	notifier   notifier
	meter      meter
	namespaces namespaceMeter
	quotas     quotaWarner
	audit      auditor
	expiries   expiryLog
	slow       slowLog
	replier    replier
}

// New makes a server that is not serving yet.
func New(opts Options, shared *machine.Shared, log Log) *Server {
	opts.Logger = cmp.Or(opts.Logger, slog.New(slog.DiscardHandler))
	opts.Auth = cmp.Or(opts.Auth, &auth.Authenticator{})
	opts.Bulk = cmp.Or(opts.Bulk, defaultBulk)
	if opts.MemoryBudget == nil {
		opts.MemoryBudget = func() int64 { return maxFittedBudget }
	}
	if opts.Relieved == nil {
		opts.Relieved = func() {}
	}
	s := &Server{opts: opts, shared: shared, log: log, warnings: netio.ThrottledLog{Log: opts.Logger, PerSecond: 100}}
	s.conns.init(opts.MaxConns, opts.MaxPerAddress)
	s.budget.limit.Store(opts.MemoryBudget())
	s.warden, s.makers = warden{server: s}, make(chan struct{}, max(2, halfOfProcessors()))
	s.run.flushers = halfOfProcessors()
	rand.Read(s.secret[:])
	s.pulse = pulse{sweepInterval: min(opts.MinTimeout/24, 100*time.Millisecond)}
	s.feeds = feedSource{run: &s.run, history: watch.NewHistory(opts.HistoryBytes)}
	s.notifier = notifier{run: &s.run, warden: &s.warden}
	s.notifier.crowd = newCrowd(&s.notifier, &s.budget, opts.Bulk)
	s.meter = meter{pulse: &s.pulse}
	s.namespaces = namespaceMeter{pulse: &s.pulse}
	s.quotas = quotaWarner{run: &s.run, log: opts.Logger}
	s.audit = auditor{out: opts.Audit, clock: opts.Clock, conns: &s.conns, pulse: &s.pulse, warnings: &s.warnings}
	s.expiries = expiryLog{serverID: opts.ServerID, log: opts.Logger, shared: shared, conns: &s.conns, pulse: &s.pulse, servers: map[uint32]string{}}
	s.slow.init(&opts, &s.run)
	s.replier = replier{run: &s.run, conns: &s.conns, meter: &s.meter, slow: &s.slow}
	s.SetServing(false)
	s.SetLed(false)
	return s
}

// halfOfProcessors is what one kind of work for clients may take, so that the log and the machine have the rest.
func halfOfProcessors() int { return max(runtime.GOMAXPROCS(0)/2, 1) }

// Accept admits a connection, or returns nil after logging why not. The caller
// must call Closed on the result once its socket is closed, by either end.
func (s *Server) Accept(socket Socket, remote netip.AddrPort) *Conn {
	c := newConn(s, socket, remote)
	if err := s.conns.add(c); err != nil {
		s.refuse(remote, err)
		return nil
	}
	return c
}

func (s *Server) refuse(remote netip.AddrPort, cause error) {
	s.meter.count(func(t *Traffic) { t.Rejected++ })
	s.warnings.Warn("refused a connection", "client", remote.String(), "cause", cause.Error())
}

// Clients counts the connections. It never waits for the state's lock.
func (s *Server) Clients() int { return s.conns.len() }

// Drain stops taking requests, so that those in flight can finish before a stop.
func (s *Server) Drain() { s.draining.Store(true) }

// DropConnections closes every connection. Their sessions live on.
func (s *Server) DropConnections() {
	for _, c := range s.conns.all() {
		c.Drop("")
	}
}

// SetServing says whether the server has a leader and has caught up with it. Any goroutine may call it.
func (s *Server) SetServing(serving bool) {
	now := s.opts.Clock.Now()
	if serving {
		s.slow.outages.add(now, s.pulse.outage(now))
	}
	s.pulse.notServing.set(!serving, now)
}

// SetLed says whether the server has a leader, caught up or not. One that
// has will soon serve, and so does not turn read-only. Any goroutine may call it.
func (s *Server) SetLed(led bool) {
	if led != s.pulse.leaderless.over() {
		s.pulse.leaderless.set(!led, s.opts.Clock.Now())
	}
}

// SweepInterval is how often Tick should be called. It may be called more often.
func (s *Server) SweepInterval() time.Duration { return s.pulse.sweepInterval }

// Tick minds the connections' timers.
func (s *Server) Tick() {
	now := s.opts.Clock.Now()
	if !s.pulse.sweepDue(now) {
		return
	}
	s.pulse.noteSweep(now)
	wanted := 0
	for _, c := range s.conns.all() {
		wanted = max(wanted, c.sweep(now))
	}
	s.warden.sweep(now, wanted)
	s.resumeIfBacklogAllows()
}

func (s *Server) resumeIfBacklogAllows() {
	if s.log.Backlog() < maxBacklog {
		s.awaitingBacklog.resume()
	}
}

// readOnlyDelay is how long a server is without a leader before it turns read-only.
const readOnlyDelay = 2 * time.Second

// readOnly needs the state's lock, or the applier.
func (s *Server) readOnly(now time.Duration) bool {
	return s.opts.ReadOnlyMode && s.shared.State() != nil && s.pulse.cutOff(now) >= readOnlyDelay
}
