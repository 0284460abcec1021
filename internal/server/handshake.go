package server

import (
	"bytes"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"time"

	"example.com/warren/internal/proto"
	"example.com/warren/internal/state"
)

const (
	// electionPatience is how long into an election handshakes are held, not refused.
	electionPatience = 1500 * time.Millisecond
	// readOnlyDelay is how long a server has no leader before it turns read-only.
	readOnlyDelay = 2 * time.Second
)

// greet takes the handshake. Opening and resuming both go through the log, so
// the server has caught up with all that the client has seen before it answers.
func (c *Conn) greet(frame []byte, now time.Duration) {
	s, d := c.server, proto.NewDecoder(frame)
	c.hello = d.ConnectRequest()
	if d.Err() != nil {
		c.abort("its handshake is malformed")
		return
	}
	c.hello.Password = bytes.Clone(c.hello.Password)
	timeout := min(max(time.Duration(c.hello.TimeoutMs)*time.Millisecond, s.opts.MinTimeout), s.opts.MaxTimeout)
	c.hello.TimeoutMs = int32(timeout.Milliseconds())
	switch {
	case s.readOnly(now) && c.hello.ReadOnly:
		c.greetReadOnly(now)
	case s.leaderlessFor(now) > electionPatience:
		c.abort("") // The client tries the next server; the log already says that there is no leader.
	default:
		c.phase = opening
		c.proposeSession(now)
	}
}

// proposeSession needs the state's lock.
func (c *Conn) proposeSession(now time.Duration) {
	s, hello := c.server, &c.hello
	c.lease.proposedAt = now
	if hello.Session == 0 {
		rand.Read(c.password[:])
		s.log.Submit(state.AppendOpen(nil, c.caller.Conn, s.opts.ServerID, hello.TimeoutMs, c.password, hello.LastZxid))
		return
	}
	copy(c.password[:], hello.Password)
	var known state.Session
	if s.state != nil {
		known, _ = s.state.Session(hello.Session)
	}
	// Naming the owner keeps a resume that was long delayed from taking the session from a newer one.
	s.log.Submit(state.AppendResume(nil, c.caller.Conn, known.Owner, hello.Session, hello.TimeoutMs, hello.Password, hello.LastZxid))
}

// sessionSettled takes the outcome of proposeSession.
func (c *Conn) sessionSettled(result *state.Result, now time.Duration) {
	switch result.Code {
	case proto.OK:
		c.welcome(result.Session, c.lease.proposedAt)
		if now-c.lease.renewedAt > c.lease.timeout/3 {
			c.cover(now) // The answer starts the client's timer, so it needs a newer proof.
		}
	case proto.SessionMoved:
		// Another resume came first. This one is the newer only if its client is still
		// waiting, and clients give a server at most a third of the timeout.
		if now-c.acceptedAt < time.Duration(c.hello.TimeoutMs)*time.Millisecond/3 {
			c.proposeSession(now)
		} else {
			c.abort("")
		}
	case proto.SessionExpired:
		c.emit((&proto.ConnectResponse{HasReadOnly: c.hello.HasReadOnly}).AppendFrame(c.output.gathered))
		c.finish("")
	default:
		c.refuseAhead()
	}
}

func (c *Conn) refuseAhead() {
	c.abort(fmt.Sprintf("it has seen zxid 0x%x, but this server is at 0x%x; it must try another server, or start afresh",
		c.hello.LastZxid, c.server.state.Zxid()))
}

func (c *Conn) welcome(session int64, renewedAt time.Duration) {
	c.phase, c.caller.Session = open, session
	c.lease = lease{
		timeout: time.Duration(c.hello.TimeoutMs) * time.Millisecond, local: c.readOnly,
		proposedAt: renewedAt, renewedAt: renewedAt, requestAt: renewedAt,
	}
	c.emit((&proto.ConnectResponse{
		TimeoutMs: c.hello.TimeoutMs, Session: session, Password: c.password,
		ReadOnly: c.readOnly, HasReadOnly: c.hello.HasReadOnly,
	}).AppendFrame(c.output.gathered))
}

// readOnly needs the state's lock, or the replica's goroutine.
func (s *Server) readOnly(now time.Duration) bool {
	return s.opts.ReadOnlyMode && s.state != nil && s.leaderlessFor(now) >= readOnlyDelay
}

// greetReadOnly grants a session that only this server knows, or takes back a
// replicated one. It never says "expired": its state may be out of date.
func (c *Conn) greetReadOnly(now time.Duration) {
	s, session := c.server, c.hello.Session
	if c.hello.LastZxid > s.state.Zxid() {
		c.refuseAhead()
		return
	}
	if session == 0 {
		session = int64(c.caller.Conn)
	}
	if known, ok := s.state.Session(session); ok {
		c.password = known.Password
	} else {
		// Deriving the password spares the server a table of local sessions.
		mac := hmac.New(sha256.New, s.secret[:])
		mac.Write(proto.AppendLong(nil, session))
		copy(c.password[:], mac.Sum(nil))
	}
	if c.hello.Session != 0 && !hmac.Equal(c.password[:], c.hello.Password) {
		c.abort("")
		return
	}
	c.readOnly = true
	c.welcome(session, now)
}
