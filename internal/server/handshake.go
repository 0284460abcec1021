package server

import (
	"bytes"
	"cmp"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"time"

	"example.com/warren/internal/proto"
	"example.com/warren/internal/state"
	"example.com/warren/internal/txn"
)

// electionPatience is how long into an outage handshakes are held, not refused.
const electionPatience = 1500 * time.Millisecond

// handshake gives a connection its session. It needs the state's lock. Opening and resuming both go
// through the log, so the server has caught up with all that the client has seen before it answers.
type handshake struct {
	conn       *Conn
	hello      proto.ConnectRequest
	timeout    time.Duration
	password   password
	proposed   []byte // the password in the last resume
	proposedAt time.Duration
	readOnly   bool // the session is served without a leader
}

func (h *handshake) acceptsReadOnly() bool { return h.hello.ReadOnly }

func (h *handshake) gaveReadOnly() bool { return h.readOnly }

// greet takes the first frame.
func (h *handshake) greet(frame []byte, now time.Duration) {
	c, s, d := h.conn, h.conn.server, proto.NewDecoder(frame)
	h.hello = d.ConnectRequest()
	if d.Err() != nil {
		c.abort("its handshake is malformed")
		return
	}
	s.meter.count(func(t *Traffic) {
		t.Handshakes++
		if h.hello.Session != 0 {
			t.ResumesHere++
		}
	})
	h.hello.Password = bytes.Clone(h.hello.Password)
	asked := time.Duration(h.hello.TimeoutMs) * time.Millisecond
	h.timeout = min(max(asked, s.opts.MinTimeout), s.opts.MaxTimeout).Truncate(time.Millisecond)
	h.hello.TimeoutMs = int32(h.timeout.Milliseconds())
	switch {
	case s.readOnly(now) && h.hello.ReadOnly:
		h.greetReadOnly(now)
	case s.pulse.outage(now) > electionPatience:
		c.abort("") // The client tries the next server; the log already says that there is no leader.
	default:
		c.phase = opening
		h.propose(now)
	}
}

func (h *handshake) propose(now time.Duration) {
	s, token, hello := h.conn.server, h.conn.token, &h.hello
	h.proposedAt = now
	if hello.Session == 0 {
		h.password = asInApache
		if !s.opts.ApachePasswords {
			rand.Read(h.password[:])
		}
		s.log.Submit(state.AppendOpen(nil, token, s.opts.ServerID, hello.TimeoutMs, h.password, hello.LastZxid))
		return
	}
	copy(h.password[:], hello.Password)
	known, _ := h.known()
	h.proposed = asStored(known, hello.Password)
	// Naming the owner keeps a resume that was long delayed from taking the session from a newer one.
	s.log.Submit(state.AppendResume(nil, token, known.Owner, hello.Session, hello.TimeoutMs, h.proposed, hello.LastZxid))
}

// known is the session to resume, as far as this server has applied the log.
func (h *handshake) known() (session state.Session, live bool) {
	if st := h.conn.server.shared.State(); st != nil {
		return st.Session(h.hello.Session)
	}
	return state.Session{}, false
}

// complete takes the transaction that propose asked for.
func (h *handshake) complete(t *txn.Txn, now time.Duration) {
	c := h.conn
	switch t.Code {
	case proto.OK:
		h.welcome(t.Session, h.proposedAt)
		if c.lease.stale(now) {
			c.lease.noteRequest(now) // The answer starts the client's timer, so it must wait for a newer renewal.
		}
	case proto.SessionMoved:
		// Another resume came first. This one is the newer only if its client is still
		// waiting, and clients give a server at most a third of the timeout.
		if now-c.acceptedAt < h.timeout/3 {
			h.propose(now)
		} else {
			c.abort("")
		}
	case proto.SessionExpired:
		if known, _ := h.known(); bytes.Equal(h.proposed, asStored(known, h.hello.Password)) {
			h.expire()
		} else {
			h.propose(now) // The server had not yet applied the opening, and so did not translate the password.
		}
	default:
		if h.outlivedItsData(t.Zxid) {
			h.expire()
		} else {
			h.refuseAhead(t.Zxid)
		}
	}
}

// outlivedItsData reports a session that a wiped standalone has lost, and that is ahead only by its epoch.
// Apache's standalone has no epochs, so it says "expired" once it has passed the client's count of writes.
// Ours counts its starts, and might never pass the client's.
func (h *handshake) outlivedItsData(zxid int64) bool {
	_, live := h.known()
	return h.conn.server.opts.Standalone && h.hello.Session != 0 && !live && uint32(h.hello.LastZxid) <= uint32(zxid)
}

func (h *handshake) expire() {
	c := h.conn
	c.output.emit((&proto.ConnectResponse{HasReadOnly: h.hello.HasReadOnly}).AppendFrame(c.output.buffer()))
	c.finish("")
}

func (h *handshake) refuseAhead(zxid int64) {
	h.conn.abort(fmt.Sprintf("it has seen zxid 0x%x, but this server is at 0x%x; it must try another server, or start afresh",
		h.hello.LastZxid, zxid))
}

func (h *handshake) welcome(session int64, renewedAt time.Duration) {
	c := h.conn
	c.phase, c.lease = open, newLease(h.timeout, renewedAt, h.readOnly)
	c.login.setSession(session)
	c.output.emit((&proto.ConnectResponse{
		TimeoutMs: h.hello.TimeoutMs, Session: session, Password: heldByClient(session, h.password),
		ReadOnly: h.readOnly, HasReadOnly: h.hello.HasReadOnly,
	}).AppendFrame(c.output.buffer()))
}

// greetReadOnly grants a session that only this server knows, or takes back a
// replicated one. It never says "expired": its state may be out of date.
func (h *handshake) greetReadOnly(now time.Duration) {
	c, st := h.conn, h.conn.server.shared.State()
	if h.hello.LastZxid > st.Zxid() {
		h.refuseAhead(st.Zxid())
		return
	}
	session := cmp.Or(h.hello.Session, int64(c.token))
	if known, ok := st.Session(session); ok {
		h.password = heldByClient(session, known.Password)
	} else {
		// Deriving the password spares the server a table of read-only sessions.
		mac := hmac.New(sha256.New, c.server.secret[:])
		mac.Write(proto.AppendLong(nil, session))
		copy(h.password[:], mac.Sum(nil))
	}
	if h.hello.Session != 0 && !hmac.Equal(h.password[:], h.hello.Password) {
		c.abort("")
		return
	}
	h.readOnly = true
	h.welcome(session, now)
}
