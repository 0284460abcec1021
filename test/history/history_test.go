package history

import (
	"slices"
	"testing"
	"time"

	"example.com/warren/internal/proto"
	"example.com/warren/test/wire"
)

// script writes a history by hand, a millisecond a step. It starts with /a at zxid 1.
type script struct {
	History
	now time.Duration
}

func (s *script) tick() time.Duration {
	s.now += time.Millisecond
	return s.now
}

func (s *script) connect(session int64) *Conn {
	c := s.Open("client", "server", s.tick())
	c.Sent(s.tick(), (&proto.ConnectRequest{}).AppendFrame(nil))
	c.Received(s.tick(), (&proto.ConnectResponse{Session: session, TimeoutMs: 3000}).AppendFrame(nil))
	return c
}

func (s *script) send(c *Conn, r wire.Request) {
	out, start := proto.BeginRequest(nil, 1, r.Op)
	c.Sent(s.tick(), proto.EndFrame(append(out, r.Body...), start))
}

func (s *script) call(c *Conn, r wire.Request, zxid int64, reply []byte) {
	s.send(c, r)
	out, start := proto.BeginReply(nil, proto.ReplyHeader{Xid: 1, Zxid: zxid})
	for _, b := range proto.EndFrame(append(out, reply...), start) {
		c.Received(s.now+1, []byte{b})
	}
}

// version is /a as zxid left it.
func version(zxid int64, data string) proto.Change {
	kind := proto.ChangeData
	if zxid == 1 {
		kind = proto.ChangeCreated
	}
	return proto.Change{Type: kind, Path: "/a", Data: []byte(data), Stat: proto.Stat{Mzxid: zxid, Version: int32(zxid - 1)}}
}

func (s *script) commit(zxid int64, data string) { s.Commit(zxid, []proto.Change{version(zxid, data)}) }

func (s *script) acknowledge(c *Conn, zxid int64, data string) {
	s.call(c, wire.SetData("/a", []byte(data)), zxid, proto.AppendStat(nil, new(version(zxid, data).Stat)))
}

func (s *script) set(c *Conn, zxid int64, data string) {
	s.commit(zxid, data)
	s.acknowledge(c, zxid, data)
}

func (s *script) get(c *Conn, watch bool, zxid int64, data string) {
	s.call(c, wire.GetData("/a", watch), zxid, proto.AppendStat(proto.AppendBuffer(nil, []byte(data)), new(version(zxid, data).Stat)))
}

func (s *script) sync(c *Conn, zxid int64) { s.call(c, wire.Sync(), zxid, nil) }

func (s *script) event(c *Conn, zxid int64) {
	c.Received(s.tick(), proto.AppendEventFrame(nil, zxid, proto.EventDataChanged, "/a"))
}

func (s *script) subscribe(c *Conn) {
	s.call(c, wire.Request{Op: proto.OpSubscribe, Body: proto.AppendSubscribe(nil, &proto.Subscribe{Path: "/a"})}, 1, proto.AppendLong(nil, 1))
}

func (s *script) push(c *Conn, zxid int64, data string) {
	header := proto.FeedHeader{Kind: proto.FeedChanges, Zxid: zxid, Last: true}
	c.Received(s.tick(), proto.AppendFeedFrame(nil, proto.OK, header, []proto.Change{version(zxid, data)}))
}

