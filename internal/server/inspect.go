package server

import (
	"net/netip"
	"time"

	"example.com/warren/internal/state"
	"example.com/warren/internal/watch"
)

// ConnInfo describes a connection to operators.
type ConnInfo struct {
	Remote netip.AddrPort
	Secure bool
	// Session is 0 before the handshake.
	Session       int64
	Timeout       time.Duration
	EstablishedMs int64
	// LastResponseMs is the Unix time of the last write to the socket, or 0.
	LastResponseMs int64
	Outstanding    int
	// Caller decides what the connection may read. It holds password hashes, and must not be shown.
	Caller state.Caller
	ConnStats
	conn *Conn
}

// Watches lists what the connection watches now, in no order.
func (i ConnInfo) Watches() []watch.Watch { return i.conn.server.watches.Of(&i.conn.watcher) }

// Connections lists the connections, oldest first.
func (s *Server) Connections() []ConnInfo {
	var infos []ConnInfo
	now, wallMs := s.opts.Clock.Now(), s.opts.Clock.WallMs()
	for _, c := range s.allConns() {
		c.mu.Lock()
		info := ConnInfo{
			Remote: c.remote, Secure: c.secure, Session: c.caller.Session, Timeout: c.lease.timeout,
			EstablishedMs: c.acceptedMs, Outstanding: c.queue.len(), Caller: c.caller, ConnStats: c.stats, conn: c,
		}
		if c.output.since != 0 {
			info.LastResponseMs = wallMs - (now - c.output.since).Milliseconds()
		}
		c.mu.Unlock()
		infos = append(infos, info)
	}
	return infos
}

// WatchCount returns the number of watches and of watched paths.
func (s *Server) WatchCount() (watches, paths int) { return s.watches.Count() }

// View calls read with the state, which it must not change or keep. Writes wait
// meanwhile. It reports false, and calls nothing, if the server has no data yet.
func (s *Server) View(read func(*state.State)) bool {
	s.stateMu.RLock()
	defer s.stateMu.RUnlock()
	if s.state != nil {
		read(s.state)
	}
	return s.state != nil
}

// ReadOnly reports whether the server has lost its leader and serves read-only clients.
func (s *Server) ReadOnly() bool {
	s.stateMu.RLock()
	defer s.stateMu.RUnlock()
	return s.readOnly(s.opts.Clock.Now())
}

// Freeze returns an image of the state, which the server must have.
func (s *Server) Freeze() *state.Image {
	s.stateMu.Lock()
	defer s.stateMu.Unlock()
	return s.state.Freeze()
}

// Draining reports whether the server has stopped taking requests.
func (s *Server) Draining() bool { return s.draining.Load() }
