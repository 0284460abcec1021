package server

import (
	"fmt"
	"time"

	"example.com/warren/internal/proto"
	"example.com/warren/internal/replica"
	"example.com/warren/internal/state"
	"example.com/warren/internal/watch"
)

// outcome is what became of a frame.
type outcome uint8

const (
	taken outcome = iota
	answeredNow
	answeredAtLength // others get the state's lock before the next request does
	tryAgain         // the lock was changed, and with it perhaps the connection

	waitForRoom
	waitForReplies // the request must have the connection to itself
	waitForServer
)

// route is how a request is served.
type route uint8

const (
	unknown route = iota
	logged        // through the log
	local         // from this server's state, after the writes before it
	lengthy       // local but alone, since it takes time by the size of the tree and not of its reply
	signIn        // alone, since it changes who the later requests are from
	frozen        // alone and with the state to itself, since it takes a frozen view
)

func routeOf(op proto.Op) route {
	switch op {
	case proto.OpCreate, proto.OpCreate2, proto.OpCreateContainer, proto.OpCreateTTL, proto.OpDelete,
		proto.OpSetData, proto.OpSetACL, proto.OpMulti, proto.OpSync, proto.OpReconfig,
		proto.OpCloseSession, proto.OpDeleteTree:
		return logged
	case proto.OpExists, proto.OpGetData, proto.OpGetACL, proto.OpGetChildren, proto.OpGetChildren2,
		proto.OpMultiRead, proto.OpListPage,
		proto.OpPing, proto.OpWhoAmI, proto.OpSetWatches, proto.OpSetWatches2, proto.OpAddWatch,
		proto.OpCheckWatches, proto.OpRemoveWatches, proto.OpFeedCredit, proto.OpUnsubscribe:
		return local
	case proto.OpGetEphemerals, proto.OpGetAllChildrenNumber:
		return lengthy
	case proto.OpAuth, proto.OpSASL:
		return signIn
	case proto.OpSubscribe, proto.OpBackup:
		return frozen
	}
	return unknown
}

// take serves one frame, or says why it cannot yet.
func (c *Conn) take(frame []byte, now time.Duration) outcome {
	switch {
	case c.server.draining.Load():
		return waitForServer
	case !c.hasRoom():
		return waitForRoom
	case c.phase == greeting && c.held == unlocked:
		c.hold(shared)
		return tryAgain
	case c.phase == greeting:
		c.greet(frame, now)
		return taken
	}
	d := proto.NewDecoder(frame)
	r := request{xid: d.Int(), op: proto.Op(d.Int()), at: now}
	if d.Err() != nil {
		c.abort(fmt.Sprintf("it sent a frame of %d bytes, too short for a request", len(frame)))
		return taken
	}
	body, way := d.Rest(), routeOf(r.op)
	c.stats.LastOp, c.stats.LastXid = r.op, r.xid
	c.lease.pinged = c.lease.pinged || r.op == proto.OpPing
	switch {
	case way == logged && c.admitted && !c.readOnly:
		return c.propose(r, body)
	case (way != local || !c.admitted) && c.queue.len() > 0:
		return waitForReplies
	case way == signIn:
		c.signIn(r, body)
	case !c.admitted:
		c.reply(proto.ReplyHeader{Xid: r.xid, Code: proto.AuthRequired}, nil)
		c.finish("it made a request without the authentication that the settings require")
	case way == unknown:
		c.reply(proto.ReplyHeader{Xid: r.xid, Zxid: -1, Code: proto.Unimplemented}, nil)
		c.finish(fmt.Sprintf("it sent opcode %d, which is no request", r.op))
	case r.op == proto.OpBackup:
		return c.takeBackup(r, body)
	case way == frozen && c.held != exclusive:
		c.hold(exclusive)
		return tryAgain
	case c.held == unlocked:
		c.hold(shared)
		return tryAgain
	case c.queue.len() > 0:
		r.cost = c.server.state.ReplySize(r.op, body)
		c.queue.push(r, body)
		return taken
	default:
		c.answer(r, body)
		// A multiRead that is refused for its size has been built first, and leaves only a large buffer.
		if way == lengthy || r.op == proto.OpMultiRead && cap(c.output.gathered) > state.MaxMultiRead {
			return answeredAtLength
		}
	}
	return answeredNow
}

