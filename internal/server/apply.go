package server

import (
	"slices"
	"strings"
	"time"

	"example.com/warren/internal/proto"
	"example.com/warren/internal/state"
)

// applying is the replica goroutine's scratch space between Lock and Flush.
type applying struct {
	now           time.Duration
	dirty         []*Conn
	last          *Conn // results come in runs for one connection
	reads, writes Latency
	overQuota     string
	quotaWarnedAt time.Duration
	audit         auditTrail
}

// Lock is part of replica.Host.
func (s *Server) Lock() {
	s.stateMu.Lock()
	s.applying.now = s.opts.Clock.Now()
}

// Unlock is part of replica.Host.
func (s *Server) Unlock() { s.stateMu.Unlock() }

func (s *Server) markDirty(c *Conn) {
	if !c.dirty {
		c.dirty = true
		s.applying.dirty = append(s.applying.dirty, c)
	}
}

// A write to a socket costs far more than applying a request. Past a few, other
// goroutines take shares of them, and the replica goes on to its next batch.
const flushInline, flushShare = 4, 64

func flushAll(conns []*Conn) {
	for _, c := range conns {
		c.flush()
	}
}

// Flush is part of replica.Host.
func (s *Server) Flush() {
	a := &s.applying
	s.writeAudit()
	for _, c := range a.dirty {
		c.dirty = false
	}
	if len(a.dirty) > 0 {
		s.meter.applied(&a.reads, &a.writes)
	}
	if len(a.dirty) <= flushInline {
		flushAll(a.dirty)
	} else {
		for share := range slices.Chunk(slices.Clone(a.dirty), flushShare) {
			share[0].socket.Go(func() { flushAll(share) })
		}
	}
	clear(a.dirty)
	a.dirty, a.last = a.dirty[:0], nil
	if a.overQuota != "" {
		s.opts.Logger.Warn("a soft quota is exceeded", "path", a.overQuota)
		a.overQuota = ""
	}
	s.feedStarved()
}

// Replaced is part of replica.Host. Watches may have missed changes, so clients must reconnect and set them again.
func (s *Server) Replaced(st *state.State) {
	if s.state != nil {
		for _, c := range s.allConns() {
			s.abortConn(c)
		}
	}
	s.state = st
	s.history.Reset(st.Zxid())
}

func (s *Server) abortConn(c *Conn) {
	c.mu.Lock()
	c.abort("")
	c.mu.Unlock()
	s.markDirty(c)
}

// QuotaExceeded is part of replica.Host.
func (s *Server) QuotaExceeded(path string) {
	if a := &s.applying; a.quotaWarnedAt == 0 || a.now-a.quotaWarnedAt > 10*time.Second {
		a.overQuota, a.quotaWarnedAt = strings.Clone(path), a.now
	}
}

// Changed is part of replica.Host.
func (s *Server) Changed(change *state.Change) {
	s.record(change)
	switch change.Type {
	case state.DataChanged:
		s.notify(proto.EventDataChanged, change.Path, change.Zxid, change.ACL)
	case state.Created, state.Deleted:
		event := proto.EventCreated
		if change.Type == state.Deleted {
			event = proto.EventDeleted
			s.auditDeletion(change)
		}
		parent, _ := proto.SplitPath(change.Path)
		s.notify(event, change.Path, change.Zxid, change.ACL)
		s.notify(proto.EventChildrenChanged, parent, change.Zxid, change.ParentACL)
	}
}

func (s *Server) notify(event proto.EventType, path string, zxid int64, acl []proto.ACL) {
	for _, c := range s.watches.Fire(path, event) {
		c.mu.Lock()
		if c.caller.Allowed(acl, proto.PermRead) {
			c.emit(proto.AppendEventFrame(c.output.gathered, zxid, event, path))
		}
		c.mu.Unlock()
		s.markDirty(c)
	}
}

// Done is part of replica.Host.
func (s *Server) Done(result *state.Result) {
	a := &s.applying
	if result.Kind == state.Expire && s.leaderless.Load() == 0 { // Not while it replays its log.
		s.meter.count(func(t *Traffic) { t.StaleSessions++ })
	}
	if s.opts.Audit != nil {
		s.auditSessionEnd(result)
		s.auditRequest(result)
	}
	if result.PreviousOwner != 0 {
		if previous := s.conn(result.PreviousOwner); previous != nil {
			s.abortConn(previous)
		}
	}
	c := a.last
	if c == nil || c.caller.Conn != result.Conn {
		if c = s.conn(result.Conn); c == nil {
			return
		}
		a.last = c
	}
	s.markDirty(c)
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.phase == closed:
	case result.Kind == state.Open || result.Kind == state.Resume:
		c.sessionSettled(result, a.now)
	case result.Code == proto.SessionMoved || result.Code == proto.SessionExpired:
		c.abort("") // As in Apache, the client learns why at its next handshake.
	case result.Kind == state.KeepAlive:
		c.lease.inFlight = false
		c.lease.renewed(c.lease.keepAliveAt)
		c.renewIfDue(a.now)
	case result.Kind == state.Request:
		c.completeWrite(result)
	}
}

// completeWrite answers the write at the front of the queue, and then the reads
// behind it: they must see this write and not the next.
func (c *Conn) completeWrite(result *state.Result) {
	a := &c.server.applying
	r, _ := c.queue.pop()
	c.reply(proto.ReplyHeader{Xid: r.xid, Zxid: result.Zxid, Code: result.Code}, result.Body)
	c.lease.renewed(r.at)
	c.stats.LastZxid = result.Zxid
	c.stats.Latency.add(a.now-r.at, 1)
	a.writes.add(a.now-r.at, 1)
	switch {
	case r.op == proto.OpReconfig:
		c.barrier = false
	case r.op == proto.OpCloseSession:
		c.lease.timeout = 0
	case result.Code == proto.MarshallingError:
		c.warnMalformed(r.op)
	}
	for c.queue.localIsNext() {
		c.queue.warm(c.server.state)
		r, body := c.queue.pop()
		c.answer(r, body)
		c.stats.Latency.add(a.now-r.at, 1)
		a.reads.add(a.now-r.at, 1)
	}
}
