package server

import (
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	"example.com/warren/internal/proto"
	"example.com/warren/test/wire"
)

func TestBadFrameCostsOnlyItsConnection(t *testing.T) {
	for cause, input := range map[string][]byte{
		"1048576 bytes, over the limit of 1048575": proto.AppendInt(nil, proto.DefaultMaxFrame+1),
		"2147483647 bytes, over the limit":         proto.AppendInt(nil, math.MaxInt32),
		"negative length -1":                       proto.AppendInt(nil, -1),
		"0 bytes, too short":                       proto.AppendInt(nil, 0),
		"7 bytes, too short":                       proto.AppendBuffer(nil, make([]byte, 7)),
	} {
		t.Run(cause, func(t *testing.T) {
			r := newRig(t)
			bystander, c := r.open(), r.open()
			c.write(input)
			c.hears("closed")
			r.logged(cause)
			bystander.do(create("/a"))
			equal(t, "the resumed session", r.greet(c.resumption()).session, c.session)
		})
	}
}

func TestFrameAtTheLimitPasses(t *testing.T) {
	c := newRig(t).open(create("/a"))
	spare := proto.DefaultMaxFrame + 4 - len(c.encode(set("/a", "")))
	c.do(wire.SetData("/a", make([]byte, spare)))
	c.gets("closed", wire.SetData("/a", make([]byte, spare+1)))
}

func TestRequestsMayArriveAByteAtATime(t *testing.T) {
	c := newRig(t).open()
	for _, b := range c.encode(create("/a"), wire.Exists("/a", false), create("/a")) {
		c.write([]byte{b})
	}
	c.hears("OK, OK, NodeExists")
}

func TestMalformedRequestIsRefusedAndLoggedOnce(t *testing.T) {
	none := []string{}
	for name, request := range map[string]wire.Request{
		"false ACL count":    wire.Build(proto.OpCreate, "/a", nil, math.MaxInt32, 0),
		"false watch count":  wire.Build(proto.OpSetWatches, int64(0), math.MaxInt32),
		"negative count":     wire.Build(proto.OpSetWatches2, int64(0), none, none, none, -2, none),
		"null list":          wire.Build(proto.OpSetWatches, int64(0), nil, nil, nil),
		"false data length":  wire.Build(proto.OpSetData, "/", math.MaxInt32),
		"null path":          wire.Build(proto.OpGetData, nil, false),
		"truncated read":     wire.Build(proto.OpExists, "/"),
		"multi with no end":  wire.Build(proto.OpMulti),
		"read in a multi":    wire.Multi(proto.OpMulti, wire.GetData("/", false)),
		"unknown watch mode": wire.Build(proto.OpAddWatch, "/", 2),
		"unknown watch type": wire.Build(proto.OpRemoveWatches, "/", 6),
		"truncated feed":     wire.Build(proto.OpSubscribe, 1, "/"),
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.open().gets("MarshallingError, MarshallingError, OK", request, request, ping)
			r.logged("refused a malformed request")
		})
	}
}

// Apache runs 20 with no ACL check, lets -10 through, and in 3.8 never answers a lone check.
func TestUnknownOpcodeIsAnsweredInItsTurnAndCloses(t *testing.T) {
	for _, op := range []proto.Op{proto.OpDeleteContainer, proto.OpCreateSession, proto.OpCheck, proto.OpError, 0, 10, 997, 2999} {
		r := newRig(t)
		replies := r.open().gets("OK, Unimplemented, closed", create("/a"), wire.Build(op, "/a", -1), create("/b"))
		equal(t, "the zxid", replies[1].Zxid, -1)
		r.logged(fmt.Sprintf("opcode %d,", op))
		r.open().gets("OK, NoNode", wire.Exists("/a", false), wire.Exists("/b", false))
	}
}

func TestCreateTTLWithAnotherFlagIsRefused(t *testing.T) {
	request := wire.Build(proto.OpCreateTTL, "/a", nil, proto.OpenACL(), proto.ModePersistent, int64(-1))
	newRig(t).open().gets("BadArguments, NoNode", request, wire.Exists("/a", false))
}

