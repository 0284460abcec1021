package server

import (
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"example.com/warren/internal/proto"
	"example.com/warren/test/wire"
)

func TestTimeoutIsClamped(t *testing.T) {
	r := newRig(t)
	owner := r.open()
	for asked, want := range map[int32]int32{math.MinInt32: 4000, 0: 4000, 3999: 4000, 4001: 4001, 40001: 40000, math.MaxInt32: 40000} {
		for _, hello := range []proto.ConnectRequest{wire.NewSession(0), owner.resumption()} {
			hello.TimeoutMs = asked
			granted := r.greet(hello).session
			stored, _ := r.state.Session(granted.Session)
			equal(t, "the timeout granted and stored", [2]int32{granted.TimeoutMs, stored.TimeoutMs}, [2]int32{want, want})
		}
	}
}

func TestHandshakeEchoesTheReadOnlyByte(t *testing.T) {
	for hasByte, size := range map[bool]int{false: 36, true: 37} {
		c := newRig(t).dial()
		c.write((&proto.ConnectRequest{HasReadOnly: hasByte, ReadOnly: hasByte}).AppendFrame(nil))
		frame := c.frame()
		equal(t, "the answer's size", len(frame), size)
		d := proto.NewDecoder(frame)
		equal(t, "read-only", d.ConnectResponse().ReadOnly, false)
	}
}

func TestRequestsMayFollowTheHandshakeAtOnce(t *testing.T) {
	c, hello := newRig(t).dial(), wire.NewSession(timeout)
	c.write(append(hello.AppendFrame(nil), c.encode(create("/a"), ping)...))
	c.takeSession()
	equal(t, "a ping's xid", c.hears("OK, OK")[1].Xid, proto.XidPing)
}

func TestClientThatHasSeenMoreIsTurnedAway(t *testing.T) {
	r := newRig(t)
	owner := r.open()
	for _, hello := range []proto.ConnectRequest{wire.NewSession(timeout), owner.resumption()} {
		hello.LastZxid = r.state.Zxid() + 1
		c := r.greet(hello)
		c.hears("closed")
		equal(t, "the answer", c.session, proto.ConnectResponse{})
		r.logged("it has seen zxid")
	}
	owner.do(create("/a"))
}

func TestWrongPasswordLeavesTheOwnerAlone(t *testing.T) {
	r := newRig(t)
	owner, other := r.open(), r.open()
	right := owner.session.Password[:]
	for _, password := range [][]byte{nil, {}, make([]byte, 16), other.session.Password[:], right[:15], append(slices.Clone(right), 0)} {
		hello := owner.resumption()
		hello.Password = password
		c := r.greet(hello)
		equal(t, "the answer", c.session, proto.ConnectResponse{HasReadOnly: true})
		c.hears("closed")
		owner.do(wire.Sync())
	}
}

func TestPasswordDoesNotFollowFromTheID(t *testing.T) {
	a, b := newRig(t).open().session, newRig(t).open().session
	if a.Session != b.Session || a.Password == b.Password {
		t.Fatalf("two like servers granted %+v and %+v", a, b)
	}
}

func TestResumeClosesTheOldConnectionAndVoidsItsLaterWrites(t *testing.T) {
	r := newRig(t)
	old := r.open(wire.Create("/e", nil, proto.ModeEphemeral))
	r.stall(true)
	c := r.greet(old.resumption())
	old.send(create("/late"))
	r.stall(false)
	c.takeSession()
	equal(t, "the session", c.session, old.session)
	old.hears("closed")
	c.gets("OK, NoNode", wire.Exists("/e", false), wire.Exists("/late", false))
}

func TestDelayedResumeDoesNotTakeTheSessionFromANewerOne(t *testing.T) {
	r := newRig(t)
	first := r.open()
	r.stall(true)
	stale := r.greet(first.resumption())
	delayed := r.unapplied
	r.unapplied, r.stalled = nil, false
	r.pass(timeout / 2)
	newer := r.greet(first.resumption())
	r.Submit(delayed)
	r.settle()
	stale.hears("closed")
	newer.do(create("/a"))
}

func TestCloseSessionSendsEventsThenItsReplyThenCloses(t *testing.T) {
	r := newRig(t)
	c := r.open(wire.Create("/e", nil, proto.ModeEphemeral), wire.Exists("/e", true))
	c.gets("deleted /e, OK, closed", closeSession, create("/after"))
	equal(t, "a resume", r.greet(c.resumption()).session.TimeoutMs, 0)
	r.open().gets("NoNode", wire.Exists("/after", false))
	r.logged()
}

func TestExpiryClosesTheConnectionAndVoidsACreateInFlight(t *testing.T) {
	r := newRig(t)
	c := r.open(wire.Create("/e", nil, proto.ModeEphemeral))
	watcher := r.open(wire.Exists("/e", true))
	r.stall(true)
	r.expire(c)
	c.send(wire.Create("/late", nil, proto.ModeEphemeral))
	r.stall(false)
	c.hears("closed")
	watcher.gets("deleted /e, NoNode", wire.Exists("/late", false))
	equal(t, "a resume", r.greet(c.resumption()).session, proto.ConnectResponse{HasReadOnly: true})
}

