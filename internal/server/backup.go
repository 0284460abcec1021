package server

import (
	"bufio"
	"io"
	"iter"
	"time"

	"example.com/warren/internal/proto"
	"example.com/warren/internal/state"
	"example.com/warren/internal/store"
)

// A backup is encoded from a frozen image, a chunk for each request, with no
// lock held. The image keeps old nodes in memory, so a server sends one backup
// at a time and drops one that is not pulled.
const (
	backupChunk = 256 << 10
	backupIdle  = time.Minute
)

// backup is guarded by its connection's lock.
type backup struct {
	next     func() ([]byte, error, bool)
	stop     func()
	offset   int64
	pulledAt time.Duration
	// A request waits, unread, while its chunk is being made, and is answered when it is ready.
	making, ready bool
	chunk         []byte
	err           error
}

// takeBackup serves one pull. The connection has no other request outstanding.
func (c *Conn) takeBackup(r request, body []byte) outcome {
	d := proto.NewDecoder(body)
	offset, b := d.Long(), c.backup
	refuse := func(code proto.Code) outcome {
		c.reply(proto.ReplyHeader{Xid: r.xid, Code: code}, nil)
		return answeredNow
	}
	switch {
	case !c.principal.Super: // Not the caller's flags, which skipACL sets for everyone.
		return refuse(proto.NoAuth)
	case d.Err() != nil:
		return refuse(proto.MarshallingError)
	case b != nil && b.making:
		return waitForServer
	case b != nil && b.err != nil:
		c.endBackup()
		return refuse(proto.SystemError)
	case b != nil && b.ready:
		c.reply(proto.ReplyHeader{Xid: r.xid}, append(proto.AppendInt(nil, int32(len(b.chunk))), b.chunk...))
		if b.offset, b.ready = b.offset+int64(len(b.chunk)), false; len(b.chunk) == 0 {
			c.endBackup()
		}
		return answeredNow
	case offset == 0 && c.held != exclusive:
		c.hold(exclusive)
		return tryAgain
	case offset == 0:
		if c.endBackup(); !c.server.backingUp.CompareAndSwap(false, true) {
			return refuse(proto.Throttled)
		}
		b = &backup{}
		b.next, b.stop = iter.Pull2(backupChunks(c.server.state.Freeze()))
		c.backup = b
	case b == nil || offset != b.offset:
		return refuse(proto.BadArguments)
	}
	b.making = true
	c.socket.Go(func() { c.makeChunk(b) })
	return waitForServer
}

func (c *Conn) makeChunk(b *backup) {
	if b.offset == 0 {
		c.server.opts.Logger.Info("sending a backup", "client", c.remote.String())
	}
	chunk, err, _ := b.next()
	c.mu.Lock()
	b.chunk, b.err, b.making, b.ready, b.pulledAt = chunk, err, false, true, c.server.opts.Clock.Now()
	if c.phase == closed {
		c.endBackup()
	}
	c.mu.Unlock()
	c.socket.Resume()
}

// endBackup leaves a backup that is making a chunk for makeChunk to end.
func (c *Conn) endBackup() {
	if b := c.backup; b != nil && !b.making {
		b.stop()
		c.backup = nil
		c.server.backingUp.Store(false)
	}
}

func (c *Conn) endIdleBackup(now time.Duration) {
	if c.backup != nil && now-c.backup.pulledAt > backupIdle {
		c.endBackup()
	}
}

// backupChunks yields the bytes of a backup file. A chunk lasts until the next is asked for.
func backupChunks(image *state.Image) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		chunks := &chunkWriter{yield: yield}
		w := bufio.NewWriterSize(chunks, backupChunk)
		err := store.EncodeSnapshot(w, 0, 0, image.Encode)
		if err == nil {
			err = w.Flush()
		}
		if err != nil && !chunks.stopped {
			yield(nil, err)
		}
	}
}

type chunkWriter struct {
	yield   func([]byte, error) bool
	stopped bool
}

func (w *chunkWriter) Write(p []byte) (int, error) {
	if w.stopped = w.stopped || !w.yield(p, nil); w.stopped {
		return 0, io.ErrClosedPipe
	}
	return len(p), nil
}