func TestBadHandshakeIsLogged(t *testing.T) {
	for input, cause := range map[string]string{
		"GET / HTTP/1.1\r\n": `\"GET \", are not a ZooKeeper handshake`,
		"\xff\xff\xff\xff":   "not a ZooKeeper handshake",
		"\x00\x00\x00\x01x":  "handshake is malformed",
	} {
		r := newRig(t)
		c := r.dial()
		c.write([]byte(input))
		c.hears("closed")
		r.logged(cause)
	}
}

func TestSocketThatNeverShakesHandsIsClosed(t *testing.T) {
	r := newRig(t)
	silent, dribbling := r.dial(), r.dial()
	dribbling.write(proto.AppendInt(nil, 44))
	r.pass(handshakeTimeout - time.Second)
	dribbling.write([]byte{0})
	silent.hears("")
	r.pass(2 * time.Second)
	silent.hears("closed")
	dribbling.hears("closed")
	r.logged("no handshake", "no handshake")
	equal(t, "the number of connections", r.server.Clients(), 0)
}

func TestClientThatNeverReadsCostsBoundedMemory(t *testing.T) {
	get := wire.GetData("/big", false)
	for name, round := range map[string][]wire.Request{
		"reads":            {get},
		"reads and writes": {set("/small", "x"), get},
		"multi reads":      {set("/small", "x"), wire.Multi(proto.OpMultiRead, get, get)},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			bystander := r.open(wire.Create("/big", megabyte, proto.ModePersistent), create("/small"))
			c := r.open()
			c.room = 0
			c.send(slices.Repeat(round, 5000)...)
			if held := c.conn.output.size(); held > 2*maxInFlightBytes {
				t.Fatalf("%d bytes wait for it", held)
			}
			bystander.do(set("/small", "y"))
			r.pass(timeout*2/3 + time.Second)
			c.hears("closed")
			r.logged("has not read its replies")
		})
	}
}

func TestClientThatReadsLateGetsEverything(t *testing.T) {
	r := newRig(t)
	c := r.open(wire.Create("/big", megabyte[:100_000], proto.ModePersistent), create("/a"))
	first := c.xid + 1
	c.room = 0
	c.send(slices.Repeat([]wire.Request{set("/a", "x"), wire.GetData("/big", false)}, 100)...)
	c.room = math.MaxInt
	r.settle()
	replies := c.replies()
	equal(t, "the number of replies", len(replies), 200)
	for i, reply := range replies {
		equal(t, "an xid", reply.Xid, first+int32(i))
	}
}

func TestWatcherThatNeverReadsIsClosedAtTheLimit(t *testing.T) {
	r := newRig(t)
	writer, c := r.open(create("/a")), r.open(addWatch("/a", proto.AddWatchPersistent))
	c.room = 0
	c.conn.output.gathered = make([]byte, maxOutput-1000, maxOutput+1000) // Cheaper than so many real events.
	for range 50 {
		writer.do(set("/a", ""))
	}
	c.hears("closed")
	r.logged("reads too slowly")
}

func TestWritersPauseWhileTheLogIsBehind(t *testing.T) {
	r := newRig(t)
	reader := r.open(create("/a"))
	var writers []*client
	for range 6 {
		writers = append(writers, r.open())
	}
	r.stall(true)
	for _, c := range writers {
		c.send(slices.Repeat([]wire.Request{wire.SetData("/a", megabyte)}, 6)...)
	}
	if r.Backlog() > maxBacklog+maxInFlightBytes+len(megabyte) {
		t.Fatalf("%d bytes are unapplied", r.Backlog())
	}
	reader.do(wire.Exists("/a", false))
	r.stall(false)
	for _, c := range writers {
		c.hears("OK, OK, OK, OK, OK, OK")
	}
}

// These take time by the size of the tree and have short replies, so no limit on bytes ends a run of them.
func TestLengthyReadsLetWritesIn(t *testing.T) {
	for _, lengthy := range []wire.Request{wire.Build(proto.OpGetAllChildrenNumber, "/a"), wire.Build(proto.OpGetEphemerals, "/b")} {
		r := newRig(t)
		c := r.open(create("/a"))
		input := c.encode(lengthy, lengthy, lengthy)
		used, paused := c.conn.Input(input)
		if !paused || used != len(input)/3 {
			t.Fatalf("%v: took %d of %d bytes under one hold of the lock", lengthy.Op, used, len(input))
		}
		c.write(input[used:])
		c.hears("OK, OK, OK")

		r.stall(true)
		c.send(set("/a", "x"), lengthy, lengthy)
		r.apply()
		c.hears("OK") // The applier answered none of them.
		r.stall(false)
		c.hears("OK, OK")
	}
}

