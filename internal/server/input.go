package server

import (
	"fmt"
	"time"

	"example.com/warren/internal/proto"
	"example.com/warren/internal/state"
)

// input takes a connection's frames, and sends each request on its route.
type input struct {
	conn *Conn
	// These three belong to the caller of Input.
	commands []byte // for the log
	held     lockLevel
	lockedAt time.Duration
	// paused is what Input is waiting for, or taken if nothing.
	paused outcome
	// heardTwice is set if no other client's request came between this one's last two inputs.
	heardTwice bool
	// wanted is the memory that a pause is waiting for.
	wanted int
	// These are the sizes of the reader's buffer and of commands, if they have grown for a large frame.
	frameMemory, commandMemory int
}

// outcome is what became of a frame.
type outcome uint8

const (
	taken outcome = iota
	answeredNow
	answeredAtLength // others get the state's lock before the next request does

	// The frame is given again with the state's lock.
	needsReadLock
	needsWriteLock

	// The frame is given again after Socket.Resume.
	waitForRoom
	waitForReplies // the request must have the connection to itself
	waitForServer
	waitForMemory
)

// lockLevel is how much of the state's lock is held.
type lockLevel uint8

const (
	unlocked lockLevel = iota
	readLocked
	writeLocked
)

const (
	requestHeaderSize = 8
	pingSize          = 4 + requestHeaderSize
)

// Input takes the whole frames at the start of data and returns their length.
// If paused, it stopped short: give it the rest again after Socket.Resume.
// Calls must not overlap.
func (c *Conn) Input(data []byte) (used int, paused bool) { return c.input.run(data) }

// run takes conn.mu itself. It takes the frames, submits the writes among them, and sends the
// replies that are ready.
func (in *input) run(data []byte) (used int, paused bool) {
	c, s := in.conn, in.conn.server
	now := s.opts.Clock.Now()
	c.mu.Lock()
	c.joinCensus()
	used, received, answered := in.takeFrames(data, now)
	c.tab.load.Add(Load{Requests: int64(received), Bytes: int64(used)})
	if received > 0 {
		c.lease.noteRequest(now)
		in.heardTwice = s.lastHeard.Swap(c.token) == c.token
	}
	if in.hasLoneWrite() {
		c.socket.Then(s.log.Stage(in.commands))
	} else {
		in.submit()
	}
	in.unlockState()
	in.emptyCommands(len(data))
	var took time.Duration
	if answered > 0 {
		took = s.opts.Clock.Now() - now
		c.stats.Latency.add(took, answered)
		if s.slow.threshold != 0 && took >= s.slow.threshold {
			s.slow.noteReads(c, data, answered, took, max(in.lockedAt-now, 0))
		}
		c.answerer.reads.flush()
	}
	c.stats.Received += int64(received)
	s.meter.input(received, used, answered, took)
	paused = in.paused != taken
	c.flushAndUnlock()
	return used, paused
}

// emptyCommands keeps the buffer for as long as the input is of its order.
func (in *input) emptyCommands(inputSize int) {
	size := cap(in.commands)
	idle := inputSize <= pingSize && size > minReadBuffer
	outgrown := size > 2*maxReadAhead && (size > maxSpare || inputSize < minReadBuffer || !in.conn.server.budget.plentiful())
	if idle || outgrown {
		in.commands = nil
	}
	in.commands, in.commandMemory = in.commands[:0], 0
	if size > 2*maxReadAhead {
		in.commandMemory = cap(in.commands)
	}
}

func (in *input) takeFrames(data []byte, now time.Duration) (used, received, answered int) {
	c, warmedTo := in.conn, 0
	in.paused = taken
	for c.phase < finishing && in.paused == taken && len(data)-used >= 4 {
		frame, whole := in.nextFrame(data[used:])
		if !whole {
			break
		}
		end := used + 4 + len(frame)
		readsAhead := end < len(data) && in.held == readLocked && c.phase == open && c.queue.len() == 0
		if readsAhead && used >= warmedTo {
			warmedTo = used + in.warm(data[used:])
		}
		outcome := in.take(frame, now)
		switch outcome {
		case needsReadLock:
			in.lockState(readLocked)
		case needsWriteLock:
			in.lockState(writeLocked)
		case waitForRoom, waitForReplies, waitForServer, waitForMemory:
			in.paused = outcome
		default:
			used, received = end, received+1
			if outcome != taken {
				answered++
			}
			if outcome == answeredAtLength && c.phase == open && used < len(data) {
				in.paused = waitForRoom
			}
		}
	}
	if c.phase >= finishing {
		used = len(data)
	}
	return used, received, answered
}