// propose adds a write to the commands that Input submits.
func (c *Conn) propose(r request, body []byte) outcome {
	s := c.server
	if len(c.commands) == 0 {
		if s.log.Backlog() >= maxBacklog {
			s.connsMu.Lock()
			s.starved = append(s.starved, c)
			s.connsMu.Unlock()
			return waitForServer
		}
		c.commands = state.AppendCaller(c.commands, &c.caller)
	}
	switch r.op {
	case proto.OpReconfig:
		body, c.barrier = replica.ReconfigBody(byte(s.opts.MinVoters), body), true
	case proto.OpCloseSession:
		body = nil
		c.finish("")
	}
	r.logged = true
	c.commands = state.AppendRequest(c.commands, r.op, body)
	c.queue.push(r, body)
	c.lease.proposedAt = r.at
	return taken
}

// submit hands the gathered commands to the log.
func (c *Conn) submit() {
	if len(c.commands) > 0 {
		c.server.log.Submit(c.commands)
		c.commands = emptied(c.commands)
	}
}

// answer serves a request from this server's state, which is locked.
func (c *Conn) answer(r request, body []byte) {
	s := c.server
	header := proto.ReplyHeader{Xid: r.xid, Zxid: s.state.Zxid()}
	c.stats.LastZxid = header.Zxid
	var reply []byte
	switch r.op {
	case proto.OpPing:
		header.Xid = proto.XidPing
	case proto.OpWhoAmI:
		reply = c.whoAmI()
	case proto.OpSetWatches, proto.OpSetWatches2:
		header.Code = c.setWatches(r.op, body)
	case proto.OpAddWatch:
		reply, header.Code = c.addWatch(body)
	case proto.OpCheckWatches, proto.OpRemoveWatches:
		header.Code = c.matchWatches(body, r.op == proto.OpRemoveWatches)
	case proto.OpSubscribe:
		reply, header.Code = c.subscribe(body)
	case proto.OpFeedCredit, proto.OpUnsubscribe:
		header.Code = c.steerFeed(r.op, body)
	case proto.OpCloseSession: // Only a read-only connection's writes come here.
		c.finish("")
	default:
		if routeOf(r.op) != logged {
			c.read(header, r.op, body)
			return
		}
		header.Code = proto.NotReadOnly
	}
	if header.Code == proto.MarshallingError {
		c.warnMalformed(r.op)
	}
	c.reply(header, reply)
}

// read has the state write its answer straight into the output.
func (c *Conn) read(header proto.ReplyHeader, op proto.Op, body []byte) {
	out, start := proto.BeginReply(c.output.gathered, header)
	codeAt := len(out) - 4
	out, code, path, watched := c.server.state.Read(&c.caller, op, body, out)
	proto.PutInt(out[codeAt:], int32(code))
	c.emit(proto.EndFrame(out, start))
	switch {
	case code == proto.MarshallingError:
		c.warnMalformed(op)
	case watched && (op == proto.OpExists || op == proto.OpGetData):
		c.watch(path, watch.Data)
	case watched:
		c.watch(path, watch.Child)
	}
}

// warnMalformed notes the first undecodable request. As in Apache, the connection lives on.
func (c *Conn) warnMalformed(op proto.Op) {
	if !c.warned {
		c.warned = true
		c.socket.Go(func() {
			c.server.warnings.Warn("refused a malformed request", "client", c.remote.String(), "op", op.String(),
				"cause", "a field is cut short, null or has an impossible length or count")
		})
	}
}
