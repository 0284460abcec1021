package consensus

import (
	"fmt"
	"math"
	"slices"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"
	"go.etcd.io/raft/v3/tracker"

	"example.com/warren/internal/entry"
	"example.com/warren/internal/roster"
	"example.com/warren/internal/store"
)

// Tuning is a group's settings.
type Tuning struct {
	// SnapshotTxns and SnapshotBytes, if not zero, force a snapshot after so much log.
	SnapshotTxns, SnapshotBytes int64
	// MemoryLogBytes of applied log stay in memory, for peers that fall behind.
	MemoryLogBytes int
}

// Group is this server's member of the Raft group. A standalone is a group of one.
type Group struct {
	env    *Env
	raft   *raft.RawNode
	stream *Stream
	// inbox holds the events that Raft has yet to be given, from next on.
	inbox []input
	next  int
	// heard is the message that Raft was last given. The election sees it once its Ready is taken.
	heard *pb.Message

	courier   courier
	round     round
	disk      disk
	memory    memoryLog
	election  election
	snapshots snapshots
	lender    lender
	catchUps  catchUps
	rereader  rereader
	fetcher   fetcher
	// fetched is the snapshot that Raft has just been given, and may take in its next Ready.
	fetched *fetch

	applied entry.Progress
	// applying has Raft's message for each task that the machine has yet to report, or nil for a Replace.
	applying []*pb.Message
	// replayTo is the commit index that the disk had at the start, until the machine is that far.
	replayTo uint64
}

// input is a peer's message, or anything else that may change Raft.
type input struct {
	message *pb.Message
	run     func()
}

// NewGroup's first tasks give the machine the origin's ledger, and then replay the log.
func NewGroup(env *Env, tuning Tuning, stream *Stream, origin *Origin) (*Group, error) {
	outline := origin.Ledger.Outline()
	g := &Group{env: env, stream: stream, applied: entry.Progress{Outline: outline}, replayTo: max(origin.Hard.Commit, outline.Index)}
	g.courier = courier{env: env, cluster: outline.Cluster, bulk: map[string]sentAppend{}, abridger: abridger{}}
	g.disk = disk{hard: origin.Hard, synced: origin.Hard, last: entryID{outline.Index, outline.Term}}
	g.disk.noteLast(origin.Entries)
	g.snapshots = snapshots{env: env, tuning: tuning, applied: &g.applied}
	g.lender = lender{env: env, snapshots: &g.snapshots}
	g.fetcher = fetcher{env: env}
	g.memory = memoryLog{MemoryStorage: raft.NewMemoryStorage(), snapshots: &g.snapshots, keep: tuning.MemoryLogBytes}
	g.rereader = rereader{env: env, memory: &g.memory, snapshots: &g.snapshots}
	g.adopt(origin.Snapshot, origin.Ledger, origin.CopiedAt)
	g.memory.setHard(origin.Hard)
	g.memory.add(origin.Entries)

	var err error
	g.raft, err = raft.NewRawNode(&raft.Config{
		ID: env.RaftID, Storage: &g.memory, Applied: outline.Index, Logger: raftLogger{env.Log},
		ElectionTick: quorumTicks, HeartbeatTick: heartbeatTicks,
		AsyncStorageWrites: true, PreVote: true, CheckQuorum: true, StepDownOnRemoval: true,
		DisableProposalForwarding: true,
		MaxSizePerMsg:             1 << 20, MaxInflightMsgs: 256, MaxInflightBytes: 16 << 20,
		MaxCommittedSizePerReady: 1 << 20, MaxUncommittedEntriesSize: 256 << 20,
	})
	g.election = election{
		env: env, raft: g.raft, disk: &g.disk, membership: &g.applied.Membership,
		term: origin.Hard.Term, lostAt: env.Now(),
	}
	return g, err
}

// Advance does all the work that the events before it have made possible, one
// thing at a time. The order lets what has arrived share a round and a write.
func (g *Group) Advance() {
	for g.env.Err == nil {
		switch {
		case g.raft.HasReady():
			g.takeReady(g.raft.Ready())
		case g.heard != nil:
			g.election.hear(g.heard)
			g.heard = nil
		case g.fetched != nil:
			g.fetcher.discard(g.fetched) // The log caught up, or the term moved on.
			g.fetched = nil
		case g.next < len(g.inbox):
			g.takeInput()
		case g.fetcher.loaded() != nil && len(g.applying) == 0:
			g.giveFetched()
		case g.Replayed() && g.election.campaignDue():
			g.election.campaign()
		case g.batchDue():
			g.stream.closeBatch(g.env, g.applied.Rules)
		case g.proposalDue():
			g.propose()
		case g.disk.hasWork():
			g.startLogJob()
		default:
			g.round.overdue = false
			g.catchUpPeers()
			g.snapshots.freezeIfDue()
			return
		}
	}
}

