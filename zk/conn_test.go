package zk_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"io"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"example.com/warren/internal/proto"
	"example.com/warren/zk"
)

func TestPingsAndSilence(t *testing.T) {
	simulate(t, func(n *fakeNetwork) {
		c := n.client("a")
		server := n.accept("")
		for range 5 {
			last := time.Now()
			xid, _ := server.expect(proto.OpPing)
			n.equal(time.Since(last) <= fakeTimeout/3, true)
			server.reply(xid, 0, proto.OK, nil)
		}
		last := time.Now()
		n.awaitState(c, zk.StateDisconnected)
		n.equal(time.Since(last), fakeTimeout*2/3)
	})
}

func TestPipelinedCallsShareAWriteAndFailTogether(t *testing.T) {
	simulate(t, func(n *fakeNetwork) {
		c := n.client("a")
		server := n.accept("")
		c.Async().Sync(n.ctx, "/", nil)
		synctest.Wait() // The writer is now stuck in its first write.
		var last *zk.Future[struct{}]
		for range 100 {
			last = c.Async().Sync(n.ctx, "/", nil)
		}
		buffer := make([]byte, 1<<16)
		one := must(server.Read(buffer))
		n.equal(must(server.Read(buffer)), 100*one)
		server.Close()
		n.is(errOf(last.Wait()), zk.ErrConnectionLoss)
	})
}

func TestUnansweredCallsAreBounded(t *testing.T) {
	simulate(t, func(n *fakeNetwork) {
		c := n.client("a")
		for range 1 << 14 {
			c.Async().Sync(n.ctx, "/", nil)
		}
		ctx, cancel := context.WithTimeout(n.ctx, time.Second)
		defer cancel()
		c.Async().Sync(ctx, "/", nil)
		n.is(ctx.Err(), context.DeadlineExceeded)
	})
}

func TestBadRepliesDropTheConnection(t *testing.T) {
	for name, misbehave := range map[string]func(*fakeConn, int32){
		"wrong xid":    func(s *fakeConn, xid int32) { s.reply(xid+1, 0, proto.OK, nil) },
		"short body":   func(s *fakeConn, xid int32) { s.reply(xid, 0, proto.OK, []byte{0, 0, 0, 9}) },
		"short header": func(s *fakeConn, _ int32) { s.write([]byte{0, 0, 0, 1, 0}) },
		"huge frame":   func(s *fakeConn, _ int32) { s.write([]byte("HTTP")) },
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(n *fakeNetwork) {
				c := n.client("a")
				server := n.accept("")
				began, get := time.Now(), c.Async().Get(n.ctx, "/", nil)
				xid, _ := server.expect(proto.OpGetData)
				misbehave(server, xid)
				n.is(errOf(get.Wait()), zk.ErrConnectionLoss)
				n.awaitState(c, zk.StateDisconnected)
				n.equal(time.Since(began), time.Duration(0))
			})
		})
	}
}

// A reply to one frame of a restore says nothing of the watches in the next.
func TestOnlyRepliesToCallsAdvanceTheZxid(t *testing.T) {
	simulate(t, func(n *fakeNetwork) {
		c := n.client("a,b")
		server := n.accept("")
		c.Async().Exists(n.ctx, "/a", nil, c.NewWatcher(nil))
		xid, _ := server.expect(proto.OpExists)
		server.reply(xid, 5, proto.NoNode, nil)
		for range 2 {
			server.Close()
			previous := server.address
			server = n.answer(false)
			n.equal(server.address == previous, false)
			hello := server.handshake(7, false, "")
			n.equal([]int64{hello.Session, hello.LastZxid}, []int64{7, 5})
			xid, d := server.expect(proto.OpSetWatches)
			n.equal([]any{d.Long(), d.Texts(), d.Texts()}, []any{int64(5), []string{}, []string{"/a"}})
			server.reply(xid, 50, proto.OK, nil)
		}
	})
}