func TestConnectionLimits(t *testing.T) {
	r := newRig(t, func(o *Options) { o.MaxPerAddress, o.MaxConns = 2, 3 })
	first := r.dial()
	r.dial()
	equal(t, "a third from one address", r.dial(), nil)
	r.logged("maxClientCnxns")
	r.dialFrom("127.0.0.2").hears("")
	equal(t, "a fourth in all", r.dialFrom("127.0.0.3"), nil)
	r.logged("limit of maxCnxns")
	first.hangUp()
	r.open(ping)
}

func FuzzInput(f *testing.F) {
	var encoder client
	for _, requests := range [][]wire.Request{
		{create("/a"), wire.GetData("/a", true), set("/a", "x"), wire.GetChildren("/", true), wire.Delete("/a"), closeSession},
		{asAlice, wire.Build(proto.OpCreate2, "/b", nil, aliceOnly, proto.ModeEphemeralSequential), wire.Build(proto.OpWhoAmI)},
		{addWatch("/", 1), wire.Multi(proto.OpMulti, create("/a"), set("/a", "")), wire.Build(proto.OpRemoveWatches, "/", 3)},
		{subscribe("/", proto.StartListing, 0, 1), create("/a"), credit(999), wire.Build(proto.OpUnsubscribe, 1)},
		{wire.Build(proto.OpSetWatches2, int64(0), []string{"/a"}, []string{"/"}, []string{"/"}, []string{""}, []string{"/b"})},
		{wire.Multi(proto.OpMultiRead, wire.GetData("/", false)), wire.Build(proto.OpListPage, "/", "", "", 1, true), wire.Sync()},
		{wire.Build(proto.OpBackup, int64(0)), wire.Build(proto.OpReconfig, "", "", nil, int64(-1)), wire.Build(proto.OpSASL, "")},
	} {
		f.Add(encoder.encode(requests...), uint8(7), true)
	}
	hello := wire.NewSession(timeout)
	f.Add(append(hello.AppendFrame(nil), encoder.encode(ping)...), uint8(255), false)

	f.Fuzz(func(t *testing.T, input []byte, step uint8, greeted bool) {
		r := newRig(t, func(o *Options) { o.Bulk = int(step) })
		r.server.opts.Audit = &r.log
		bystander, c := r.open(), r.dial()
		if greeted {
			c.write(hello.AppendFrame(nil))
		}
		for piece := range slices.Chunk(input, int(step)+1) {
			c.write(piece)
		}
		equal(t, "an unanswered request", c.paused && !c.closed || c.conn.queue.len() > 0, false)
		c.hangUp()
		bystander.do(wire.Sync())
		watches, _ := r.server.WatchCount()
		feeds, _ := r.server.feeds.table.Count()
		equal(t, "what is left", [3]int{r.server.Clients(), watches, feeds}, [3]int{1, 0, 0})
		bystander.hangUp()
		equal(t, "the memory in use", r.server.Memory().Used, 0)
	})
}

func TestOnlyALoneWriteIsCarriedByItsReader(t *testing.T) {
	r := newRig(t)
	c, other := r.open(create("/a")), r.open()
	carries := func(what string, want int, do func()) {
		t.Helper()
		r.carried = 0
		do()
		equal(t, "the count of writes carried "+what, r.carried, want)
	}
	carries("after another client spoke", 0, func() { c.do(set("/a", "1")) })
	carries("one after another", 2, func() {
		c.do(set("/a", "2"))
		c.do(set("/a", "3"))
	})
	carries("of two sent together", 0, func() { c.gets("OK, OK", set("/a", "4"), set("/a", "5")) })
	other.do(ping)
	carries("in two pieces after another client spoke", 0, func() {
		frame := c.encode(set("/a", "pieces"))
		c.write(frame[:10])
		c.write(frame[10:])
		c.hears("OK")
	})
	carries("for a ping", 0, func() { c.do(ping) })
	r.stall(true)
	other.send(set("/a", "6"))
	c.do(ping)
	carries("behind another client's", 0, func() { c.send(set("/a", "7")) })
	r.stall(false)
	other.hears("OK")
	c.hears("OK")
}