func TestInstallingASnapshotClosesConnections(t *testing.T) {
	r := newRig(t)
	c := r.open(wire.Exists("/", true))
	r.replace()
	c.hears("closed")
}

func TestEveryRequestRenewsTheSessionAndSilenceDoesNot(t *testing.T) {
	r := newRig(t)
	c := r.open()
	before := r.renewals(c)
	c.do(ping)
	r.pass(timeout / 12)
	equal(t, "renewals after a ping", r.renewals(c), before+1)
	for range 100 {
		c.do(wire.Exists("/", false))
	}
	r.pass(timeout / 6)
	equal(t, "renewals after reads", r.renewals(c), before+2)
	r.pass(timeout)
	equal(t, "renewals after silence", r.renewals(c), before+2)
}

func TestSteadyPingsAreAnsweredWithoutWaitingForTheLog(t *testing.T) {
	r := newRig(t)
	c := r.open()
	awaitNextPing := func() {
		r.pass(timeout/3 - time.Millisecond) // To the end of a sweep.
		r.now += 5 * time.Millisecond
	}
	awaitNextPing()
	r.stall(true)
	c.gets("", ping) // Only the first, which finds the handshake's renewal too old.
	r.stall(false)
	c.hears("OK")
	for range 10 {
		awaitNextPing()
		r.stall(true)
		c.gets("OK", ping)
		equal(t, "the bytes proposed at once", len(r.unapplied), 0)
		r.stall(false)
	}
}

func TestClientThatPingsWithoutPauseIsRenewed(t *testing.T) {
	r := newRig(t)
	c := r.open()
	before := r.renewals(c)
	for range 25 {
		c.do(ping)
		r.now += 10 * time.Millisecond
		r.server.Tick()
		r.settle()
	}
	equal(t, "renewals", r.renewals(c), before+1)
}

func TestPingEndsAnIdleConnectionsRest(t *testing.T) {
	r := newRig(t)
	c := r.open()
	for wait := time.Second; wait < time.Second+restTime; wait += 100 * time.Millisecond {
		r.pass(wait)
		before := r.renewals(c)
		c.do(ping)
		r.pass(200 * time.Millisecond)
		equal(t, "renewals", r.renewals(c), before+1)
	}
}

func TestKeepAliveBehindACloseLosesNoReply(t *testing.T) {
	r := newRig(t)
	c := r.open()
	c.do(ping)
	r.stall(true)
	c.send(create("/a"), closeSession)
	r.pass(200 * time.Millisecond)
	r.stall(false)
	c.hears("OK, OK, closed")
}

func TestHangUpRenewsTheSessionForItsLastRequest(t *testing.T) {
	r := newRig(t)
	c := r.open()
	before := r.renewals(c)
	c.do(ping)
	c.hangUp()
	r.settle()
	equal(t, "renewals", r.renewals(c), before+1)
}

func TestCutOffServerFallsSilentThenCloses(t *testing.T) {
	r := newRig(t)
	c := r.open()
	r.stall(true)
	r.pass(timeout/3 - time.Second)
	c.do(ping)
	r.pass(2 * time.Second)
	c.gets("", ping, wire.Exists("/", false))
	r.pass(timeout / 3)
	c.hears("closed")
	r.logged("could not be renewed")
}

// Its pings may lie unread, while an event would tell it that all is well.
func TestDeafConnectionHearsOnlyAfterARenewal(t *testing.T) {
	r := newRig(t)
	c := r.open()
	c.gets("NoNode", wire.Exists("/a", true))
	r.pass(timeout / 2)
	c.deaf = true
	writer := r.open()
	writer.conn.Input(writer.encode(create("/a")))
	r.stalled = true
	r.apply()
	c.hears("")
	r.stall(false)
	equal(t, "the number of events", len(c.replies()), 1)
}

func TestSyncIsAnsweredOnlyThroughTheLog(t *testing.T) {
	r := newRig(t)
	c, zxid := r.open(), r.state.Zxid()
	r.stall(true)
	c.gets("", wire.Sync(), wire.Exists("/", false))
	r.stall(false)
	equal(t, "the zxid", c.hears("OK, OK")[0].Zxid, zxid)
}

func TestShortElectionIsInvisible(t *testing.T) {
	r := newRig(t)
	c := r.open()
	r.pass(timeout / 3)
	r.server.SetServing(false)
	r.stall(true)
	c.send(ping, create("/a"), wire.Exists("/a", false))
	r.pass(timeout / 5)
	r.server.SetServing(true)
	r.stall(false)
	c.hears("OK, OK, OK")
}

