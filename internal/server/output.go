package server

import (
	"fmt"
	"time"

	"example.com/warren/internal/proto"
)

// writePiece bounds one write, so that progress shows and the lease is checked between pieces.
const writePiece = 512 << 10

// output is a connection's unsent bytes, in three stages. Most pass through only the
// first and the last, whose two buffers change places: one fills while the other is sent.
type output struct {
	life     *life
	gathered []byte
	waiting  fifo[*segment]
	sending  segment
	sent     int // of sending
	// These sum the waiting segments' sizes and the memory that they alone hold, and count those still to be made.
	waitingSize, waitingMemory, unmade int
	// inFlight is the size of the write that is under way. The last one began at since.
	inFlight int
	since    time.Duration
	frames   int64 // not yet counted in the statistics
	shut     bool
}

// segment is whole frames that keep their place in an output without being copied into it.
type segment struct {
	bytes []byte
	// block is set if the bytes are a part of one.
	block *block
	// promised is the most that the bytes will be, while they are still to be made.
	promised int
}

func (s *segment) size() int { return len(s.bytes) + s.promised }

func (s *segment) memory() int {
	if s.block != nil {
		return 0
	}
	return cap(s.bytes) + s.promised
}

// reply appends a reply whose body is ready.
func (o *output) reply(header proto.ReplyHeader, body []byte) {
	out, start := proto.BeginReply(o.gathered, header)
	o.emit(proto.EndFrame(append(out, body...), start))
}

// buffer is for appending one frame to, and passing to emit.
func (o *output) buffer() []byte { return o.gathered }

func (o *output) emit(buffer []byte) {
	if o.accepts() {
		o.gathered = buffer
		o.frames++
	}
}

// accepts closes a connection that has too much waiting. One reply may be of any size, so the limit is on what was there before.
func (o *output) accepts() bool {
	if o.size() > maxOutput {
		o.life.abort(fmt.Sprintf("it reads too slowly: over %d MiB of replies and events were waiting", maxOutput>>20))
	}
	return o.life.phase != closed
}

// place puts a segment after all that has been emitted.
func (o *output) place(s *segment) {
	if len(o.gathered) > 0 {
		o.enqueue(&segment{bytes: o.gathered})
		o.gathered = nil
	}
	o.enqueue(s)
}

func (o *output) enqueue(s *segment) {
	o.waiting.push(s)
	o.count(s, +1)
}

func (o *output) count(s *segment, sign int) {
	o.waitingSize += sign * s.size()
	o.waitingMemory += sign * s.memory()
}

// share emits frames that lie in a block. Fewer than least bytes are cheaper to copy.
func (o *output) share(b *block, frames []byte, count, least int) {
	if !o.accepts() {
		return
	}
	o.frames += int64(count)
	if len(frames) < least {
		o.gathered = append(o.gathered, frames...)
		return
	}
	b.hold()
	o.place(&segment{bytes: frames, block: b})
}

// promise keeps a place for one frame of at most size bytes. Nothing later is sent before fulfil.
func (o *output) promise(size int) *segment {
	s := &segment{promised: size}
	if o.accepts() {
		o.place(s)
		o.unmade++
		o.frames++
	}
	return s
}

func (o *output) fulfil(s *segment, frame []byte) {
	if o.life.phase != closed {
		o.count(s, -1)
		*s = segment{bytes: frame}
		o.count(s, +1)
		o.unmade--
	}
}

// flushAndUnlock sends what the lease allows, then does whatever waited for that.
// The state's lock must not be held.
func (c *Conn) flushAndUnlock() {
	c.restsUntil = 0
	for c.output.ready() {
		now := c.server.opts.Clock.Now()
		if c.input.deaf(now) {
			c.lease.noteRequest(now) // Its pings lie unread, while what it receives tells it that all is well.
		}
		if c.lease.withholds(now, c.server.pulse.stalled(now)) {
			if c.lease.keepAliveNeeded() {
				c.proposeKeepAlive(now)
			}
			break
		}
		c.writeOnce(now)
	}
	if c.phase == finishing && c.queue.len() == 0 && c.output.size() == 0 {
		c.abort("")
	}
	frames := c.output.takeFrameCount()
	if frames > 0 {
		c.server.meter.addSent(frames)
		c.stats.Sent += frames
	}
	c.feeds.pumpIfDue()
	shut := c.output.shutOnce()
	c.settleAccount()
	resume := c.input.unpause()
	c.mu.Unlock()
	if shut {
		c.socket.Close()
	} else if resume {
		c.socket.Resume()
	}
}

