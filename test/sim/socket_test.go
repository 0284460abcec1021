package sim

import (
	"bytes"
	"net/netip"
	"slices"
	"time"

	"example.com/warren/internal/server"
	"example.com/warren/test/history"
)

// socket is a client's TCP connection, and the server's server.Socket.
type socket struct {
	w       *world
	client  *client
	record  *history.Conn
	m       *machine
	greeted bool
	// severed loses everything, both ways.
	severed bool
	// upAt and downAt are when the last bytes sent each way arrive.
	upAt, downAt time.Duration

	p      *process // nil if nobody accepted
	conn   *server.Conn
	unread []byte
	// paused waits for Resume, and so does not notice that the client has left.
	paused, left    bool
	closing, closed bool
}

func (w *world) dialServer(c *client, m *machine) *socket {
	s := &socket{w: w, client: c, m: m, record: w.history.Open(c.name, m.name, w.now), severed: m.dark}
	if m.process == nil || m.process.stopping {
		s.hangUp()
	} else {
		s.p = m.process
	}
	return s
}

// up carries something from the client to the server's kernel, then lets the server read.
func (s *socket) up(arrive func()) {
	s.upAt = max(s.upAt, s.w.now+s.w.upTo(s.w.networkTime))
	s.w.after(s.upAt-s.w.now, func() {
		switch {
		case s.severed || s.p == nil || s.m.dark:
		case !s.p.alive():
			s.hangUp()
		default:
			arrive()
			s.p.later(0, s.read)
		}
	})
}

func (s *socket) down(arrive func()) {
	s.downAt = max(s.downAt, s.w.now+s.w.upTo(s.w.networkTime))
	s.w.after(s.downAt-s.w.now, func() {
		if !s.severed && s.client.socket == s {
			arrive()
		}
	})
}

// send sometimes splits a frame, as TCP does.
func (s *socket) send(data []byte) {
	if cut := s.w.rng.IntN(len(data)); s.w.chance(0.1) {
		s.sendWhole(data[:cut])
		data = data[cut:]
	}
	s.sendWhole(data)
}

func (s *socket) sendWhole(data []byte) {
	s.record.Sent(s.w.now, data)
	s.up(func() { s.unread = append(s.unread, data...) })
}

func (s *socket) leave() {
	s.record.Closed(s.w.now)
	s.up(func() { s.left = true })
}

func (s *socket) hangUp() { s.down(s.client.disconnect) }

// read does what server.Network's reader does.
func (s *socket) read() {
	if s.closing || s.paused {
		return
	}
	if wait := s.m.deafUntil - s.w.now; wait > 0 {
		s.p.later(wait, s.read)
		return
	}
	if s.conn == nil {
		s.conn = s.p.server.Accept(s, netip.MustParseAddrPort("192.0.2.1:1"))
		s.p.sockets = append(s.p.sockets, s)
	}
	if len(s.unread) > 0 {
		used, paused := s.conn.Input(s.unread)
		clear(s.unread[:used]) // The real buffer is reused too.
		s.unread, s.paused = s.unread[used:], paused
	}
	if s.left && !s.paused && !s.closing {
		s.conn.Drop("")
	}
}

// Deaf lasts until what waited has been read.
func (s *socket) Deaf(time.Duration) bool {
	return s.w.now > s.m.deafFrom+100*ms && s.w.now < s.m.deafUntil+ms
}

func (s *socket) free() {
	if !s.closed {
		s.closing, s.closed = true, true
		s.conn.Closed()
		s.p.sockets = slices.DeleteFunc(s.p.sockets, func(other *socket) bool { return other == s })
	}
}

func (s *socket) TryWrite(b []byte) int {
	if s.w.chance(0.02) {
		b = b[:s.w.rng.IntN(len(b))]
	}
	s.write(b)
	return len(b)
}

func (s *socket) write(b []byte) {
	if data := bytes.Clone(b); len(data) > 0 && !s.closing && s.p.alive() {
		s.w.traceBytes(data)
		s.down(func() { s.client.receive(data) })
	}
}

// WriteLater sends at once and reports late. Bytes that a pause held up would
// be a slow network to the client, which is beyond what the lease covers.
func (s *socket) WriteLater(b []byte) {
	s.write(b)
	s.p.later(s.w.upTo(5*ms), s.conn.Written)
}

func (s *socket) Resume() {
	s.Go(func() {
		s.paused = false
		s.read()
	})
}

func (s *socket) Go(work func()) (started bool) {
	s.p.later(s.w.upTo(200*us), work)
	return true
}

// Then is late at times, like an errand that has been given a goroutine of its own.
func (s *socket) Then(work func()) {
	s.p.later(s.w.upTo(pick(s.w.rng, us, 200*us)), work)
}

func (s *socket) Close() {
	if !s.closing {
		s.closing = true
		s.Go(func() {
			s.free()
			if !s.left && s.w.now < s.w.network.muteUntil && s.w.chance(0.5) {
				s.w.strike("hang-up lost", s.client)
				s.severed = true
			}
			s.hangUp()
		})
	}
}