func (g *Group) later(run func()) { g.inbox = append(g.inbox, input{run: run}) }

func (g *Group) takeInput() {
	in := g.inbox[g.next]
	g.inbox[g.next], g.next = input{}, g.next+1
	if g.next == len(g.inbox) {
		g.inbox, g.next = g.inbox[:0], 0
	}
	if in.run != nil {
		in.run()
	} else {
		g.admit(in.message)
	}
}

// takeReady turns a Ready into effects.
func (g *Group) takeReady(ready raft.Ready) {
	if g.election.note(ready.SoftState, ready.HardState) {
		g.stream.resend()
		g.round = round{}
		clear(g.courier.abridger)
	}
	for _, m := range ready.Messages {
		switch {
		case m.GetTo() == raft.LocalApplyThread:
			g.handToMachine(m)
		case m.GetTo() != raft.LocalAppendThread:
			g.send(m)
		case m.Snapshot != nil:
			g.deliver(g.disk.enqueue(m, g.fetched))
			g.fetched = nil
		default:
			g.deliver(g.disk.enqueue(m, nil))
		}
	}
}

func (g *Group) send(m *pb.Message) {
	if m.GetType() == pb.MsgSnap {
		g.lender.open(m)
	}
	g.courier.send(m)
}

// deliver hands on the messages that waited for a write or for the machine.
func (g *Group) deliver(responses []*pb.Message) {
	for _, m := range responses {
		if m.GetTo() == g.env.RaftID {
			_ = g.raft.Step(m) // It fails only for a server outside the group, which has nothing to learn.
		} else {
			g.send(m)
		}
	}
}

func (g *Group) batchDue() bool { return g.election.leader != 0 && g.stream.hasBatch(g.disk.busy) }

func (g *Group) proposalDue() bool {
	if g.election.leader == 0 || g.clogged() {
		return false
	}
	if !g.election.leads() {
		return len(g.stream.unsent()) > 0
	}
	return g.round.due(g.stream.unsent(), g.disk.busy)
}

// propose appends a leader's round to its log, or sends a follower's batches to the leader's admit.
func (g *Group) propose() {
	own := g.stream.unsent()
	if !g.election.leads() {
		for _, b := range own {
			m := &pb.Message{Type: pb.MsgProp.Enum(), To: new(g.election.leader), From: new(g.env.RaftID), Entries: []*pb.Entry{{Data: b.data}}}
			if b.sentAt == 0 { // Otherwise an earlier copy may apply, and the batch be dropped, before this one returns.
				m.Context = keeping
			}
			g.send(m)
		}
	} else if err := g.raft.Step(g.round.close(g.env, own)); err != nil {
		g.round.refused = true // The followers will send theirs again.
		return
	}
	g.stream.markSent(g.env.Now())
}

func (g *Group) clogged() bool { return len(g.applying) > 0 && g.memory.bytes > maxUnappliedLog }

func (g *Group) startLogJob() {
	w, env := g.disk.next(), g.env
	if !g.disk.needs(w) {
		g.deliver(w.responses)
		return
	}
	g.disk.busy, g.disk.busySince = true, env.Now()
	env.Start(LogLane, func() func() {
		start := env.Now()
		err := w.to(env.Store)
		env.Observe(SyncTime, env.Now()-start)
		return func() { g.later(func() { g.finishLogJob(w, err) }) }
	})
}

func (g *Group) finishLogJob(w logJob, err error) {
	if err != nil {
		g.env.Fail(fmt.Errorf("cannot write the log, so the server stops; no acknowledged write is lost: %w", err))
		return
	}
	g.disk.busy, g.disk.took, g.disk.synced = false, g.disk.busyFor(g.env.Now()), w.hard
	if w.install != nil {
		g.adopt(w.install.snapshot, w.install.ledger, w.install.snapshot.Index)
		g.env.Log.Info("installed a snapshot from the leader", "index", w.install.snapshot.Index)
		g.snapshots.purge()
	}
	for _, vote := range g.election.releaseVotes() {
		g.inbox = append(g.inbox, input{message: vote})
	}
	g.memory.add(w.entries)
	g.deliver(w.responses)
}

