package consensus

import (
	"errors"
	"fmt"
	"io"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"

	"example.com/warren/internal/entry"
	"example.com/warren/internal/proto"
	"example.com/warren/internal/roster"
)

// Receive takes a message, which it may keep. From is the address that was
// dialled, or the name of a link that the peer opened.
func (g *Group) Receive(from string, msg []byte) {
	switch d := proto.NewDecoder(msg); d.Byte() {
	case kindRaft:
		if m := g.courier.open(&d); m != nil {
			g.inbox = append(g.inbox, input{message: m})
		}
	case kindAbridged:
		if m := g.courier.open(&d); m != nil && restore(m, g.stream) {
			g.inbox = append(g.inbox, input{message: m})
		}
	case kindChunk:
		g.fetcher.receive(from, &d)
	case kindChunkRequest:
		id := readChunkID(&d)
		if _, seated := g.applied.Membership.Seat(id.asker); seated && id.cluster == g.applied.Cluster {
			g.lender.serve(from, id)
			g.catchUps.noteRequest(&g.env.Counters, id)
		}
	}
}

// admit gives a peer's message to Raft, or to the part that stands in front of Raft.
func (g *Group) admit(m *pb.Message) {
	e := &g.election
	if !(receiver{g.env.RaftID, e.term, g.disk.last.index, g.env.Supports}).valid(m) {
		g.checkRollback(m)
		return
	}
	switch kind := m.GetType(); {
	case kind == pb.MsgProp:
		if e.leads() && !g.clogged() {
			for _, forwarded := range m.GetEntries() {
				g.round.add(forwarded.GetData())
			}
			g.courier.abridger.noteKept(m, &g.applied.Membership)
		}
		return
	case kind == pb.MsgSnap && m.GetTerm() >= e.term && m.GetSnapshot().GetMetadata().GetIndex() > g.raft.BasicStatus().GetCommit():
		g.fetcher.follow(g.applied.Cluster, m) // Raft turns any other down, and needs no file for that.
		return
	case kind == pb.MsgVoteResp && !m.GetReject() && m.GetTerm() == e.term && g.disk.synced.Term < e.term:
		e.holdVote(m)
		return
	case kind == pb.MsgApp && g.clogged():
		return // The leader probes until there is room.
	case kind == pb.MsgTransferLeader && !e.leads():
		return // Raft panics on forwarding one twice.
	case kind == pb.MsgTransferLeader:
		e.suspect = "an operator moved the lead"
	case kind == pb.MsgTimeoutNow:
		e.suspect = "the leader handed over"
	case kind == pb.MsgPreVote && m.GetFrom() == e.leader && m.GetTerm() > e.term:
		e.forgetLeader("the leader asked for votes") // Raft would refuse every candidate for its sake.
		g.inbox = append(g.inbox, input{message: m})
		return
	}
	_ = g.raft.Step(m) // It fails only for an answer from a server that has lost its seat.
	g.heard = m
}

// checkRollback looks at a message that was refused. A leader's heartbeat commits no
// more than this server acknowledged, so one beyond the log means that the files were
// rolled back. That stops the server, so the leader's own answer must bear it out.
func (g *Group) checkRollback(m *pb.Message) {
	applied, _ := g.env.Peers.Answering(m.GetFrom())
	if m.GetType() == pb.MsgHeartbeat && m.GetTerm() >= g.election.term && m.GetCommit() > g.disk.last.index && m.GetCommit() <= applied {
		g.env.Fail(fmt.Errorf("the log ends at entry %d, but this server acknowledged entry %d: its files were rolled back; %s",
			g.disk.last.index, m.GetCommit(), roster.RebuildAdvice))
	}
}

// Tick lets time pass, after the events before it: a leader whose message is waiting is not silent.
func (g *Group) Tick() {
	g.later(func() {
		g.fetcher.dropIfPassed(g.applied.Index)
		g.fetcher.tick()
		for _, raftID := range g.lender.dropSilent() {
			g.raft.ReportSnapshot(raftID, raft.SnapshotFailure) // Raft ignores this if the peer has acknowledged it.
		}
		g.stream.tick(g.env.Now())
		if leader := g.election.leader; leader != 0 && !g.election.leads() {
			g.stream.resendIfLost(g.env.Peers.Echo(g.env.Peers.Route(leader)), g.applied.Index)
		}
		g.round.overdue, g.round.refused = true, false
		g.compactIfDue()
		g.catchUps.noteFollowers(&g.env.Counters, g.Followers(), g.env.RaftID)
		g.election.tick(g.memory.last(), g.applied.Index, len(g.applying) > 0)
	})
}

