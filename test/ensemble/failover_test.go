package ensemble

import (
	"errors"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"example.com/warren/internal/proto"
	"example.com/warren/internal/vfs"
	"example.com/warren/test/harness"
	"example.com/warren/test/wire"
)

func TestKilledLeaderIsInvisibleToClientsOfTheOthers(t *testing.T) {
	t.Parallel()
	loseLeaders(t, startThree(t), (*harness.Member).Kill, func(m *harness.Member) { launch(t, m) })
}

func TestHungLeaderIsInvisibleToClientsOfTheOthers(t *testing.T) {
	t.Parallel()
	loseLeaders(t, startThree(t), (*harness.Member).Pause, (*harness.Member).Resume)
}

func TestSilentlyCutOffLeaderIsInvisibleToClientsOfTheOthers(t *testing.T) {
	t.Parallel()
	e, network := startPartitionable(t)
	loseLeaders(t, e, network.Isolate, func(*harness.Member) { network.Heal() })
}

// stallingFS holds up every sync of a file while stall is locked.
type stallingFS struct {
	vfs.FS
	stall sync.RWMutex
}

type stallingFile struct {
	vfs.File
	stall *sync.RWMutex
}

func (fs *stallingFS) Create(path string) (vfs.File, error) {
	f, err := fs.FS.Create(path)
	return stallingFile{f, &fs.stall}, err
}

func (fs *stallingFS) OpenReadWrite(path string) (vfs.File, error) {
	f, err := fs.FS.OpenReadWrite(path)
	return stallingFile{f, &fs.stall}, err
}

func (f stallingFile) Sync() error {
	f.stall.RLock()
	defer f.stall.RUnlock()
	return f.File.Sync()
}

func TestLeaderWithAStalledDiskGivesWay(t *testing.T) {
	t.Parallel()
	e, disks := prepare(t, harness.Options{Members: 3}), map[*harness.Member]*stallingFS{}
	for _, m := range e.Members {
		disks[m] = &stallingFS{FS: vfs.OS}
		startInProcess(t, m, disks[m])
	}
	for _, m := range e.Members {
		open(t, m)
	}
	leader, others := roles(t, e)
	p := newPipeline(t, others[0])
	disks[leader].stall.Lock()
	defer disks[leader].stall.Unlock()
	p.send(t, 100)
	p.finish(t)
	harness.Eventually(t, "another leader", func() bool { return harness.Leader(t, e) != leader })
}

func loseLeaders(t *testing.T, e *harness.Ensemble, strike, mend func(*harness.Member)) {
	for range 3 {
		leader, others := roles(t, e)
		pipelines := []*pipeline{newPipeline(t, others[0]), newPipeline(t, others[1])}
		for round := range 40 {
			if round == 20 {
				strike(leader)
			}
			for _, p := range pipelines {
				p.send(t, 10)
			}
		}
		for _, p := range pipelines {
			p.finish(t)
			do(t, p.conn, wire.Delete(p.path))
		}
		mend(leader)
		open(t, leader)
	}
}

func TestSigtermHandsTheLeadOver(t *testing.T) {
	t.Parallel()
	e := startThree(t)
	// On a busy machine the handover may run out of time, so one in several tries is enough.
	harness.Eventually(t, "a leader to give way before it stops", func() bool {
		must(t, e.Start())
		leader := harness.Leader(t, e)
		before := len(leader.Log())
		must(t, leader.Terminate())
		last := leader.Log()[before:]
		return strings.Contains(last, "no leader") || strings.Contains(last, "mode=follower")
	})
}

func TestRollingRestartLosesNoSessionAndNoWrite(t *testing.T) {
	t.Parallel()
	e := startThree(t)
	load := startLoad(t, e.Members...)
	leader, others := roles(t, e)
	for _, m := range []*harness.Member{leader, others[0], others[1], leader} {
		must(t, m.Terminate())
		load.awaitProgress()
		must(t, e.Start())
	}
	load.finish(e.Members...)
}

func TestKillingEveryServerLosesNoSessionAndNoWrite(t *testing.T) {
	t.Parallel()
	e := startThree(t)
	load := startLoad(t, e.Members...)
	e.Kill()
	must(t, e.Start())
	load.finish(e.Members...)
}

func TestCutOffServerStopsAnsweringBeforeTheSessionExpires(t *testing.T) {
	t.Parallel()
	for _, role := range []string{"leader", "follower"} {
		t.Run(role, func(t *testing.T) {
			t.Parallel()
			e, network := startPartitionable(t)
			victim, others := roles(t, e)
			if role == "follower" {
				victim, others[0] = others[0], victim
			}
			rival, holder := open(t, others[0]), shake(t, victim, wire.NewSession(6*time.Second))
			do(t, holder, wire.Create("/lock", nil, proto.ModeEphemeral))
			network.Isolate(victim)
			// Each look at the lock comes before a ping, so an answer to that ping would be a lie.
			for expired := false; !expired; time.Sleep(50 * time.Millisecond) {
				do(t, rival, wire.Sync())
				reply, err := rival.Call(wire.Exists("/lock", false))
				must(t, err)
				expired = reply.Code == proto.NoNode
				_, err = holder.Call(wire.Build(proto.OpPing))
				if errors.Is(err, os.ErrDeadlineExceeded) {
					t.Fatal("the cut-off server kept the connection open")
				} else if expired && err == nil {
					t.Fatal("the cut-off server answered an expired session")
				}
			}
			awaitNotServing(t, victim)
			network.Heal()
			awaitServing(t, victim)
		})
	}
}

func TestSyncOnADeposedLeaderIsNeverStale(t *testing.T) {
	t.Parallel()
	e, network := startPartitionable(t)
	leader, others := roles(t, e)
	create(t, leader, "/a", "old")
	c := open(t, leader)
	// Stopped, the leader cannot notice that it was cut off and replaced.
	leader.Pause()
	network.Isolate(leader)
	do(t, open(t, others[0]), wire.SetData("/a", []byte("new")))
	syncXid, err := c.Send(wire.Sync())
	must(t, err)
	getXid, err := c.Send(wire.GetData("/a", false))
	must(t, err)
	leader.Resume()
	awaitNotServing(t, leader)
	network.Heal()
	_, err = c.Await(syncXid)
	must(t, err)
	reply, err := c.Await(getXid)
	must(t, err)
	if data := string(reply.Decoder().Buffer()); data != "new" {
		t.Errorf("read %q after a sync", data)
	}
}
