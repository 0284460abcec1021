package server

import (
	"cmp"
	"fmt"
	"time"
)

// restTime is how long the sweeps pass by an idle connection. Looking at each of 10,000 costs more than their pings do.
const restTime = time.Second

// sweep acts on the connection's timers, and returns the memory that it is waiting for.
func (c *Conn) sweep(now time.Duration) (wanted int) {
	c.mu.Lock()
	if now < c.restsUntil && c.server.pulse.serving() {
		c.mu.Unlock()
		return 0
	}
	c.backup.endIfIdle(now)
	if cause, overdue := c.overdue(now); overdue {
		c.abort(cause)
	} else if c.lease.binding() {
		if c.phase != closed && c.lease.keepAliveDue(now) {
			c.proposeKeepAlive(now)
		}
		c.feeds.markProgress(now)
	}
	idle := c.lease.quietFor(now) > time.Second && now-c.output.lastWrite() > time.Second
	if idle {
		c.freeSpareBuffers()
	}
	if c.weight() <= lightBytes || c.server.budget.plentiful() {
		c.account.lightAt = now
	}
	if c.input.paused == waitForMemory {
		wanted = max(c.input.wanted, 1)
	}
	if idle && c.awaitsNothing() {
		c.restsUntil = now + restTime
		c.settleAccount()
		c.mu.Unlock()
	} else {
		c.flushAndUnlock()
	}
	return wanted
}

// awaitsNothing reports whether only a request, an event or an outage can give a sweep work.
func (c *Conn) awaitsNothing() bool {
	return c.phase == open && c.lease.settled() && c.input.paused == taken && c.queue.len() == 0 && c.output.size() == 0 &&
		c.feeds.none() && !c.backup.underWay()
}

// overdue reports whether a timer ends the connection, with the cause if an operator should know it.
func (c *Conn) overdue(now time.Duration) (cause string, overdue bool) {
	timeout, outage := c.lease.sessionTimeout(), c.server.pulse.outage(now)
	patience := cmp.Or(timeout*2/3, handshakeTimeout)
	switch {
	case c.output.stuck(now, patience):
		return fmt.Sprintf("it has not read its replies for %v; %d bytes were waiting", patience.Round(time.Millisecond), c.output.size()), true
	case c.phase <= opening && now-c.acceptedAt > handshakeTimeout:
		return fmt.Sprintf("no handshake was completed within %v", handshakeTimeout), true
	case timeout == 0:
		return "", c.phase == opening && outage > electionPatience
	case c.handshake.gaveReadOnly():
		// Once the server serves again, the client can have a real session.
		return "", outage < 0 || c.lease.quietFor(now) > timeout
	case c.lease.lapsed(now, outage):
		return "its session could not be renewed in time: this server may be cut off from the leader", true
	}
	// Such a client comes back as read-only.
	return "", c.handshake.acceptsReadOnly() && c.server.readOnly(now) && outage >= timeout/5
}
