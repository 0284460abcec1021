//go:build faults

package faults

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"example.com/warren/internal/proto"
	"example.com/warren/test/harness"
	"example.com/warren/test/history"
	"example.com/warren/test/partition"
	"example.com/warren/test/wire"
	"example.com/warren/zk"
)

var must = harness.Must

// round is one ensemble, from its founding to the check of all that its clients saw.
type round struct {
	t        *testing.T
	ensemble *harness.Ensemble
	network  *partition.Network
	history  history.History
	started  time.Time

	// scribe follows the change feed, which gives the history its committed changes.
	scribe      *zk.Client
	journaled   atomic.Int64
	closing     atomic.Bool
	holds, lost atomic.Int64
}

func (r *round) now() time.Duration { return time.Since(r.started) }

func TestHistoriesUnderFaults(t *testing.T) {
	t.Parallel()
	duration, err := time.ParseDuration(cmp.Or(os.Getenv("WARREN_FAULTS_TIME"), "0"))
	must(t, err)
	seed, err := strconv.ParseUint(cmp.Or(os.Getenv("WARREN_FAULTS_SEED"), fmt.Sprint(rand.Uint32())), 10, 64)
	must(t, err)
	for end := time.Now().Add(duration); ; seed++ {
		if !t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) { runRound(t, seed) }) || time.Now().After(end) {
			return
		}
	}
}

func runRound(t *testing.T, seed uint64) {
	r := &round{t: t, network: partition.New(t), started: time.Now()}
	r.ensemble = harness.StartWarren(t, harness.Options{
		Members: 3 + 2*int(seed%4/3), MemberConfig: r.network.MemberConfig, Config: []string{"maxSessionTimeout=600000"},
	})
	var clients, scribe sync.WaitGroup
	defer scribe.Wait()
	defer clients.Wait()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()

	r.scribe = connect(t, r.ensemble.ConnectString())
	scribe.Go(func() { r.journal(ctx) })
	harness.Eventually(t, "the change feed", func() bool { return r.journaled.Load() != 0 })
	for _, path := range slices.Concat(registers, []string{"/mark", "/alive", "/items", "/lock"}) {
		ensure(t, r.scribe, path, nil)
	}
	working, stopWork := context.WithCancel(ctx)
	defer stopWork()
	var workers []*worker
	// Those that know one server stay with it when it is cut off, and so expire.
	for i, hosts := range append(r.ensemble.Addrs(), r.ensemble.ConnectString(), r.ensemble.ConnectString()) {
		w := &worker{round: r, name: fmt.Sprint("c", i), hosts: hosts, random: rand.New(rand.NewPCG(seed, uint64(i)))}
		workers = append(workers, w)
		clients.Go(func() { w.run(working) })
	}

	random := rand.New(rand.NewPCG(seed, 1<<32))
	for _, i := range random.Perm(len(faults)) {
		f, victim := faults[i], harness.Leader(t, r.ensemble)
		if !f.onLeader {
			victim = r.ensemble.Members[random.IntN(len(r.ensemble.Members))]
		}
		t.Logf("%v: %s, server %d", r.now().Round(time.Millisecond), f.name, victim.ID)
		f.strike(r, victim)
		time.Sleep(f.lasts/2 + time.Duration(random.Int64N(int64(f.lasts/2))))
		r.mend()
	}
	r.history.Healed(r.now())
	for _, w := range workers {
		goal := w.writes.Load() + 2
		harness.Eventually(t, w.name+" to write again", func() bool { return w.writes.Load() >= goal })
	}
	r.closing.Store(true)
	stopWork()
	clients.Wait()
	r.recordFinals()

	for _, v := range r.history.Check() {
		t.Error(v)
	}
	t.Logf("checked %d answers, %d holds of the lock and %d expired sessions", r.history.Answered(), r.holds.Load(), r.lost.Load())
	if r.holds.Load() == 0 {
		t.Error("nobody held the lock")
	}
}

type fault struct {
	name     string
	onLeader bool
	lasts    time.Duration
	strike   func(*round, *harness.Member)
}

func kill(_ *round, m *harness.Member)    { m.Kill() }
func pause(_ *round, m *harness.Member)   { m.Pause() }
func isolate(r *round, m *harness.Member) { r.network.Isolate(m) }

