package zk_test

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"testing"
	"testing/synctest"
	"time"

	"example.com/warren/internal/proto"
	"example.com/warren/zk"
)

// The fake servers here follow a script on a fake clock, for what a real server
// cannot be made to do on demand.

const fakeTimeout = 12 * time.Second

type fakeNetwork struct {
	*fixture
	dials chan *fakeConn
}

type fakeConn struct {
	net.Conn
	f       *fixture
	address string
	refuse  chan bool
}

func simulate(t *testing.T, script func(*fakeNetwork)) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		script(&fakeNetwork{&fixture{T: t, ctx: ctx}, make(chan *fakeConn)})
	})
}

func (n *fakeNetwork) client(hosts string, options ...zk.Option) *zk.Client {
	c := must(zk.New(hosts, append(options, zk.SessionTimeout(fakeTimeout), zk.Dialer(n.dial))...))
	n.Cleanup(func() { c.Detach() })
	return c
}

func (n *fakeNetwork) dial(ctx context.Context, _, address string) (net.Conn, error) {
	near, far := net.Pipe()
	server := &fakeConn{far, n.fixture, address, make(chan bool)}
	select {
	case n.dials <- server:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if <-server.refuse {
		return nil, errors.New("refused")
	}
	return near, nil
}

func (n *fakeNetwork) answer(refuse bool) *fakeConn {
	server := receive(n.fixture, n.dials)
	server.refuse <- refuse
	return server
}

// accept takes the next connection as far as the client's first call.
func (n *fakeNetwork) accept(features string) *fakeConn {
	server := n.answer(false)
	server.handshake(7, false, features)
	return server
}

func (s *fakeConn) handshake(session int64, readOnly bool, features string) proto.ConnectRequest {
	hello := s.read().ConnectRequest()
	s.write((&proto.ConnectResponse{
		TimeoutMs: int32(fakeTimeout.Milliseconds()), Session: session, ReadOnly: readOnly, HasReadOnly: true,
	}).AppendFrame(nil))
	xid, _ := s.expect(proto.OpGetData)
	s.reply(xid, 99, proto.OK, proto.AppendStat(proto.AppendString(nil, features), &proto.Stat{}))
	return hello
}

func (s *fakeConn) read() *proto.Decoder {
	s.f.Helper()
	var size uint32
	s.f.ok(binary.Read(s, binary.BigEndian, &size))
	frame := make([]byte, size)
	s.f.ok(errOf(io.ReadFull(s, frame)))
	return new(proto.NewDecoder(frame))
}

func (s *fakeConn) write(frame []byte) {
	s.f.Helper()
	s.f.ok(errOf(s.Write(frame)))
}

// expect reads a request. It answers pings on the way, unless it expects one.
func (s *fakeConn) expect(want proto.Op) (int32, *proto.Decoder) {
	s.f.Helper()
	for {
		d := s.read()
		xid, op := d.Int(), proto.Op(d.Int())
		if op != proto.OpPing || want == op {
			s.f.equal(op, want)
			return xid, d
		}
		s.reply(xid, 0, proto.OK, nil)
	}
}

func (s *fakeConn) reply(xid int32, zxid int64, code proto.Code, body []byte) {
	frame, start := proto.BeginReply(nil, proto.ReplyHeader{Xid: xid, Zxid: zxid, Code: code})
	s.write(proto.EndFrame(append(frame, body...), start))
}
