package state

import "example.com/warren/internal/proto"

// Rules is the version of the commands' encoding and of what they do. It goes in
// each log entry, so that a later release can replay the entry the same way.
const Rules = 1

// Kind says which command a Result answers. It is also the command's first byte.
type Kind uint8

// The commands.
const (
	Request Kind = iota
	Open
	Resume
	KeepAlive
	Expire
	Reap
	setCaller
)

// AppendCaller says who sends the requests that follow in the same batch. A
// batch is a concatenation of commands.
func AppendCaller(b []byte, c *Caller) []byte {
	b = proto.AppendLong(proto.AppendLong(append(b, byte(setCaller)), c.Session), int64(c.Conn))
	b = proto.AppendInt(proto.AppendInt(b, int32(c.Flags)), int32(len(c.Identities)))
	for _, id := range c.Identities {
		b = proto.AppendString(proto.AppendString(b, id.Scheme), id.ID)
	}
	return b
}

// AppendRequest appends a write, sync, closeSession or reconfig, with its body as the client sent it.
func AppendRequest(b []byte, op proto.Op, body []byte) []byte {
	return proto.AppendBuffer(proto.AppendInt(append(b, byte(Request)), int32(op)), body)
}

// AppendOpen asks for a new session, whose id the state picks. A lastZxid above
// the state's gives ConnectionLoss.
func AppendOpen(b []byte, conn uint64, serverID uint64, timeoutMs int32, password [proto.PasswordSize]byte, lastZxid int64) []byte {
	b = proto.AppendLong(proto.AppendLong(append(b, byte(Open)), int64(conn)), int64(serverID))
	return proto.AppendLong(append(proto.AppendInt(b, timeoutMs), password[:]...), lastZxid)
}

// AppendResume moves a session to conn. It gives ConnectionLoss for a lastZxid
// above the state's, else SessionExpired for an unknown session or a wrong
// password, else SessionMoved if the owner is not expectOwner.
func AppendResume(b []byte, conn, expectOwner uint64, session int64, timeoutMs int32, password []byte, lastZxid int64) []byte {
	b = proto.AppendLong(proto.AppendLong(append(b, byte(Resume)), int64(conn)), int64(expectOwner))
	b = proto.AppendInt(proto.AppendLong(b, session), timeoutMs)
	// One byte too many is as wrong as a megabyte, which a stranger should not get into the log.
	return proto.AppendLong(proto.AppendBuffer(b, password[:min(len(password), proto.PasswordSize+1)]), lastZxid)
}

// AppendKeepAlive renews a session that conn owns.
func AppendKeepAlive(b []byte, conn uint64, session int64) []byte {
	return proto.AppendLong(proto.AppendLong(append(b, byte(KeepAlive)), int64(conn)), session)
}

// AppendExpire ends a session. It is void unless the entry's term and the session's Renewals match.
func AppendExpire(b []byte, session int64, term, renewals uint64) []byte {
	return proto.AppendLong(proto.AppendLong(proto.AppendLong(append(b, byte(Expire)), session), int64(term)), int64(renewals))
}

// AppendReap deletes a container or TTL node. It is void unless the node is due at the entry's time.
func AppendReap(b []byte, path string, maxUnusedMs int64) []byte {
	return proto.AppendLong(proto.AppendString(append(b, byte(Reap)), path), maxUnusedMs)
}

// Apply runs a batch. A term other than the last one opens a new epoch, even
// with an empty batch. A command that cannot be decoded ends the batch.
func (s *State) Apply(term uint64, timeMs int64, batch []byte, sink Sink) {
	if term != s.term || s.epochSpent {
		s.term, s.epochSpent = term, false
		s.openEpoch()
	}
	s.sink, s.timeMs = sink, timeMs
	for d, cold := proto.NewDecoder(batch), len(batch); len(d.Rest()) > 0; {
		if len(d.Rest()) <= cold {
			cold = s.warmCommands(d.Rest())
		}
		s.applyCommand(&d)
	}
	s.forgetCaller()
	s.result, s.sink = Result{}, nil
}

