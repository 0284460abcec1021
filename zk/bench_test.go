package zk_test

import (
	"bufio"
	"context"
	"encoding/binary"
	"io"
	"net"
	"sync/atomic"
	"testing"

	"example.com/warren/internal/proto"
	"example.com/warren/zk"
)

// countingConn counts writes, each of which would be a system call.
type countingConn struct {
	net.Conn
	writes *atomic.Int64
}

func (c countingConn) Write(p []byte) (int, error) {
	c.writes.Add(1)
	return c.Conn.Write(p)
}

// answerGets replies to everything with a node of 100 bytes, without allocating.
func answerGets(conn net.Conn) {
	reader, frame := bufio.NewReaderSize(conn, 1<<16), make([]byte, 1<<10)
	node := proto.AppendStat(proto.AppendBuffer(nil, make([]byte, 100)), &proto.Stat{Czxid: 1})
	out := (&proto.ConnectResponse{TimeoutMs: 30_000, Session: 1}).AppendFrame(nil)
	for first := true; ; first = false {
		if _, err := io.ReadFull(reader, frame[:4]); err != nil {
			return
		}
		if _, err := io.ReadFull(reader, frame[:binary.BigEndian.Uint32(frame)]); err != nil {
			return
		}
		if !first {
			reply, start := proto.BeginReply(out, proto.ReplyHeader{Xid: int32(binary.BigEndian.Uint32(frame))})
			out = proto.EndFrame(append(reply, node...), start)
		}
		if reader.Buffered() == 0 {
			_, _ = conn.Write(out) // The next read fails too.
			out = out[:0]
		}
	}
}

// BenchmarkPipelinedGet measures the client's own cost.
func BenchmarkPipelinedGet(b *testing.B) {
	var writes atomic.Int64
	c := must(zk.Connect(b.Context(), "fake", zk.Dialer(func(context.Context, string, string) (net.Conn, error) {
		near, far := net.Pipe()
		go answerGets(far)
		return countingConn{near, &writes}, nil
	})))
	defer c.Close()
	b.ReportAllocs()
	var window [256]*zk.Future[zk.Node]
	for i := 0; b.Loop(); i = (i + 1) % len(window) {
		if window[i] != nil {
			must(window[i].Wait())
		}
		window[i] = c.Async().Get(b.Context(), "/a/node", nil)
	}
	b.ReportMetric(float64(b.N)/float64(writes.Load()), "calls/write")
}
