package server

import (
	"fmt"
	"io"
	"net"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"example.com/warren/internal/proto"
	"example.com/warren/test/wire"
)

const smallBudget = 16 << 20

func withSmallBudget(o *Options) { o.MemoryBudget = func() int64 { return smallBudget } }

// deafClients each send the requests, and read nothing.
func (r *rig) deafClients(count int, requests ...wire.Request) (clients []*client) {
	for range count {
		c := r.open()
		c.room = 0
		c.send(requests...)
		clients = append(clients, c)
	}
	return clients
}

func (r *rig) checkWithinBudget() {
	r.t.Helper()
	held := 0
	for _, c := range r.server.conns.all() {
		held += c.output.memory()
	}
	if used := r.server.Memory().Used; held > smallBudget || used > smallBudget {
		r.t.Fatalf("outputs hold %d bytes and %d are charged, with a budget of %d", held, used, smallBudget)
	}
}

func TestClientsThatNeverReadAreSlowedAndThenClosed(t *testing.T) {
	for name, requests := range map[string][]wire.Request{
		"multiRead":             {multiRead(3, "/big")},
		"multiRead behind sync": {wire.Sync(), multiRead(3, "/big")},
		"getData":               {wire.GetData("/big", false)},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, withSmallBudget)
			bystander := r.open(wire.Create("/big", megabyte, proto.ModePersistent), create("/small"))
			deaf := r.deafClients(20, requests...)
			r.checkWithinBudget()
			bystander.gets("OK, OK", set("/small", "x"), wire.GetData("/small", false))
			r.pass(stuckPatience / 2)
			r.logged("the memory budget is spent")
			equal(t, "some were slowed", r.server.Memory().Slowed > 0, true)
			equal(t, "those closed so soon", r.server.Memory().Shed, 0)

			r.pass(stuckPatience)
			deaf[0].hears("closed")
			equal(t, "the cause is logged", strings.Contains(r.log.String(), "it was the heaviest"), true)
			equal(t, "some were closed", r.server.Memory().Shed > 0, true)
			r.checkWithinBudget()
			bystander.do(set("/small", "y"))
		})
	}
}

func TestSlowedClientsThatReadGetEverything(t *testing.T) {
	r := newRig(t, withSmallBudget)
	r.open(wire.Create("/big", megabyte, proto.ModePersistent))
	clients := r.deafClients(10, multiRead(3, "/big"), ping)
	for _, c := range clients {
		c.room = unlimited
	}
	r.pass(time.Second)
	for _, c := range clients {
		c.hears("OK, OK")
	}
	equal(t, "some were slowed", r.server.Memory().Slowed > 0, true)
}

func TestOneReplyMayBeLargerThanTheBudget(t *testing.T) {
	r := newRig(t, withSmallBudget)
	r.open(wire.Create("/big", megabyte, proto.ModePersistent))
	c := r.deafClients(1, multiRead(20, "/big"))[0]
	r.pass(2 * stuckPatience)
	c.room = unlimited
	r.settle()
	c.hears("OK")
}

func TestEventsPastTheBudgetCloseTheHeaviest(t *testing.T) {
	r := newRig(t, withSmallBudget)
	path := "/" + strings.Repeat("x", 100_000)
	writer := r.open(create(path))
	deaf, reader := r.deafClients(20, addWatch(path, proto.AddWatchPersistent)), r.open(addWatch(path, proto.AddWatchPersistent))
	for range 20 {
		writer.do(set(path, ""))
		equal(t, "the reader's events", len(reader.replies()), 1)
		r.checkWithinBudget()
	}
	deaf[0].hears("closed")
	equal(t, "the reader was closed", reader.closed, false)
}

func TestFeedsCountAgainstTheBudget(t *testing.T) {
	r := newRig(t, withSmallBudget)
	c, path := r.open(), "/"+strings.Repeat("x", 500_000)
	for id := range int32(20) {
		c.send(subscribeTo(proto.Subscribe{Feed: id, Path: path}))
	}
	r.pass(time.Second)
	equal(t, "closed", c.closed, true)
	equal(t, "the memory in use", r.server.Memory().Used, 0)
}

func TestBudgetFollowsItsSource(t *testing.T) {
	limit := uint64(8 << 30)
	r := newRig(t, func(o *Options) { o.MemoryBudget = func() int64 { return FitMemoryBudget(limit) } })
	for next, want := range map[uint64]int64{8 << 30: 256 << 20, 512 << 20: 128 << 20, 100 << 20: 64 << 20} {
		limit = next
		r.pass(time.Second)
		equal(t, fmt.Sprint("the budget within ", limit), r.server.Memory().Budget, want)
	}
}

func TestIdleConnectionsGiveTheirBuffersBack(t *testing.T) {
	relieved := 0
	r := newRig(t, func(o *Options) { o.Relieved = func() { relieved++ } })
	r.open(create("/a"))
	for range 12 {
		r.open(wire.SetData("/a", megabyte), wire.GetData("/a", false))
		r.open(wire.GetData("/a", false), wire.SetData("/a", megabyte))
	}
	equal(t, "busy connections keep them", r.server.Memory().Used > reliefBytes, true)
	for _, c := range r.clients {
		c.do(ping)
		equal(t, "the buffer of commands", cap(c.conn.input.commands) <= minReadBuffer, true)
	}
	r.pass(reliefDelay + 2*time.Second)
	equal(t, "the memory in use", r.server.Memory().Used, 0)
	equal(t, "the calls for a collection", relieved, 1)
}