func (s *State) applyCommand(d *proto.Decoder) {
	switch Kind(d.Byte()) {
	case setCaller:
		s.readCaller(d)
	case Request:
		if op, body := proto.Op(d.Int()), d.Buffer(); d.Err() == nil {
			s.request(op, body)
		}
	case Open:
		conn, serverID, timeoutMs := uint64(d.Long()), uint64(d.Long()), d.Int()
		if password, lastZxid := d.Take(proto.PasswordSize), d.Long(); d.Err() == nil {
			s.open(Session{Owner: conn, TimeoutMs: timeoutMs, Password: [proto.PasswordSize]byte(password)}, serverID, lastZxid)
		}
	case Resume:
		conn, expectOwner, id, timeoutMs := uint64(d.Long()), uint64(d.Long()), d.Long(), d.Int()
		if password, lastZxid := d.Buffer(), d.Long(); d.Err() == nil {
			s.resume(conn, expectOwner, id, timeoutMs, password, lastZxid)
		}
	case KeepAlive:
		if conn, id := uint64(d.Long()), d.Long(); d.Err() == nil {
			s.done(Result{Kind: KeepAlive, Conn: conn, Session: id, Op: proto.OpPing, Code: s.renew(id, conn)})
		}
	case Expire:
		if id, term, renewals := d.Long(), uint64(d.Long()), uint64(d.Long()); d.Err() == nil {
			s.expire(id, term, renewals)
		}
	case Reap:
		if path, maxUnusedMs := d.Buffer(), d.Long(); d.Err() == nil {
			s.reap(path, maxUnusedMs)
		}
	default:
		d.Fail()
	}
}

func (s *State) readCaller(d *proto.Decoder) {
	s.forgetCaller()
	c := &s.caller
	c.Session, c.Conn, c.Flags = d.Long(), uint64(d.Long()), Flags(d.Int())
	for range d.Count(8) {
		c.Identities = append(c.Identities, proto.Identity{Scheme: borrow(d.Buffer()), ID: borrow(d.Buffer())})
	}
}

// forgetCaller also lets go of the batch, which the identities alias.
func (s *State) forgetCaller() {
	clear(s.verdicts)
	clear(s.caller.Identities)
	s.caller = Caller{Identities: s.caller.Identities[:0]}
}

func (s *State) request(op proto.Op, body []byte) {
	c := &s.caller
	s.reply = s.reply[:0]
	code := s.renew(c.Session, c.Conn)
	switch {
	case code != proto.OK:
	case op == proto.OpReconfig:
		if code = s.startReconfig(body); code == proto.OK {
			return
		}
	default:
		code = s.execute(op, body)
	}
	r := Result{Kind: Request, Conn: c.Conn, Session: c.Session, Op: op, Code: code, Request: body, Identities: c.Identities}
	if code == proto.OK {
		r.Body = s.reply
	}
	s.done(r)
}

// execute leaves the reply's body in s.reply. A write takes a zxid even if it fails.
func (s *State) execute(op proto.Op, body []byte) proto.Code {
	d := proto.NewDecoder(body)
	switch op {
	case proto.OpSync:
		s.reply = proto.AppendBuffer(s.reply, d.Buffer())
		return decoded(&d)
	case proto.OpCloseSession:
		s.takeZxid()
		s.endSession(s.sessions[s.caller.Session])
		return proto.OK
	case proto.OpMulti:
		s.takeZxid()
		return s.multi(body)
	}
	var w write
	if !w.decode(op, &d) || op == proto.OpCheck {
		return proto.Unimplemented
	}
	s.takeZxid()
	if d.Err() != nil {
		return proto.MarshallingError
	}
	code := s.write(&w)
	s.publish()
	return code
}

func decoded(d *proto.Decoder) proto.Code {
	if d.Err() != nil {
		return proto.MarshallingError
	}
	return proto.OK
}
