package node

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"example.com/warren/internal/proto"
	"example.com/warren/test/harness"
	"example.com/warren/test/wire"
)

// scaled shrinks a size for -short.
func scaled(size int) int {
	if testing.Short() {
		return size / 50
	}
	return size
}

func names(prefix string, count int) []string {
	paths := make([]string, count)
	for i := range paths {
		paths[i] = fmt.Sprintf("%s%07d", prefix, i)
	}
	return paths
}

func (s session) createAll(paths []string, mode proto.CreateMode) {
	var creates []wire.Request
	for batch := range slices.Chunk(paths, 3000) {
		creates = creates[:0]
		for _, path := range batch {
			creates = append(creates, wire.Create(path, nil, mode))
		}
		if s.gets(proto.OK, wire.Multi(proto.OpMulti, creates...)).Decoder().MultiHeader().Op == proto.OpError {
			s.t.Fatal("a multi of creates failed")
		}
	}
}

func TestClosingASessionWithManyLongEphemerals(t *testing.T) {
	count := scaled(100_000)
	nodes := start(prepare(t, 3, nil)...)
	owner := nodes[0].open(create("/e"))
	owner.createAll(names("/e/"+strings.Repeat("x", 200), count), proto.ModeEphemeral)
	watcher := nodes[1].open(wire.GetChildren("/e", true))
	if got := nodes[1].counts().Ephemerals; got != count {
		t.Fatalf("%d ephemerals, want %d", got, count)
	}
	owner.gets(proto.OK, wire.Build(proto.OpCloseSession))
	watcher.awaitEvent(proto.EventChildrenChanged, "/e")
	for _, n := range nodes {
		n.kill()
	}
	for _, n := range start(nodes...) {
		stat := n.open().gets(proto.OK, wire.Exists("/e", false)).Decoder().Stat()
		if stat.NumChildren != 0 || int(stat.Cversion) != 2*count {
			t.Fatalf("after the restart the parent has %+v", stat)
		}
	}
}

func TestClientWithManyWatchesReconnects(t *testing.T) {
	n, paths := standalone(t, nil), names("/w", scaled(100_000))
	writer, s := n.open(), n.open()
	// Clients send their watches in batches of about 128 KB.
	restore := func(paths []string) {
		for batch := range slices.Chunk(paths, 10_000) {
			s.gets(proto.OK, wire.Build(proto.OpSetWatches, s.LastZxid, []string{}, batch, []string{}))
		}
	}
	awaitWatches := func(want int) {
		harness.Eventually(t, fmt.Sprint(want, " watches"), func() bool {
			watches, _ := n.Server.WatchCount()
			return watches == want
		})
	}
	restore(paths)
	awaitWatches(len(paths))
	s.Close()
	awaitWatches(0)
	writer.createAll(paths[:len(paths)/2], proto.ModePersistent)
	s = n.connect(s.Resumption())
	restore(paths)
	writer.createAll(paths[len(paths)/2:], proto.ModePersistent)
	for _, path := range paths {
		s.awaitEvent(proto.EventCreated, path)
	}
	awaitWatches(0)
}

func TestOthersAreServedWhileOneListsAHugeParent(t *testing.T) {
	n, count := standalone(t, nil), scaled(500_000)
	lister, other := n.open(create("/p")), n.open(create("/other"))
	lister.createAll(names("/p/", count), proto.ModePersistent)
	var listings []byte
	for range 1000 {
		frame, start := proto.BeginRequest(listings, 1, proto.OpGetChildren)
		listings = proto.EndFrame(append(frame, wire.GetChildren("/p", false).Body...), start)
	}
	harness.Must(t, lister.WriteRaw(listings))
	for range 10 {
		if reply, err := lister.Await(1); err != nil || int(reply.Decoder().Int()) != count {
			t.Fatalf("a listing gave %v, %v", reply.Code, err)
		}
		other.gets(proto.OK, wire.SetData("/other", nil), wire.GetData("/other", false))
	}
	if asked := n.Server.Connections()[0]; asked.LastOp != proto.OpGetChildren || asked.Received >= 1000 {
		t.Fatalf("the other client was served only after %d requests of the lister", asked.Received)
	}
}
