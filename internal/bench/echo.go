package bench

import (
	"context"
	"encoding/binary"
	"encoding/hex"
	"net"
	"sync"
	"sync/atomic"

	"example.com/warren/internal/proto"
)

// echo makes up replies that pass this package's checks, and stores no node.
type echo struct {
	valueSize atomic.Int32 // of the latest create

	mu       sync.Mutex
	sessions map[int64]*echoSession
	lastID   int64
	watchers map[string][]net.Conn
	watched  atomic.Bool // spares writes the lock
}

// echoSession is locked by the connection that serves it.
type echoSession struct {
	sync.Mutex
	writes int32
}

// Echo answers this package's workloads on listener, doing no other work, until
// ctx ends. What they measure against it is the ceiling for any server.
func Echo(ctx context.Context, listener net.Listener) error {
	e := &echo{sessions: map[int64]*echoSession{}, watchers: map[string][]net.Conn{}}
	var wg sync.WaitGroup
	defer wg.Wait()
	serving, stop := context.WithCancel(ctx)
	defer stop()
	context.AfterFunc(serving, func() { listener.Close() })
	for {
		conn, err := listener.Accept()
		if err != nil {
			if ctx.Err() != nil {
				err = nil
			}
			return err
		}
		wg.Go(func() {
			defer context.AfterFunc(serving, func() { conn.Close() })()
			defer conn.Close()
			_ = e.serve(conn) // Every connection ends in an error.
		})
	}
}

func (e *echo) serve(conn net.Conn) error {
	in := frames{buffer: make([]byte, 32<<10)}
	frame, err := in.await(conn)
	if err != nil {
		return err
	}
	d := proto.NewDecoder(frame)
	hello := d.ConnectRequest()
	id, session := e.open(hello.Session)
	session.Lock()
	defer session.Unlock()
	welcome := proto.ConnectResponse{TimeoutMs: hello.TimeoutMs, Session: id, HasReadOnly: hello.HasReadOnly}
	for out := welcome.AppendFrame(nil); ; {
		if len(out) > 0 {
			if _, err := conn.Write(out); err != nil {
				return err
			}
		}
		if err := in.fill(conn); err != nil {
			return err
		}
		out = out[:0]
		for frame := in.next(); frame != nil; frame = in.next() {
			out = e.answer(out, frame, conn, session)
		}
	}
}

func (e *echo) open(id int64) (int64, *echoSession) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.sessions[id] == nil {
		e.lastID++
		id = e.lastID
		e.sessions[id] = &echoSession{}
	}
	return id, e.sessions[id]
}

func (e *echo) answer(out, frame []byte, conn net.Conn, session *echoSession) []byte {
	d := proto.NewDecoder(frame)
	xid, op, path := d.Int(), proto.Op(d.Int()), d.Buffer()
	if op == proto.OpSetData {
		session.writes++
		if e.watched.Load() {
			out = e.fire(out, path, conn)
		}
	}
	stat := proto.Stat{Mzxid: int64(session.writes), Version: session.writes, DataLength: e.valueSize.Load()}
	out, start := proto.BeginReply(out, proto.ReplyHeader{Xid: xid, Zxid: stat.Mzxid})
	switch op {
	case proto.OpCreate:
		e.valueSize.Store(int32(len(d.Buffer())))
		out = proto.AppendBuffer(out, path)
	case proto.OpSync:
		out = proto.AppendBuffer(out, path)
	case proto.OpGetData:
		if d.Bool() {
			e.watch(path, conn)
		}
		var name [4]byte
		_, _ = hex.Decode(name[:], path[max(len(path)-2*len(name), 0):]) // Only leaves are read.
		out = appendValue(proto.AppendInt(out, stat.DataLength), binary.BigEndian.Uint32(name[:]), 0, int(stat.DataLength))
		out = proto.AppendStat(out, &stat)
	case proto.OpSetData:
		out = proto.AppendStat(out, &stat)
	}
	return proto.EndFrame(out, start)
}

func (e *echo) watch(path []byte, conn net.Conn) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.watchers[string(path)] = append(e.watchers[string(path)], conn)
	e.watched.Store(true)
}

// fire tells path's watchers. The writer's own event goes to out, ahead of its reply.
func (e *echo) fire(out, path []byte, writer net.Conn) []byte {
	e.mu.Lock()
	watchers := e.watchers[string(path)]
	delete(e.watchers, string(path))
	e.watched.Store(len(e.watchers) > 0)
	e.mu.Unlock()
	event := proto.AppendEventFrame(nil, -1, proto.EventDataChanged, string(path))
	for _, conn := range watchers {
		if conn == writer {
			out = append(out, event...)
		} else {
			_, _ = conn.Write(event) // A broken connection's own goroutine will notice.
		}
	}
	return out
}
