package ensemble

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"example.com/warren/internal/proto"
	"example.com/warren/test/harness"
	"example.com/warren/test/wire"
	"example.com/warren/zk"
)

func TestAnyServerTakesWritesAndNotifiesItsOwnClients(t *testing.T) {
	t.Parallel()
	e := start(t, harness.Options{Members: 4, Observers: 1})
	var conns []*wire.Conn
	for _, m := range e.Members {
		conns = append(conns, open(t, m))
	}
	do(t, conns[0], wire.Create("/a", nil, proto.ModePersistent))
	for i, writer := range conns {
		for _, c := range conns {
			do(t, c, wire.Sync())
			do(t, c, wire.GetData("/a", true))
		}
		do(t, writer, wire.SetData("/a", fmt.Append(nil, i)))
		for _, c := range conns {
			event, err := c.NextEvent()
			must(t, err)
			if data := do(t, c, wire.GetData("/a", false)).Buffer(); event.Path != "/a" || string(data) != fmt.Sprint(i) {
				t.Errorf("after write %d: event %+v, data %q", i, event, data)
			}
		}
	}
}

func TestObserversServeAndDoNotVote(t *testing.T) {
	t.Parallel()
	e := start(t, harness.Options{Members: 6, Observers: 3})
	voters, observers := e.Members[:3], e.Members[3:]
	for _, m := range observers {
		awaitMode(t, m, "observer")
	}
	create(t, observers[0], "/a", "through an observer")
	voters[0].Kill()
	voters[1].Kill()
	for _, m := range e.Members[2:] { // Four of six servers, but one of three voters.
		awaitNotServing(t, m)
	}
	for _, m := range observers {
		m.Kill()
	}
	launch(t, voters[0]) // Two of six, but two of three.
	expectData(t, "/a", "through an observer", voters[0], voters[2])
}

func TestSrvrReportsTheModeAndNoServiceWithoutAQuorum(t *testing.T) {
	t.Parallel()
	e := startThree(t)
	harness.Eventually(t, "a leader and two followers", func() bool {
		_, others := roles(t, e)
		return others[0].Mode() == "follower" && others[1].Mode() == "follower"
	})
	leader, others := roles(t, e)
	others[0].Kill()
	others[1].Kill()
	awaitNotServing(t, leader)
	if c, err := wire.Open(leader.Addr, longSession); err == nil {
		c.Close()
		t.Error("a server without a quorum opened a session")
	}
	launch(t, others[0])
	awaitServing(t, leader, others[0])
}

func TestSessionMovesWithItsEphemeralsAndTheOldConnectionCannotWrite(t *testing.T) {
	t.Parallel()
	e, network := startPartitionable(t)
	leader, others := roles(t, e)
	old := open(t, others[0])
	do(t, old, wire.Create("/mine", nil, proto.ModeEphemeral))

	// The old server takes the write, and the leader gets it only after the move.
	network.Isolate(others[0])
	xid, err := old.Send(wire.Create("/late", nil, proto.ModePersistent))
	must(t, err)
	moved := shake(t, others[1], old.Resumption())
	network.Heal()
	if reply, err := old.Await(xid); err == nil && reply.Code != proto.SessionMoved {
		t.Errorf("the old connection's write got %v", reply.Code)
	}
	open(t, others[0]) // All that this server proposed earlier has been applied.
	do(t, moved, wire.Sync())
	if reply, err := moved.Call(wire.Exists("/late", false)); err != nil || reply.Code != proto.NoNode {
		t.Errorf("the old connection's write landed: %v, %v", reply.Code, err)
	}
	if stat := do(t, moved, wire.Exists("/mine", false)).Stat(); stat.EphemeralOwner != old.Session.Session {
		t.Errorf("the ephemeral belongs to %#x", stat.EphemeralOwner)
	}
	do(t, moved, wire.Build(proto.OpCloseSession))
	if reply, err := open(t, leader).Call(wire.Exists("/mine", false)); err != nil || reply.Code != proto.NoNode {
		t.Errorf("the ephemeral outlived its session: %v, %v", reply.Code, err)
	}
}

func TestClientThatOnlyReadsOnAFollowerNeverExpires(t *testing.T) {
	t.Parallel()
	const timeout = 6 * time.Second
	e := startThree(t)
	_, others := roles(t, e)
	reader, ctx := connect(t, timeout, others[0]), patient(t)
	_, err := reader.Create(ctx, "/reader", nil, zk.Ephemeral)
	must(t, err)
	// The reads leave no gap for a ping. A younger, silent session shows when expiry is due.
	do(t, shake(t, others[0], wire.NewSession(timeout+time.Second)), wire.Create("/silent", nil, proto.ModeEphemeral))
	harness.Eventually(t, "the silent session to expire", func() bool {
		stat, err := reader.Exists(ctx, "/silent")
		if !errors.Is(err, zk.ErrConnectionLoss) {
			must(t, err)
		}
		return err == nil && stat == nil
	})
	read(t, others[1], "/reader")
}

func TestFiveServersOutliveTwo(t *testing.T) {
	t.Parallel()
	e := start(t, harness.Options{Members: 5})
	load, alive := startLoad(t, e.Members...), e.Members
	for range 2 {
		leader := harness.Leader(t, e)
		leader.Kill()
		alive = except(alive, leader)
		load.awaitProgress()
	}
	alive[0].Kill()
	awaitNotServing(t, alive[1])
	awaitNotServing(t, alive[2])
	must(t, e.Start())
	load.finish(e.Members...)
}