// giveFetched gives Raft the message that was held back. It waited for the machine, since
// Raft takes the snapshot's seats at once, and an older step would then change the wrong ones.
func (g *Group) giveFetched() {
	g.fetched, g.fetcher.current = g.fetcher.current, nil
	m, outline := g.fetched.loan, g.fetched.ledger.Outline()
	m.Snapshot = raftSnapshot(outline.Index, outline.Term, &outline.Membership) // The file has been verified, and the loan not.
	_ = g.raft.Step(m)                                                          // A snapshot message is never an error.
}

// adopt starts the log again from a snapshot that is on disk.
func (g *Group) adopt(file store.Snapshot, ledger Ledger, copiedAt uint64) {
	outline := ledger.Outline()
	g.memory.reset(outline)
	g.snapshots.setNewest(file, outline.Membership)
	g.assign(Task{Replace: ledger, CopiedAt: copiedAt}, nil)
}

func (g *Group) handToMachine(m *pb.Message) {
	entries := make([]entry.Entry, len(m.GetEntries()))
	for i, e := range m.GetEntries() {
		entries[i] = Unwrap(e)
	}
	g.assign(Task{Entries: entries}, m)
}

func (g *Group) assign(task Task, m *pb.Message) {
	g.applying, g.env.Tasks = append(g.applying, m), append(g.env.Tasks, task)
}

// Applied takes the outcome of the oldest task with entries or a ledger.
func (g *Group) Applied(p entry.Progress) {
	done := g.applying[0]
	g.applying = slices.Delete(g.applying, 0, 1)
	if done != nil && p.Membership.Seq != g.applied.Membership.Seq {
		g.disk.seatsIndex = p.Index
	}
	g.applied = p
	g.stream.dropApplied(g.env, p.Own)
	if !g.Replayed() && p.Index >= g.replayTo {
		g.replayTo = 0
		g.election.planCampaign()
	}
	if done == nil {
		g.snapshots.restart()
		return
	}
	for _, e := range done.GetEntries() {
		if slices.Contains(p.Steps, e.GetIndex()) {
			g.raft.ApplyConfChange(confChangeIn(e))
		}
	}
	g.deliver(done.GetResponses())
	g.env.Counters.Commits += uint64(len(done.GetEntries()))
	g.snapshots.count(done.GetEntries(), p.Txns)
	g.compactIfDue()
}

// Replayed reports whether the machine has all that the disk knew to be committed at the start.
func (g *Group) Replayed() bool { return g.replayTo == 0 }

func (g *Group) compactIfDue() {
	now := g.env.Now()
	if !g.memory.compactionDue(now) {
		return
	}
	needed := uint64(math.MaxUint64)
	if pinned := g.snapshots.pinnedIndex(); pinned != 0 {
		needed = pinned
	}
	for _, p := range g.Followers() {
		if _, answers := g.env.Peers.Answering(p.RaftID); answers && p.Replicating {
			needed = min(needed, p.Match)
		}
	}
	g.memory.compact(now, g.applied.Index, needed)
}

// catchUpPeers acts if Raft has a peer that needs more than the log in memory.
func (g *Group) catchUpPeers() {
	if !g.memory.lacking {
		return
	}
	g.memory.lacking = false
	from := uint64(math.MaxUint64)
	g.raft.WithProgress(func(_ uint64, _ raft.ProgressType, p tracker.Progress) {
		if p.RecentActive && p.State != tracker.StateSnapshot {
			from = min(from, p.Next-1)
		}
	})
	g.rereader.reachBack(from)
}

// Followers is empty unless this server leads.
func (g *Group) Followers() (followers []roster.Replication) {
	if g.election.leads() {
		g.raft.WithProgress(func(id uint64, _ raft.ProgressType, p tracker.Progress) {
			followers = append(followers, roster.Replication{RaftID: id, Match: p.Match, Replicating: p.State == tracker.StateReplicate})
		})
	}
	return followers
}

// Standing is current after Advance.
func (g *Group) Standing() roster.Standing {
	e := &g.election
	return roster.Standing{
		Term: e.term, Leader: e.leader, Cause: e.cause, Commit: max(g.disk.hard.Commit, g.applied.Index), LeaderCommit: e.leaderCommit,
		SeatsUnsynced: g.disk.seatsUnsynced(), Snapshot: g.snapshots.newest,
		LogEnd: g.disk.last.index + uint64(len(g.round.forwarded)), SyncTime: g.disk.syncTime(g.env.Now()),
	}
}

// Idle reports whether nothing that this server knows of is on its way through the log.
func (g *Group) Idle() bool {
	return g.disk.last.index == g.applied.Index && g.stream.Backlog() == 0 && g.round.empty()
}
