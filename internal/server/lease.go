package server

import (
	"fmt"
	"time"

	"example.com/warren/internal/replica"
	"example.com/warren/internal/state"
)

// lease is a connection's proof that its session is alive.
//
// A client gives a server up after 2T/3 of silence, and the session cannot
// expire until T after a keep-alive that was applied was proposed. So a server
// that writes nothing later than T/3 after that proposal has lost its client
// before the session can expire, even if it is cut off and does not know it.
type lease struct {
	timeout time.Duration // T; 0 before the handshake and once the session has ended
	local   bool          // a read-only session, which promises nothing
	// requestAt is when the last request came, and proposedAt when the last
	// keep-alive or write was proposed. renewedAt is proposedAt of the last applied.
	requestAt, proposedAt, renewedAt time.Duration
	// uncoveredAt is when the connection last went from covered to having a request that is not.
	uncoveredAt time.Duration
	// keepAliveAt is when the keep-alive in flight was proposed.
	keepAliveAt time.Duration
	inFlight    bool
	pinged      bool
}

func (l *lease) uncovered() bool { return l.timeout != 0 && !l.local && l.requestAt > l.renewedAt }

func (l *lease) noteRequest(now time.Duration) {
	if !l.uncovered() {
		l.uncoveredAt = now
	}
	l.requestAt = now
}

func (l *lease) renewed(proposedAt time.Duration) { l.renewedAt = max(l.renewedAt, proposedAt) }

// withholds spares a client that has sent nothing since its last renewal, but only if the server can know that.
func (c *Conn) withholds(now time.Duration) bool {
	l := &c.lease
	return now-l.renewedAt > l.timeout/3 && (l.uncovered() || l.timeout != 0 && !l.local && c.server.stalled(now))
}

// stallLimit is the longest gap between two sweeps of a server that is running.
func (s *Server) stallLimit() time.Duration { return 2*s.sweepInterval() + 2*replica.TickInterval }

// stalled reports whether the server has lately stood still, so that pings may lie unread in its sockets.
func (s *Server) stalled(now time.Duration) bool {
	return now-time.Duration(s.sweptAt.Load()) > s.stallLimit() || now < time.Duration(s.caughtUpAt.Load())
}

func (l *lease) lapsed(now time.Duration) bool {
	return l.uncovered() && now-max(l.uncoveredAt, l.renewedAt+l.timeout/3) > l.timeout/3
}

// cover counts a request as having come now.
func (c *Conn) cover(now time.Duration) {
	if c.lease.timeout != 0 {
		c.lease.noteRequest(now)
		c.renewIfDue(now)
	}
}

// renewIfDue covers each request with a keep-alive within T/6, and a ping at once.
func (c *Conn) renewIfDue(now time.Duration) {
	l := &c.lease
	if l.requestAt <= l.proposedAt {
		l.pinged = false
	}
	if l.inFlight || !l.uncovered() || now-l.proposedAt < l.timeout/8 && !l.pinged ||
		l.requestAt <= l.proposedAt || c.phase == closed {
		return
	}
	l.inFlight, l.pinged, l.keepAliveAt, l.proposedAt = true, false, now, now
	var command [32]byte
	c.server.log.Submit(state.AppendKeepAlive(command[:0], c.caller.Conn, c.caller.Session))
}

// sweep acts on the connection's timers.
func (c *Conn) sweep(now time.Duration) {
	c.mu.Lock()
	s, l, leaderless := c.server, &c.lease, c.server.leaderlessFor(now)
	c.endIdleBackup(now)
	patience := handshakeTimeout
	if l.timeout != 0 {
		patience = l.timeout * 2 / 3
	}
	switch {
	case c.output.inFlight > 0 && now-c.output.since > patience:
		c.abort(fmt.Sprintf("it has not read its replies for %v; %d bytes were waiting", patience.Round(time.Millisecond), c.output.size()))
	case c.phase <= opening && now-c.acceptedAt > handshakeTimeout:
		c.abort(fmt.Sprintf("no handshake was completed within %v", handshakeTimeout))
	case c.phase == opening && leaderless > electionPatience:
		c.abort("")
	case l.timeout == 0:
	case c.readOnly:
		if leaderless < 0 || now-l.requestAt > l.timeout {
			c.abort("") // With a leader back, the client can have a real session.
		}
	case l.lapsed(now) || leaderless > l.timeout/5 && now-l.renewedAt > patience:
		c.abort("its session could not be renewed in time: this server may be cut off from the leader")
	case c.hello.ReadOnly && s.readOnly(now) && leaderless >= l.timeout/5:
		c.abort("") // The client comes back as read-only.
	default:
		c.renewIfDue(now)
		c.markFeedProgress(now)
	}
	if now-l.requestAt > time.Second && now-c.output.since > time.Second && c.output.size() == 0 && c.queue.len() == 0 {
		c.output.gathered, c.output.sending, c.output.sent, c.queue = nil, nil, 0, queue{} // Idle connections stay small.
	}
	c.flushAndUnlock()
}