func (in *input) nextFrame(data []byte) (frame []byte, whole bool) {
	c, d := in.conn, proto.NewDecoder(data)
	size := int(d.Int())
	switch {
	case c.phase == greeting && (size < 0 || size > maxHandshakeFrame):
		c.abort(fmt.Sprintf("its first bytes, %q, are not a ZooKeeper handshake", data[:4]))
	case size < 0:
		c.abort(fmt.Sprintf("it sent a frame of negative length %d", size))
	case size > c.server.opts.MaxFrame && c.phase != greeting:
		c.abort(fmt.Sprintf("it sent a frame of %d bytes, over the limit of %d; split the data or raise jute.maxbuffer",
			size, c.server.opts.MaxFrame))
	case size <= len(d.Rest()):
		return d.Take(size), true
	}
	return nil, false
}

// take serves one frame, or says why it cannot yet.
func (in *input) take(frame []byte, now time.Duration) outcome {
	c := in.conn
	switch {
	case c.server.draining.Load():
		return waitForServer
	case !in.hasRoom():
		return waitForRoom
	case in.held == readLocked && c.server.shared.Midway() && !c.comesBefore(frame):
		c.server.awaitingRunEnd.add(c)
		return waitForServer
	case c.phase == greeting && in.held == unlocked:
		return needsReadLock
	case c.phase == greeting:
		c.handshake.greet(frame, now)
		return taken
	}
	d := proto.NewDecoder(frame)
	r := &request{xid: d.Int(), op: proto.Op(d.Int()), at: now}
	if d.Err() != nil {
		c.abort(fmt.Sprintf("it sent a frame of %d bytes, too short for a request", len(frame)))
		return taken
	}
	c.stats.LastOp, c.stats.LastXid = r.op, r.xid
	if r.op == proto.OpPing {
		c.lease.notePing(now + c.server.pulse.sweepInterval)
	}
	route := r.op.Info().Route
	if r.op == proto.OpNumbered && !c.server.numbersWrites() {
		route = proto.Local // Refused here, so that the log stays as the first rules would write it.
	}
	if route == proto.Logged && c.login.isAdmitted() && !c.handshake.gaveReadOnly() {
		if from := state.Appetite(c.server.refusedFrom.Load()); from != state.Frugal {
			return in.ration(r, d.Rest(), from)
		}
		return in.queueWrite(r, d.Rest())
	}
	return in.takeUnlogged(r, route, d.Rest())
}

// queueWrite queues a write for its reply, and adds it to the commands that run submits.
func (in *input) queueWrite(r *request, body []byte) outcome {
	c, s := in.conn, in.conn.server
	if len(in.commands) == 0 {
		if s.log.Backlog() >= maxBacklog {
			s.awaitingBacklog.add(c)
			return waitForServer
		}
		in.commands = state.AppendCaller(in.commands, c.login.asCaller())
	}
	switch r.op {
	case proto.OpReconfig:
		body = state.ReconfigBody(byte(s.opts.MinVoters), body)
	case proto.OpCloseSession:
		body = nil
		c.finish("")
	}
	if c.tab.due() {
		c.tab.note(r.op, body, 0)
	}
	r.logged = true
	in.commands = state.AppendRequest(in.commands, r.op, body)
	c.queue.push(r, body)
	c.lease.proposed(r.at)
	return taken
}

// submit hands the commands to the log. Their transactions come back to Server.Take.
func (in *input) submit() {
	if len(in.commands) > 0 {
		in.conn.server.log.Submit(in.commands)
		in.commands = in.commands[:0]
	}
}

// hasLoneWrite reports whether the commands are one write, with no other to share a sync with,
// and no other client that is likely to miss the reader while it carries the write.
func (in *input) hasLoneWrite() bool {
	return len(in.commands) > 0 && in.heardTwice && in.conn.queue.len() == 1 && in.conn.server.log.Backlog() == 0
}