// writeOnce lets go of c.mu meanwhile. Nobody else writes, since the output is not ready until the piece is written.
func (c *Conn) writeOnce(now time.Duration) {
	piece := c.output.next(now)
	c.tab.load.Bytes += int64(len(piece))
	// Shared events wait for many connections at once. A sweep that wrote them all would hold up applying.
	eager := c.output.sending.block == nil || len(piece) <= lightBytes
	c.mu.Unlock()
	n := 0
	if eager {
		n = c.socket.TryWrite(piece)
	}
	if n < len(piece) {
		c.socket.WriteLater(piece[n:])
	}
	c.mu.Lock()
	if n == len(piece) {
		c.output.written()
	}
}

// Written completes a Socket.WriteLater.
func (c *Conn) Written() {
	c.mu.Lock()
	c.output.written()
	c.flushAndUnlock()
}

func (o *output) size() int { return len(o.gathered) + o.waitingSize + len(o.sending.bytes) - o.sent }

// memory leaves out the blocks, which are charged once for all who share them.
func (o *output) memory() int { return cap(o.gathered) + o.waitingMemory + o.sending.memory() }

// making reports whether a promise is still open.
func (o *output) making() bool { return o.unmade > 0 }

func (o *output) ready() bool {
	switch {
	case o.life.phase == closed || o.inFlight > 0:
		return false
	case o.sent < len(o.sending.bytes):
		return true
	case o.waiting.len() > 0:
		return (*o.waiting.front()).promised == 0
	}
	return len(o.gathered) > 0
}

// next returns the bytes to write now.
func (o *output) next(now time.Duration) []byte {
	switch {
	case o.sent < len(o.sending.bytes):
	case o.waiting.len() > 0:
		front := &o.waiting.pop(1)[0]
		o.count(*front, -1)
		o.sending, o.sent, *front = **front, 0, nil
	default:
		o.swapBuffers()
	}
	o.inFlight, o.since = min(len(o.sending.bytes)-o.sent, writePiece), now
	return o.sending.bytes[o.sent : o.sent+o.inFlight]
}

func (o *output) swapBuffers() {
	o.gathered, o.sending.bytes, o.sent = o.sending.bytes[:0], o.gathered, 0
}

// written lets go of a segment that has been sent, unless its buffer can be filled again.
func (o *output) written() {
	o.sent, o.inFlight = o.sent+o.inFlight, 0
	switch {
	case o.sent < len(o.sending.bytes):
	case o.sending.block != nil || cap(o.sending.bytes) > maxSpare:
		o.sending.block.release()
		o.sending, o.sent = segment{}, 0
	case len(o.gathered) == 0 && cap(o.gathered) < cap(o.sending.bytes):
		o.swapBuffers() // So a client that keeps up needs only one.
	}
}

func (o *output) takeFrameCount() (frames int64) {
	frames, o.frames = o.frames, 0
	return frames
}

// shutOnce reports true the first time that it finds the connection closed.
func (o *output) shutOnce() bool {
	first := o.life.phase == closed && !o.shut
	if first {
		o.shut = true
		o.discard()
	}
	return first
}

// lastWrite is when the last write began, or 0.
func (o *output) lastWrite() time.Duration { return o.since }

func (o *output) stuck(now, patience time.Duration) bool {
	return o.inFlight > 0 && now-o.since > patience
}

// discard frees everything. The output must have nothing to send, or be closed.
func (o *output) discard() {
	o.sending.block.release()
	for _, s := range o.waiting.pop(o.waiting.len()) {
		s.block.release()
	}
	*o = output{life: o.life, since: o.since, frames: o.frames, shut: o.shut}
}