func TestReadOnlyClientLeavesForAWritableServer(t *testing.T) {
	simulate(t, func(n *fakeNetwork) {
		c := n.client("a,b", zk.AllowReadOnly())
		n.equal(n.answer(false).handshake(1, true, "").ReadOnly, true)
		n.awaitState(c, zk.StateReadOnly)
		for _, answer := range []string{"ro", "rw"} {
			probe := n.answer(false)
			word := make([]byte, 4)
			must(io.ReadFull(probe, word))
			n.equal([]any{string(word), c.State()}, []any{"isro", zk.StateReadOnly})
			probe.write([]byte(answer))
		}
		// No quorum ever knew the first session.
		n.equal(n.answer(false).handshake(2, false, "").Session, int64(0))
		n.awaitState(c, zk.StateConnected)
		n.equal(c.Session().ID, int64(2))
	})
}

func TestServerThatRequiresAuthStillTakesAddAuth(t *testing.T) {
	simulate(t, func(n *fakeNetwork) {
		c := n.client("a")
		c.Async().AddAuth(n.ctx, "digest", []byte("a:b"), nil)
		grant := (&proto.ConnectResponse{TimeoutMs: 1000, Session: 7}).AppendFrame(nil)
		server := n.answer(false)
		server.read()
		server.write(grant)
		xid, _ := server.expect(proto.OpGetData)
		server.reply(xid, 0, proto.AuthRequired, nil)
		server = n.answer(false)
		server.read()
		server.write(grant)
		server.expect(proto.OpAuth)
	})
}

func TestBacklogBecomesOneMissedEvent(t *testing.T) {
	simulate(t, func(n *fakeNetwork) {
		c, events, proceed := n.client("a"), newRecorder(), make(chan struct{})
		server := n.accept("")
		c.Async().AddWatch(n.ctx, "/", zk.WatchRecursive, c.NewWatcher(events.record), func(error) { <-proceed })
		xid, _ := server.expect(proto.OpAddWatch)
		server.reply(xid, 1, proto.OK, nil)
		undo := c.FillBacklog()
		n.is(errOf(c.Async().Sync(n.ctx, "/", func(error) {}).Wait()), zk.ErrBacklog)
		for range 3 {
			server.write(proto.AppendEventFrame(nil, 2, proto.EventCreated, "/lost"))
		}
		synctest.Wait()
		undo()
		server.write(proto.AppendEventFrame(nil, 3, proto.EventCreated, "/kept"))
		close(proceed)
		n.equal([]string{<-events, <-events}, []string{"missed /", "created /kept"})
	})
}

func TestConnectSaysWhyItFailed(t *testing.T) {
	simulate(t, func(n *fakeNetwork) {
		c := n.client("a:1")
		n.answer(true)
		ctx, cancel := context.WithTimeout(n.ctx, time.Second)
		defer cancel()
		err := c.WaitConnected(ctx)
		n.is(err, context.DeadlineExceeded)
		n.equal(strings.Contains(err.Error(), "a:1: refused"), true)
	})
}

func TestConnectStrings(t *testing.T) {
	simulate(t, func(n *fakeNetwork) {
		for _, bad := range []string{"", " , ", "/app", "a:port", "a:70000", "::1", "a/x//y", "a//", "zk://a:1"} {
			if _, err := zk.New(bad); err == nil {
				t.Errorf("%q was accepted", bad)
			}
		}
		n.client(" a, b:1 ,[::1],[::2]:2,/app/\n")
		var dialed []string
		for range 4 {
			dialed = append(dialed, n.answer(true).address)
		}
		slices.Sort(dialed)
		n.equal(dialed, []string{"[::1]:2181", "[::2]:2", "a:2181", "b:1"})
	})
}

func TestTLSVerifiesTheNameInTheConnectString(t *testing.T) {
	source := httptest.NewTLSServer(nil) // Only for its certificate, which names example.com.
	source.Close()
	roots := x509.NewCertPool()
	roots.AddCert(source.Certificate())
	simulate(t, func(n *fakeNetwork) {
		accept := func(hosts string) (*zk.Client, *fakeConn, error) {
			c := n.client(hosts, zk.TLS(&tls.Config{RootCAs: roots}))
			server := n.answer(false)
			secure := tls.Server(server.Conn, &tls.Config{Certificates: source.TLS.Certificates, SessionTicketsDisabled: true})
			server.Conn = secure
			return c, server, secure.Handshake()
		}
		c, server, err := accept("example.com")
		n.ok(err)
		server.handshake(7, false, "")
		n.ok(c.WaitConnected(n.ctx))
		c.Detach()
		_, _, err = accept("other.invalid")
		n.equal(err != nil, true)
	})
}
