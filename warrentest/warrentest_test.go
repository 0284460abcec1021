package warrentest_test

import (
	"testing"
	"time"

	"go.uber.org/goleak"

	"example.com/warren/internal/proto"
	"example.com/warren/test/wire"
	"example.com/warren/warrentest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func open(t *testing.T, addr string) *wire.Conn {
	t.Helper()
	c, err := wire.Open(addr, time.Minute)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { c.Close() })
	return c
}

func want(t *testing.T, c *wire.Conn, code proto.Code, request wire.Request) {
	t.Helper()
	if reply, err := c.Call(request); err != nil || reply.Code != code {
		t.Fatalf("got %v, %v; want %v", reply.Code, err, code)
	}
}

func TestDataSurvivesRestartOfEachMember(t *testing.T) {
	for _, members := range []int{1, 3} {
		start := time.Now()
		s := warrentest.Start(t, warrentest.Members(members))
		t.Logf("%d started in %v", members, time.Since(start))
		want(t, open(t, s.Addr(0)), proto.OK, wire.Create("/a", nil, proto.ModePersistent))
		for i := range members {
			s.Restart(i)
			want(t, open(t, s.Addr(i)), proto.OK, wire.Exists("/a", false))
		}
	}
}

func TestStoppingTheLeaderElectsAnother(t *testing.T) {
	s := warrentest.Start(t, warrentest.Members(3))
	first := s.Leader()
	c := open(t, s.Addr((first+1)%3))
	s.Stop(first)
	want(t, c, proto.OK, wire.Create("/a", nil, proto.ModePersistent))
	second := s.Leader()
	if second == first || second < 0 {
		t.Fatalf("leader %d followed %d", second, first)
	}
	if s.Stop(second); s.Leader() != -1 {
		t.Fatal("a leader without a majority")
	}
}

func TestExpireSessionAndDropConnections(t *testing.T) {
	s := warrentest.Start(t, warrentest.Members(3))
	owner := open(t, s.Addr(0))
	want(t, owner, proto.OK, wire.Create("/e", nil, proto.ModeEphemeral))
	s.DropConnections()
	if _, err := owner.Receive(); err == nil {
		t.Fatal("the connection is still open")
	}
	other := open(t, s.Addr(1))
	want(t, other, proto.OK, wire.Exists("/e", false))
	s.ExpireSession(owner.Resumption().Session)
	want(t, other, proto.NoNode, wire.Exists("/e", false))
}

func TestBadOptionsAreErrors(t *testing.T) {
	for _, option := range []warrentest.Option{warrentest.Members(0), warrentest.Setting("tickTime", "soon")} {
		if s, err := warrentest.New(option); err == nil {
			s.Close()
			t.Error("a bad option was accepted")
		}
	}
}