func TestLargeFrameWaitsForMemory(t *testing.T) {
	r := newRig(t, withSmallBudget)
	c := r.open(create("/a"))
	frame := c.encode(wire.SetData("/a", megabyte))
	near, far := net.Pipe()
	n := &Network{Server: r.server}
	defer n.Close()
	defer far.Close()
	n.Serve(near, netip.MustParseAddrPort("127.0.0.1:1"), Port{Plain: true})
	conn := r.server.conns.all()[1]
	conn.mu.Lock()
	conn.phase = open // The rig's log cannot serve a handshake from another goroutine.
	conn.mu.Unlock()
	r.server.budget.add(smallBudget)
	sent := make(chan error)
	go func() {
		_, err := io.Copy(far, strings.NewReader(string(frame[:len(frame)-1])))
		sent <- err
	}()
	for r.server.Memory().Slowed == 0 {
		select {
		case err := <-sent:
			t.Fatalf("the write ended with %v though the budget was spent", err)
		case <-time.After(time.Millisecond):
		}
	}
	r.server.budget.add(-smallBudget)
	flushAll([]*Conn{conn})
	equal(t, "the write", <-sent, nil)
	equal(t, "it is charged", r.server.Memory().Used >= int64(len(megabyte)), true)
}

func TestFeedsReadOnlyTheirOwnChanges(t *testing.T) {
	const feeds, rounds = 1000, 5
	r := newRig(t)
	writer, c := r.open(), r.open()
	var sets []wire.Request
	for id := range int32(feeds) {
		path := fmt.Sprint("/n", id)
		writer.do(create(path))
		c.do(subscribeTo(proto.Subscribe{Feed: id, Path: path, Recursive: true, Window: unlimited}))
		sets = append(sets, set(path, "x"))
	}
	writer.conn.Input(writer.encode(slices.Repeat(sets[:800], rounds)...))
	r.apply()
	pumps := 0
	for ; len(r.jobs) > 0; pumps++ {
		job := r.jobs[0]
		r.jobs = r.jobs[1:]
		job()
	}
	events := len(c.replies())
	equal(t, "the number of frames", events, 800*rounds)
	if steps := pumps * pumpSteps; steps > 5*events {
		t.Fatalf("%d events took about %d steps", events, steps)
	}
}

func TestFeedThatIsOwedManyStretchesMissesNothing(t *testing.T) {
	const changes = maxStretches + 100
	r := newRig(t)
	writer, c := r.open(create("/a"), create("/b")), r.open(subscribe("/a", proto.StartNow, 0, 0))
	writer.send(slices.Repeat([]wire.Request{set("/a", "x"), set("/b", "x")}, changes)...)
	c.send(credit(unlimited))
	version := int32(0)
	for _, frame := range c.replies()[1:] {
		d := frame.Decoder()
		equal(t, "the kind of a frame", d.FeedHeader().Kind, proto.FeedChanges)
		for _, change := range d.Changes() {
			version++
			equal(t, "the next change", fmt.Sprint(change.Path, change.Stat.Version), fmt.Sprint("/a", version))
		}
	}
	equal(t, "the last version", version, changes)
}

func TestResumingFeedsDoNotEachReadTheWholeHistory(t *testing.T) {
	const feeds, rounds = 1000, 20
	r := newRig(t)
	writer, c := r.open(), r.open()
	var sets, resumes []wire.Request
	for id := range feeds {
		path := fmt.Sprint("/n", id)
		writer.do(create(path))
		sets = append(sets, set(path, "x"))
	}
	for id := range int32(feeds) {
		resumes = append(resumes, subscribeTo(proto.Subscribe{
			Feed: id, Path: fmt.Sprint("/n", id), Recursive: id%2 == 0, Start: proto.StartAfter, AfterZxid: r.state.Zxid(), Window: unlimited,
		}))
	}
	for range rounds {
		writer.send(sets...)
	}
	writer.send(wire.SetData("/", megabyte)) // It takes a chunk of its own, so that those before are full.
	c.conn.Input(c.encode(resumes...))
	pumps := 0
	for ; len(r.jobs) > 0; pumps++ {
		job := r.jobs[0]
		r.jobs = r.jobs[1:]
		job()
	}
	events := 0
	for _, frame := range c.replies() {
		if d := frame.Decoder(); frame.Xid < 0 && d.FeedHeader().Kind == proto.FeedChanges {
			events += len(d.Changes())
		}
	}
	equal(t, "the number of changes", events, feeds*rounds)
	if steps := pumps * pumpSteps; steps > 2*seekAfter*events {
		t.Fatalf("%d events took about %d steps", events, steps)
	}
}

func TestAClientThatKeepsUpHoldsOneBuffer(t *testing.T) {
	c := newRig(t).open(wire.Create("/big", megabyte, proto.ModePersistent))
	for range 3 {
		c.do(wire.GetData("/big", false))
	}
	equal(t, "the count of replies that its buffers would hold", c.conn.output.memory()/len(megabyte), 1)
}
