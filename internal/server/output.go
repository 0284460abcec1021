package server

import (
	"fmt"
	"time"

	"example.com/warren/internal/proto"
)

// writePiece bounds one write, so that progress shows and the lease is checked between pieces.
const writePiece = 512 << 10

// output is a connection's unsent bytes: one buffer fills while the other is sent.
type output struct {
	gathered []byte
	sending  []byte
	sent     int // of sending
	// inFlight is the size of the write that is under way, which began at since.
	inFlight int
	since    time.Duration
	frames   int64 // not yet counted in the statistics
	shut     bool
}

func (o *output) size() int { return len(o.gathered) + len(o.sending) - o.sent }

// next returns the bytes to write now.
func (o *output) next(now time.Duration) []byte {
	if o.sent == len(o.sending) {
		o.gathered, o.sending, o.sent = emptied(o.sending), o.gathered, 0
	}
	o.inFlight, o.since = min(len(o.sending)-o.sent, writePiece), now
	return o.sending[o.sent : o.sent+o.inFlight]
}

// reply appends a reply whose body is ready.
func (c *Conn) reply(header proto.ReplyHeader, body []byte) {
	out, start := proto.BeginReply(c.output.gathered, header)
	c.emit(proto.EndFrame(append(out, body...), start))
}

// emit takes the gathered output with one more frame at its end.
func (c *Conn) emit(out []byte) {
	if c.phase == closed {
		return
	}
	// One reply may be of any size, so the limit is on what was there before.
	if c.output.size() > maxOutput {
		c.abort(fmt.Sprintf("it reads too slowly: over %d MiB of replies and events were waiting", maxOutput>>20))
		return
	}
	c.output.gathered = out
	c.output.frames++
}

// Written completes a Socket.WriteLater.
func (c *Conn) Written() {
	c.mu.Lock()
	c.output.sent, c.output.inFlight = c.output.sent+c.output.inFlight, 0
	c.flushAndUnlock()
}

func (c *Conn) flush() {
	c.mu.Lock()
	c.flushAndUnlock()
}

// flushAndUnlock sends what the lease allows, then does whatever waited for that.
// The state's lock must not be held.
func (c *Conn) flushAndUnlock() {
	o := &c.output
	for c.phase != closed && o.inFlight == 0 && o.size() > 0 {
		now := c.server.opts.Clock.Now()
		if c.paused != taken || c.away.Load() {
			c.cover(now) // Its pings lie unread, while what it receives tells it that all is well.
		}
		if c.withholds(now) {
			break
		}
		piece := o.next(now)
		c.mu.Unlock()
		n := c.socket.TryWrite(piece)
		if n < len(piece) {
			c.socket.WriteLater(piece[n:])
		}
		c.mu.Lock()
		if n == len(piece) {
			o.sent, o.inFlight = o.sent+n, 0
		}
	}
	if c.phase == finishing && c.queue.len() == 0 && o.size() == 0 {
		c.abort("")
	}
	shut := c.phase == closed && !o.shut
	o.shut = o.shut || shut
	resume := c.mayResume()
	if resume {
		c.paused = taken
	}
	if o.frames > 0 {
		c.server.meter.sent.Add(o.frames)
		c.stats.Sent, o.frames = c.stats.Sent+o.frames, 0
	}
	c.pumpFeedsIfDue()
	c.mu.Unlock()
	if shut {
		c.socket.Close()
	} else if resume {
		c.socket.Resume()
	}
}
