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

// backup is the one that a connection is pulling, if next is set.
type backup struct {
	conn     *Conn
	next     func() ([]byte, error, bool)
	stop     func()
	offset   int64
	pulledAt time.Duration
	// A request waits, unread, while its chunk is being made, and is answered when it is ready.
	making, ready bool
	chunk         []byte
	err           error
}

// pull serves one request. The connection has no other outstanding.
func (b *backup) pull(r *request, body []byte, held lockLevel) outcome {
	c, d := b.conn, proto.NewDecoder(body)
	offset := d.Long()
	refuse := func(code proto.Code) outcome {
		c.output.reply(proto.ReplyHeader{Xid: r.xid, Code: code}, nil)
		return answeredNow
	}
	switch {
	case !c.login.isSuper():
		return refuse(proto.NoAuth)
	case d.Err() != nil:
		return refuse(proto.MarshallingError)
	case b.making:
		return waitForServer
	case b.err != nil:
		b.end()
		return refuse(proto.SystemError)
	case b.ready:
		c.output.reply(proto.ReplyHeader{Xid: r.xid}, append(proto.AppendInt(nil, int32(len(b.chunk))), b.chunk...))
		b.offset, b.ready = b.offset+int64(len(b.chunk)), false
		if len(b.chunk) == 0 {
			c.server.NoteBackup()
			b.end()
		}
		return answeredNow
	case offset == 0 && held != writeLocked:
		return needsWriteLock
	case offset == 0:
		b.end()
		busy := c.server.backingUp.Swap(true)
		if busy {
			return refuse(proto.Throttled)
		}
		b.next, b.stop = iter.Pull2(backupChunks(c.server.shared.State().Freeze()))
	case offset != b.offset:
		return refuse(proto.BadArguments)
	}
	b.making = true
	c.socket.Go(b.makeChunk)
	return waitForServer
}

// makeChunk begins without conn.mu: nothing changes a backup that is making a chunk.
func (b *backup) makeChunk() {
	c := b.conn
	if b.offset == 0 {
		c.server.opts.Logger.Info("sending a backup", "client", c.remote.String())
	}
	chunk, err, _ := b.next()
	c.mu.Lock()
	b.chunk, b.err, b.making, b.ready, b.pulledAt = chunk, err, false, true, c.server.opts.Clock.Now()
	if c.phase == closed {
		b.end()
	}
	c.mu.Unlock()
	c.socket.Resume()
}

// end leaves a backup that is making a chunk for makeChunk to end.
func (b *backup) end() {
	if b.underWay() && !b.making {
		b.stop()
		*b = backup{conn: b.conn}
		b.conn.server.backingUp.Store(false)
	}
}

func (b *backup) underWay() bool { return b.next != nil }

func (b *backup) endIfIdle(now time.Duration) {
	if now-b.pulledAt > backupIdle {
		b.end()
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
	if !w.stopped {
		w.stopped = !w.yield(p, nil)
	}
	if w.stopped {
		return 0, io.ErrClosedPipe
	}
	return len(p), nil
}
