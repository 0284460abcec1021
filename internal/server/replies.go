package server

import (
	"example.com/warren/internal/proto"
	"example.com/warren/internal/state"
	"example.com/warren/internal/txn"
)

// replier answers the connection that asked for a transaction, if it is one of this server's.
type replier struct {
	run           *run
	conns         *registry
	meter         *meter
	slow          *slowLog
	last          *Conn // a connection's transactions mostly come together
	reads, writes Latency
}

func (p *replier) Take(t *txn.Txn) {
	if t.Kind == txn.Part {
		return
	}
	if previous := p.conns.find(t.PreviousOwner); previous != nil {
		p.run.abort(previous)
	}
	c := p.last
	if c == nil || c.token != t.Conn {
		c = p.conns.find(t.Conn)
	}
	if c == nil {
		return
	}
	p.last = c
	p.run.touch(c)
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.phase == closed:
	case t.Kind == txn.Open || t.Kind == txn.Resume:
		c.handshake.complete(t, p.run.now)
	case t.Kind == txn.KeepAlive && !c.lease.binding(): // It came behind the client's own close, whose reply must go out.
	case t.Code == proto.SessionMoved || t.Code == proto.SessionExpired:
		c.abort("") // As in Apache, the client learns why at its next handshake.
	case t.Kind == txn.KeepAlive:
		c.lease.keepAliveApplied()
	case t.Kind == txn.Request:
		p.answerWrite(c, t)
		p.answerReadsBehind(c)
	}
}

// answerWrite answers the front of the queue (invariant 1).
func (p *replier) answerWrite(c *Conn, t *txn.Txn) {
	r, _ := c.queue.pop()
	c.output.reply(proto.ReplyHeader{Xid: r.xid, Zxid: t.Zxid, Code: t.Code}, t.Reply)
	c.lease.renewed(r.at)
	if p.slow.countWrite(r.at) {
		p.slow.noteOldest(c, r.at, t)
	}
	if r.op == proto.OpCloseSession {
		c.lease.end()
	} else if r.op != proto.OpReconfig {
		c.answerer.warnIfMalformed(r.op, t.Code)
	}
	c.stats.LastZxid = t.Zxid
	c.stats.Latency.add(p.run.now-r.at, 1)
	p.writes.add(p.run.now-r.at, 1)
}

// answerReadsBehind keeps invariant 2.
func (p *replier) answerReadsBehind(c *Conn) {
	for c.phase != closed && c.queue.localIsNext() {
		c.queue.warm(c.server.shared.State())
		r, body := c.queue.pop()
		if state.MayBeLong(r.op) {
			r.cost = c.server.shared.State().ReplySize(r.op, body) // It may have grown since it was queued.
		}
		c.answerer.answer(r, body)
		c.stats.Latency.add(p.run.now-r.at, 1)
		p.reads.add(p.run.now-r.at, 1)
	}
	c.answerer.reads.flush()
}

func (p *replier) flush() {
	if p.writes.Count > 0 {
		p.meter.applied(&p.reads, &p.writes)
	}
	p.last = nil
}