func TestHandshakeWaitsOutOnlyAShortElection(t *testing.T) {
	r := newRig(t)
	r.server.SetServing(false)
	r.stall(true)
	early := r.greet(wire.NewSession(timeout))
	r.pass(electionPatience / 2)
	early.hears("")
	r.pass(electionPatience)
	early.hears("closed")
	r.greet(wire.NewSession(timeout)).hears("closed")
}

// A client does not ping while it awaits the answer, and starts its timer afresh when it comes.
func TestLateHandshakeIsAnsweredOnlyAfterARenewal(t *testing.T) {
	r := newRig(t)
	r.stall(true)
	c := r.greet(wire.NewSession(timeout))
	r.pass(timeout / 2)
	r.apply()
	equal(t, "the bytes sent on the old proof", len(c.inbox), 0)
	r.stall(false)
	c.takeSession()
	c.do(ping)
}

// Its pings lie unread behind the output, while what it receives tells it that all is well.
func TestClientWithABacklogOfEventsKeepsItsSession(t *testing.T) {
	r := newRig(t)
	path := "/" + strings.Repeat("x", 300_000)
	writer, c := r.open(create(path)), r.open(addWatch(path, proto.AddWatchPersistent))
	c.room = 0
	for range 10 {
		writer.do(set(path, ""))
	}
	for range 4 {
		before := r.renewals(c)
		c.send(ping)
		for range 4 {
			writer.do(set(path, ""))
			c.room = len(path)
			r.pass(time.Second)
		}
		if c.closed || r.renewals(c) == before {
			t.Fatalf("not renewed for a third of its timeout; closed: %v", c.closed)
		}
	}
}

func allowReadOnly(hello proto.ConnectRequest) proto.ConnectRequest {
	hello.ReadOnly = true
	return hello
}

func TestReadOnlyMode(t *testing.T) {
	r := newRig(t, func(o *Options) { o.ReadOnlyMode = true })
	before := r.greet(allowReadOnly(wire.NewSession(timeout)))
	before.do(create("/a"))
	r.server.SetServing(false)
	r.stall(true)
	r.pass(timeout/5 - 200*time.Millisecond)
	before.hears("")
	r.pass(400 * time.Millisecond)
	before.hears("closed")
	equal(t, "ReadOnly", r.server.ReadOnly(), true)

	fresh, resumed := r.greet(allowReadOnly(wire.NewSession(timeout))), r.greet(allowReadOnly(before.resumption()))
	equal(t, "the resumed session", resumed.session.Session, before.session.Session)
	again := r.greet(allowReadOnly(fresh.resumption()))
	equal(t, "the resumed local session", again.session, fresh.session)
	for _, c := range []*client{resumed, again} {
		equal(t, "the read-only byte", c.session.ReadOnly, true)
		c.gets("OK, NotReadOnly, NotReadOnly, NotReadOnly", wire.GetData("/a", true), set("/a", ""), wire.Sync(), wire.Multi(proto.OpMulti))
	}

	stolen, guessed, ahead := before.resumption(), fresh.resumption(), wire.NewSession(timeout)
	stolen.Password, guessed.Password, ahead.LastZxid = fresh.session.Password[:], before.session.Password[:], r.state.Zxid()+1
	for _, hello := range []proto.ConnectRequest{
		wire.NewSession(timeout), before.resumption(), allowReadOnly(stolen), allowReadOnly(guessed), allowReadOnly(ahead),
	} {
		c := r.greet(hello)
		c.hears("closed")
		equal(t, "the answer", c.session, proto.ConnectResponse{})
	}

	for range 4 {
		r.pass(timeout / 3)
		resumed.do(ping)
	}
	again.hears("closed") // It was silent for its whole timeout.
	equal(t, "the bytes proposed", len(r.unapplied), 0)
	r.server.SetServing(true)
	r.stall(false)
	r.pass(200 * time.Millisecond)
	resumed.hears("closed")
	r.greet(allowReadOnly(before.resumption())).do(set("/a", ""))
}

func TestReadOnlyModeIsOffUnlessAskedFor(t *testing.T) {
	r := newRig(t)
	r.server.SetServing(false)
	r.pass(2 * readOnlyDelay)
	r.greet(allowReadOnly(wire.NewSession(timeout))).hears("closed")
}

func TestServerThatIsBehindItsLeaderDoesNotTurnReadOnly(t *testing.T) {
	r := newRig(t, func(o *Options) { o.ReadOnlyMode = true })
	r.server.SetLed(true)
	r.server.SetServing(false)
	r.pass(2 * readOnlyDelay)
	equal(t, "ReadOnly while behind", r.server.ReadOnly(), false)
	r.greet(allowReadOnly(wire.NewSession(timeout))).hears("closed")

	r.server.SetLed(false)
	r.pass(readOnlyDelay / 2)
	equal(t, "ReadOnly during an election", r.server.ReadOnly(), false)
	r.pass(readOnlyDelay)
	equal(t, "ReadOnly without a leader", r.server.ReadOnly(), true)
	r.server.SetLed(true)
	equal(t, "ReadOnly with a leader again", r.server.ReadOnly(), false)
}