// LinkDown reports that the link to an address broke or could not be opened.
func (g *Group) LinkDown(addr string) {
	g.later(func() {
		delete(g.courier.bulk, addr)
		for _, s := range g.applied.Membership.Seats {
			if s.RaftID != g.env.RaftID && g.env.Peers.Route(s.RaftID) == addr {
				g.raft.ReportUnreachable(s.RaftID)
				delete(g.courier.abridger, s.RaftID) // It may have restarted.
				if s.RaftID == g.election.leader {
					g.election.forgetLeader("the link to the leader broke")
				}
			}
		}
	})
}

// Heard takes a peer's answer, which matters only while there is no leader.
func (g *Group) Heard(peer roster.Heard) {
	status, e := peer.Status, &g.election
	g.later(func() {
		if e.leader != 0 || e.state == raft.StateCandidate {
			return
		}
		if peer.Arrived {
			e.planCampaign()
		}
		if status.Cluster == g.applied.Cluster && status.MembershipSeq > g.applied.Membership.Seq {
			g.learnCommit(status.RaftID, entryID{status.Applied, status.AppliedTerm})
		}
	})
}

// learnCommit takes a peer's word that an entry is committed. Without it two
// servers can wait for each other for ever: one has the longer log, and only
// the other knows that a change of voters took effect.
func (g *Group) learnCommit(peer uint64, committed entryID) {
	if g.disk.busy || len(g.disk.queue) > 0 || peer == g.env.RaftID || committed.index <= g.disk.hard.Commit {
		return
	}
	if term, err := g.memory.Term(committed.index); err == nil && term == committed.term {
		// A heartbeat is the library's one way to raise the commit index.
		_ = g.raft.Step(&pb.Message{Type: pb.MsgHeartbeat.Enum(), From: &peer, Term: new(g.election.term), Commit: &committed.index})
		_ = g.raft.ForgetLeader()
	}
}

// Frozen takes the outcome of a Freeze task.
func (g *Group) Frozen(encode func(io.Writer) error) { g.snapshots.write(encode) }

// Snapshot asks for one of the present state.
func (g *Group) Snapshot() { g.snapshots.wanted = true }

// ProposeDuty appends a leader's own commands, outside any stream. They are lost if this server does not lead.
func (g *Group) ProposeDuty(commands []byte) {
	if g.election.leads() {
		data := append(make([]byte, entry.HeaderSize, entry.HeaderSize+len(commands)), commands...)
		entry.Header{Rules: g.applied.Rules}.Put(data)
		g.round.duties = append(g.round.duties, data)
	}
}

// Steer follows the roster's course. A step that Raft drops is retried like a lost one.
func (g *Group) Steer(course roster.Course) {
	if course.WantSnapshot {
		g.snapshots.wantForPeer()
	}
	if course.HandOver {
		g.election.handOverToBest("the leader is leaving the voters")
	}
	if step := course.Step; step != nil {
		step.TimeMs = g.env.WallMs()
		_ = g.raft.ProposeConfChange(confChange(&g.applied.Membership, step))
	}
}

// TransferLeadership starts to move the lead to a server; with roster.NoServer, away from this one.
func (g *Group) TransferLeadership(serverID uint64) error {
	const cause = "an operator moved the lead"
	e := &g.election
	if e.leader == 0 {
		return errors.New("there is no leader")
	}
	if serverID == roster.NoServer {
		if !e.leads() || !e.handOverToBest(cause) {
			return errors.New("this server does not lead, or no other voter answers")
		}
		return nil
	}
	for _, seat := range g.applied.Membership.Seats {
		if seat.ServerID != serverID || !seat.Voter {
			continue
		}
		if _, answers := g.env.Peers.Answering(seat.RaftID); !answers && seat.RaftID != g.env.RaftID {
			return fmt.Errorf("server %d does not answer", serverID)
		}
		if seat.RaftID != e.leader {
			e.handOver(seat.RaftID, cause)
		}
		return nil
	}
	return fmt.Errorf("server %d is not a voter", serverID)
}

// Resign prepares for a stop, and reports whether there is no more to wait for:
// the lead has moved, or cannot, and what clients submitted has been applied.
func (g *Group) Resign() bool {
	e := &g.election
	e.resigned = true
	if e.leader == 0 {
		return g.env.Now()-e.lostAt > stallLimit // The successor may still need this server's vote.
	}
	handingOver := e.leads() && e.handOverToBest("the leader is stopping")
	return !handingOver && g.stream.Backlog() == 0
}