func TestEachCheckCanFail(t *testing.T) {
	for _, test := range []struct {
		check string
		story func(s *script, a, b *Conn)
	}{
		{"", func(s *script, a, b *Conn) {
			s.subscribe(b)
			s.get(b, true, 1, "first")
			s.set(a, 2, "x")
			s.get(b, false, 1, "first") // Stale, which a read may be.
			s.event(b, 2)
			s.push(b, 2, "x")
			s.sync(b, 2)
			s.get(b, false, 2, "x")
			s.send(a, wire.SetData("/a", []byte("lost reply")))
			s.commit(3, "lost reply")
			s.sync(b, 3)
			s.get(b, false, 3, "lost reply")
		}},
		{"replicas-agree", func(s *script, _, _ *Conn) { s.commit(1, "other") }},
		{"durable", func(s *script, a, _ *Conn) { s.acknowledge(a, 2, "x") }},
		{"durable", func(s *script, _, _ *Conn) { s.Final(Final{Zxid: 1}) }},
		{"at-most-once", func(s *script, a, _ *Conn) { s.set(a, 2, "x"); s.commit(3, "x") }},
		{"right-answer", func(s *script, a, _ *Conn) { s.get(a, false, 1, "invented") }},
		{"connection-order", func(s *script, a, _ *Conn) {
			s.sync(a, 1)
			s.send(a, wire.SetData("/a", []byte("skipped")))
			s.send(a, wire.SetData("/a", []byte("x")))
			s.commit(2, "x")
		}},
		{"linearizable", func(s *script, a, b *Conn) { s.set(a, 3, "y"); s.set(b, 2, "x") }},
		{"linearizable", func(s *script, a, _ *Conn) { // The zxids are in order, so only the search finds it.
			s.commit(2, "x")
			s.call(a, wire.SetData("/a", []byte("x")), 2, proto.AppendStat(nil, &proto.Stat{Version: 7}))
		}},
		{"sync-is-current", func(s *script, a, b *Conn) { s.set(a, 2, "x"); s.sync(b, 1) }},
		{"never-backwards", func(s *script, a, _ *Conn) { s.set(a, 2, "x"); s.get(s.connect(1), false, 1, "first") }},
		{"old-connection-is-fenced", func(s *script, a, _ *Conn) {
			s.send(a, wire.SetData("/a", []byte("x")))
			s.sync(s.connect(1), 1)
			s.commit(2, "x")
		}},
		{"watch-once", func(s *script, a, b *Conn) { s.set(a, 2, "x"); s.event(b, 2) }},
		{"watch-before-reply", func(s *script, a, _ *Conn) { s.get(a, true, 1, "first"); s.set(a, 2, "x") }},
		{"watch-order", func(s *script, a, b *Conn) {
			s.call(b, wire.Build(proto.OpAddWatch, "/", proto.AddWatchRecursive), 1, nil)
			s.set(a, 2, "x")
			s.set(a, 3, "y")
			s.event(b, 3)
		}},
		{"watch-catch-up", func(s *script, a, b *Conn) {
			s.set(a, 2, "x")
			s.call(b, wire.Build(proto.OpSetWatches, int64(1), []string{"/a"}, []string{}, []string{}), 2, nil)
		}},
		{"feed-exact", func(s *script, a, b *Conn) { s.subscribe(b); s.set(a, 2, "x"); s.set(a, 3, "y"); s.push(b, 3, "y") }},
		{"feed-exact", func(s *script, a, b *Conn) { s.subscribe(b); s.set(a, 2, "x"); s.push(b, 2, "x"); s.push(b, 2, "x") }},
		{"no-orphan", func(s *script, a, _ *Conn) {
			s.Commit(2, []proto.Change{{Type: proto.ChangeCreated, Path: "/e", Stat: proto.Stat{Czxid: 2, EphemeralOwner: 1}}})
			s.call(a, wire.Request{Op: proto.OpCloseSession}, 3, nil)
		}},
		{"one-lock-holder", func(s *script, _, _ *Conn) {
			s.Held("/l", "a", 1, 9)
			s.Held("/l", "a", 2, 3)
			s.Held("/l", "b", 8, 10)
		}},
		{"disconnect-before-expiry", func(s *script, a, _ *Conn) {
			s.now += 2 * time.Second
			s.get(a, false, 1, "first")
			s.Expired(1, 3500*time.Millisecond)
		}},
		{"no-early-expiry", func(s *script, _, _ *Conn) { s.Expired(1, 2500*time.Millisecond) }},
		{"invisible-election", func(s *script, a, _ *Conn) { a.Closed(s.tick()); s.ShortElection(0, time.Second, []string{"server"}) }},
		{"invisible-election", func(s *script, a, _ *Conn) {
			s.send(a, wire.Sync())
			s.ShortElection(0, time.Second, []string{"server"})
		}},
		{"equal-digests", func(s *script, _, _ *Conn) {
			for digest := range uint64(2) {
				s.Final(Final{Zxid: 1, Digest: digest, Nodes: map[string]proto.Change{"/a": version(1, "first")}})
			}
		}},
		{"progress", func(s *script, a, _ *Conn) { s.set(a, 2, "x"); s.Healed(s.tick()) }},
	} {
		s := &script{}
		s.commit(1, "first")
		test.story(s, s.connect(1), s.connect(2))
		found := s.Check()
		if (len(found) == 0) != (test.check == "") || slices.ContainsFunc(found, func(v Violation) bool { return v.Check != test.check }) {
			t.Errorf("want only %q to fail, got %v", test.check, found)
		}
	}
}