var faults = []fault{
	{"kill the leader", true, time.Second, kill},
	{"kill any", false, time.Second, kill},
	{"kill all", false, time.Second / 10, func(r *round, _ *harness.Member) { r.ensemble.Kill() }},
	{"terminate the leader", true, time.Second / 2, func(r *round, m *harness.Member) { must(r.t, m.Terminate()) }},
	{"wipe any", false, time.Second / 2, func(r *round, m *harness.Member) { must(r.t, m.Wipe()) }},
	{"stop the leader", true, 3 * time.Second, pause},
	{"stop any", false, 2 * time.Second, pause},
	{"isolate the leader", true, 3 * time.Second, isolate},
	{"isolate any until its sessions expire", false, time.Second / 10, func(r *round, m *harness.Member) {
		isolate(r, m)
		time.Sleep(sessionTimeout + 3*time.Second)
	}},
	{"mute the leader", true, 3 * time.Second, func(r *round, m *harness.Member) {
		for _, peer := range m.Peers() {
			r.network.Block(m, peer)
		}
	}},
	{"deafen the leader", true, 3 * time.Second, func(r *round, m *harness.Member) {
		for _, peer := range m.Peers() {
			r.network.Block(peer, m)
		}
	}},
	{"cut one of the leader's links", true, 2 * time.Second, func(r *round, m *harness.Member) {
		peer := m.Peers()[m.ID%len(m.Peers())]
		r.network.Block(m, peer)
		r.network.Block(peer, m)
	}},
}

func (r *round) mend() {
	r.network.Heal()
	for _, m := range r.ensemble.Members {
		m.Resume()
		if !m.Running() && m.Process().ExitCode() > 0 {
			r.t.Fatalf("%v failed by itself", m)
		}
	}
	must(r.t, r.ensemble.Start())
	r.awaitJournal() // The next fault may take the servers' memory of changes with it.
}

func (r *round) journal(ctx context.Context) {
	for txn, err := range r.scribe.Changes(ctx, "/", zk.FeedOptions{Recursive: true}) {
		if err != nil {
			if ctx.Err() == nil {
				r.t.Error(err)
			}
			return
		}
		var changes []proto.Change
		for _, c := range txn.Changes {
			changes = append(changes, proto.Change{Type: changeTypes[c.Type], Path: c.Path, Data: c.Data, Stat: proto.Stat(c.Stat)})
			if c.Type == zk.ChangeDeleted && path.Dir(c.Path) == "/alive" && !r.closing.Load() {
				session, _ := strconv.ParseInt(path.Base(c.Path), 10, 64)
				r.history.Expired(session, r.now())
				r.lost.Add(1)
			}
		}
		if changes != nil {
			r.history.Commit(txn.Zxid, changes)
		}
		r.journaled.Store(txn.Zxid)
	}
}

var changeTypes = map[zk.ChangeType]proto.ChangeType{
	zk.ChangeCreated: proto.ChangeCreated, zk.ChangeDeleted: proto.ChangeDeleted,
	zk.ChangeData: proto.ChangeData, zk.ChangeACL: proto.ChangeACL,
}

func (r *round) awaitJournal() {
	var stat zk.Stat
	ctx := patient(r.t)
	harness.Eventually(r.t, "a write", func() bool {
		var err error
		stat, err = r.scribe.Set(ctx, "/mark", nil, zk.AnyVersion)
		return err == nil
	})
	harness.Eventually(r.t, "the change feed to catch up", func() bool { return r.journaled.Load() >= stat.Mzxid })
}

// recordFinals reads each server's tree once every ephemeral has gone, and its digest once all agree.
func (r *round) recordFinals() {
	members, ctx := r.ensemble.Members, patient(r.t)
	harness.Eventually(r.t, "the ephemerals to go with their sessions", func() bool {
		nodes, err := readTree(ctx, r.scribe)
		return err == nil && !slices.ContainsFunc(nodes, func(c zk.Change) bool { return c.Stat.EphemeralOwner != 0 })
	})
	r.awaitJournal()
	finals := make([]history.Final, len(members))
	for i, m := range members {
		nodes, err := readTree(ctx, connect(r.t, m.Addr))
		must(r.t, err)
		finals[i] = history.Final{Server: m.Addr, Nodes: map[string]proto.Change{}}
		for _, c := range nodes {
			if c.Path != "/" && c.Path != proto.SystemPath && !proto.Within(c.Path, proto.SystemPath) {
				finals[i].Nodes[c.Path] = proto.Change{Path: c.Path, Data: c.Data, Stat: proto.Stat(c.Stat)}
			}
		}
	}
	harness.Eventually(r.t, "equal digests", func() bool {
		for i, m := range members {
			var digest int64
			answer, _ := wire.FourLetter(m.Addr, "hash")
			_, err := fmt.Sscanf(answer, "%x: %d", &finals[i].Zxid, &digest)
			if finals[i].Digest = uint64(digest); err != nil || finals[i].Zxid != finals[0].Zxid || finals[i].Digest != finals[0].Digest {
				return false
			}
		}
		return true
	})
	for _, f := range finals {
		r.history.Final(f)
	}
}

func readTree(ctx context.Context, c *zk.Client) (nodes []zk.Change, err error) {
	for txn, failure := range c.Changes(ctx, "/", zk.FeedOptions{Recursive: true, Start: zk.FromListing()}) {
		nodes, err = txn.Changes, failure
		break
	}
	return nodes, err
}