// takeUnlogged answers a request here, or queues it behind the writes before it.
func (in *input) takeUnlogged(r *request, route proto.Route, body []byte) outcome {
	c, admitted := in.conn, in.conn.login.isAdmitted()
	switch {
	case (route != proto.Local || !admitted) && c.queue.len() > 0:
		return waitForReplies
	case route == proto.SignIn:
		return c.answerer.signIn(r, body)
	case !admitted:
		c.output.reply(proto.ReplyHeader{Xid: r.xid, Code: proto.AuthRequired}, nil)
		c.finish("it made a request without the authentication that the settings require")
	case route == proto.Unserved:
		c.output.reply(proto.ReplyHeader{Xid: r.xid, Zxid: -1, Code: proto.Unimplemented}, nil)
		c.finish(fmt.Sprintf("it sent opcode %d, which is no request", r.op))
	case in.held == unlocked:
		return needsReadLock
	case r.op == proto.OpBackup:
		return c.backup.pull(r, body, in.held)
	case route == proto.Frozen && in.held != writeLocked:
		return needsWriteLock
	default:
		return in.takeLocal(r, route, body)
	}
	return answeredNow
}

// takeLocal needs the state's lock.
func (in *input) takeLocal(r *request, route proto.Route, body []byte) outcome {
	c, queued := in.conn, in.conn.queue.len() > 0
	mustAsk := !c.server.budget.plentiful()
	if queued || mustAsk || state.MayBeLong(r.op) {
		r.cost = c.server.shared.State().ReplySize(r.op, body)
	}
	if mustAsk || r.cost >= defaultBulk {
		granted := in.reserve(r.cost + c.queue.largestWrite)
		if !granted {
			return waitForMemory
		}
	}
	if queued {
		c.queue.push(r, body)
		return taken
	}
	c.answerer.answer(r, body)
	if route == proto.Lengthy {
		return answeredAtLength
	}
	return answeredNow
}

// reserve asks the budget for memory that the connection is about to take.
func (in *input) reserve(size int) bool {
	c := in.conn
	in.wanted = size
	granted := c.staysLight(size) || c.account.reserve(size)
	c.account.noteSlowed(!granted)
	return granted
}

// holdFrames takes conn.mu itself. It says how large the reader's buffer is about to be, or 0 for an ordinary one.
// If it reports false, the reader must wait for Socket.Resume and ask again.
func (in *input) holdFrames(size int) (granted bool) {
	c := in.conn
	c.mu.Lock()
	defer c.mu.Unlock()
	granted = size <= in.frameMemory || in.reserve(size-in.frameMemory)
	if granted {
		in.frameMemory, in.paused = size, taken
		c.settleAccount()
	} else {
		in.paused, c.restsUntil = waitForMemory, 0
	}
	return granted
}

func (in *input) memory() int { return in.frameMemory + in.commandMemory }

// lockState lets go of conn.mu for a moment, to keep the lock order. The connection may change meanwhile.
// It never waits for a long transaction to end, but then takes only the read lock.
func (in *input) lockState(level lockLevel) {
	c := in.conn
	in.submit()
	c.mu.Unlock()
	in.unlockState()
	if level == readLocked || !c.server.shared.LockUnlessMidway() {
		c.server.shared.RLockMidway()
		level = readLocked
	}
	in.held, in.lockedAt = level, c.server.opts.Clock.Now()
	c.mu.Lock()
}

func (in *input) unlockState() {
	switch in.held {
	case readLocked:
		in.conn.server.shared.RUnlock()
	case writeLocked:
		in.conn.server.shared.Unlock()
	}
	in.held = unlocked
}

// warm looks ahead at the requests in data, and returns the length of those it took.
func (in *input) warm(data []byte) int {
	var ahead state.Lookahead
	d := proto.NewDecoder(data)
	for !ahead.Full() && len(d.Rest()) > 0 {
		frame := d.Buffer()
		if len(frame) <= requestHeaderSize {
			break
		}
		ahead.Add(frame[requestHeaderSize:])
	}
	in.conn.server.shared.State().Warm(&ahead)
	return len(data) - len(d.Rest())
}

// hasRoom reports whether the connection's own limits allow another request.
func (in *input) hasRoom() bool {
	c := in.conn
	return c.phase != opening && c.queue.hasRoom() && c.output.size() < outputHighWater && !c.output.making()
}

// deaf reports whether requests may be lying unread.
func (in *input) deaf(now time.Duration) bool { return in.paused != taken || in.conn.socket.Deaf(now) }

// unpause ends a pause whose cause has gone, and reports whether it did.
func (in *input) unpause() bool {
	over := false
	switch c := in.conn; in.paused {
	case waitForRoom:
		over = in.hasRoom()
	case waitForReplies:
		over = c.queue.len() == 0
	case waitForMemory:
		over = c.staysLight(in.wanted) || c.server.budget.hasRoomFor(in.wanted)
	}
	if over {
		in.paused = taken
	}
	return over
}
