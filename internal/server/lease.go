package server

import (
	"time"
)

// lease is a connection's proof that its session is alive.
//
// A renewal is a handshake, write or keep-alive that has been applied. A request is covered once
// there is a renewal that was proposed no earlier than the request came.
//
// With timeout T, the session cannot expire until T after its last renewal was proposed. A client
// gives its server up after 2T/3 of silence, and any byte ends a silence. So a server that writes nothing
// later than T/3 after that proposal has lost its client before the session can expire, even if it is cut
// off and does not know it. That is withholds.
//
// It spares a client whose requests are all covered, so that an idle one gets its events at once. That is
// safe because a client pings every T/3, and its ping is not covered until a renewal follows. But we must be
// reading its pings: so a server that has stalled spares nobody, and a connection that is not being
// read counts as asking all the time.
//
// When a keep-alive is proposed does not matter to any of that. So it waits for a sweep, and shares a sync with
// all the others of that sweep, unless output is being withheld for want of it.
type lease struct {
	timeout  time.Duration // T; 0 before the handshake and once the session has ended
	readOnly bool          // such a session promises nothing
	// requestAt is when the last request came.
	requestAt time.Duration
	// pingDueAt is from when a proposal settles the last ping.
	pingDueAt time.Duration
	// These are when the last write or keep-alive was proposed, and the last that has been applied.
	proposedAt, renewedAt time.Duration
	// uncoveredAt is when the connection last went from covered to having a request that is not.
	uncoveredAt time.Duration
	// keepAliveAt is when the keep-alive in flight was proposed.
	keepAliveAt time.Duration
	inFlight    bool
}

func newLease(timeout, renewedAt time.Duration, readOnly bool) lease {
	return lease{timeout: timeout, readOnly: readOnly, proposedAt: renewedAt, renewedAt: renewedAt, requestAt: renewedAt}
}

func (l *lease) end() { l.timeout = 0 }

func (l *lease) sessionTimeout() time.Duration { return l.timeout }

// binding reports whether there is a session that others may see expire.
func (l *lease) binding() bool { return l.timeout != 0 && !l.readOnly }

func (l *lease) uncovered() bool { return l.binding() && l.requestAt > l.renewedAt }

// settled reports whether the lease needs nothing until the next request.
func (l *lease) settled() bool { return l.binding() && !l.uncovered() && l.proposedAt >= l.pingDueAt }

func (l *lease) quietFor(now time.Duration) time.Duration { return now - l.requestAt }

func (l *lease) noteRequest(now time.Duration) {
	if l.timeout == 0 {
		return
	}
	if !l.uncovered() {
		l.uncoveredAt = now
	}
	l.requestAt = now
}

// notePing asks for a renewal somewhat after the ping. Clients ping a moment more than T/3 apart, so
// after a renewal at once each next ping would find the lease stale, and wait for a sync of its own.
func (l *lease) notePing(dueAt time.Duration) {
	if l.proposedAt >= l.pingDueAt {
		l.pingDueAt = dueAt
	}
}

func (l *lease) proposed(at time.Duration) { l.proposedAt = at }

func (l *lease) renewed(proposedAt time.Duration) { l.renewedAt = max(l.renewedAt, proposedAt) }

// keepAliveNeeded reports whether there is a request that no proposal will cover.
func (l *lease) keepAliveNeeded() bool {
	return l.uncovered() && l.requestAt > l.proposedAt && !l.inFlight
}

// keepAliveDue is for the sweeps, which are due at most T/24 apart. So a ping waits for T/12 at most, and any request for under T/4.
func (l *lease) keepAliveDue(now time.Duration) bool {
	if l.proposedAt < l.pingDueAt {
		return now >= l.pingDueAt && !l.inFlight
	}
	return l.keepAliveNeeded() && now-l.proposedAt >= l.timeout/8
}

func (l *lease) keepAliveProposed(now time.Duration) {
	l.inFlight, l.keepAliveAt, l.proposedAt = true, now, now
}

func (l *lease) keepAliveApplied() {
	l.inFlight = false
	l.renewed(l.keepAliveAt)
}

// stale reports whether a byte written now could keep the client connected past its session's expiry.
func (l *lease) stale(now time.Duration) bool { return now-l.renewedAt > l.timeout/3 }

func (l *lease) withholds(now time.Duration, stalled bool) bool {
	return l.stale(now) && (l.uncovered() || l.binding() && stalled)
}

// lapsed reports whether the client should try another server: its output has been withheld
// for T/3, or an outage longer than an election has left it 2T/3 without a renewal.
func (l *lease) lapsed(now, outage time.Duration) bool {
	withheldAt := max(l.uncoveredAt, l.renewedAt+l.timeout/3)
	return l.uncovered() && now-withheldAt > l.timeout/3 || outage > l.timeout/5 && now-l.renewedAt > l.timeout*2/3
}
