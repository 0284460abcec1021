package replica

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"
	"go.etcd.io/raft/v3/tracker"
)

// Raft's own random timeout is only a backstop. Followers give a leader up when
// its link breaks or it falls silent, and then campaign in a fixed order.
const (
	heartbeatTicks = 5
	electionTicks  = 50
	// Silence is counted in ticks, so a follower that was itself stalled accuses nobody.
	silenceTicks = 40
	stagger      = 2 * TickInterval
	// The pause between campaigns doubles, so that slow disks can finish one.
	firstBackoff = 3 * TickInterval
	maxDoublings = 4
	// stallLimit is how long a leader's disk may take over one write.
	stallLimit = 900 * time.Millisecond
)

type election struct {
	silence    int
	attempts   int
	campaignAt time.Duration
	// votingUntil is how long a vote under way is left alone: a second candidate would depose its winner.
	votingUntil time.Duration
	lastLeader  uint64
	lostAt      time.Duration
	// resigned is set when the server is about to stop.
	resigned bool
}

func (r *Replica) noteLeadership(soft *raft.SoftState, hard *pb.HardState) {
	leader, term := r.leader, r.term
	if soft != nil {
		r.leader, r.stance = soft.Lead, soft.RaftState
	}
	if hard != nil {
		r.term = hard.GetTerm()
	}
	if r.leader == leader && r.term == term {
		return
	}
	r.proposals.leaderChanged()
	r.round = round{}
	e := &r.election
	switch {
	case r.leader != 0:
		e.silence, e.attempts, e.votingUntil, e.lastLeader = 0, 0, 0, r.leader
		r.duties = duties{since: r.env.Now()}
		r.steering = steering{due: true, syncedIndex: r.ledger.Index, nextSyncedIndex: r.ledger.Index}
	case r.term != term:
		e.votingUntil = r.env.Now() + firstBackoff
		r.postponeCampaign()
	default:
		r.planCampaign()
	}
}

// leading reports whether this server leads and has applied all that earlier leaders committed.
func (r *Replica) leading() bool { return r.leader == r.identity.RaftID && r.ledger.Term == r.term }

func (r *Replica) noteMessage(m *pb.Message) {
	switch m.GetType() {
	case pb.MsgApp, pb.MsgHeartbeat:
		if m.GetFrom() == r.leader {
			r.election.silence = 0
		}
	case pb.MsgPreVote:
		if r.leader == 0 && r.stance != raft.StateCandidate && r.writer.last.after(entryID{m.GetIndex(), m.GetLogTerm()}) {
			r.election.campaignAt = r.soonestCampaign() // That one cannot have our vote, so do not wait for it.
		}
	}
}

func (r *Replica) forgetLeader() {
	_ = r.raft.ForgetLeader() // It cannot fail.
	r.drainRaft()
}

func (r *Replica) turn() time.Duration {
	others := slices.DeleteFunc(r.ledger.Membership.voters(), func(id uint64) bool { return id == r.election.lastLeader })
	rank := slices.Index(others, r.identity.RaftID)
	if rank < 0 {
		rank = len(others)
	}
	return time.Duration(rank) * stagger
}

func (r *Replica) soonestCampaign() time.Duration { return max(r.env.Now(), r.election.votingUntil) }

func (r *Replica) planCampaign() {
	r.election.attempts, r.election.campaignAt = 0, r.soonestCampaign()+r.turn()
}

func (r *Replica) postponeCampaign() {
	e := &r.election
	e.campaignAt = r.env.Now() + firstBackoff<<min(e.attempts, maxDoublings) + r.turn()
	e.attempts++
}

func (r *Replica) campaignIfDue() {
	if r.leader != 0 || r.env.Now() < r.election.campaignAt {
		return
	}
	// Messages stepped since the last Advance may have changed the picture.
	if r.drainRaft(); r.leader != 0 || r.env.Now() < r.election.campaignAt || r.writer.busy || !r.mayCampaign() {
		return
	}
	r.postponeCampaign()
	_ = r.raft.Campaign() // It cannot fail; a learner's is ignored.
}

// mayCampaign holds back a former standalone, which could elect itself, until
// it knows that it has not been put among the members of another ensemble.
func (r *Replica) mayCampaign() bool {
	if r.election.resigned || r.err != nil {
		return false
	}
	if len(r.ledger.Membership.Members) > 0 {
		return true
	}
	voters, friendly := votingMembers(r.opts.Members), 0
	for _, v := range voters {
		if r.holder(v) != 0 {
			friendly++
		}
	}
	return len(voters) == 0 || friendly >= majority(len(voters))
}

func (r *Replica) tickElection() {
	r.drainRaft()
	stalled := r.writer.busy && r.env.Now()-r.writer.busySince > stallLimit
	switch {
	case r.leader == r.identity.RaftID:
		if next, match := r.successor(); stalled && next != 0 && match >= r.memory.last()+1 {
			// Its disk is ahead of ours. Without ticks there are no heartbeats,
			// so the others elect a leader even if the handover is lost.
			r.raft.TransferLeader(next)
			return
		}
		if r.election.resigned {
			r.handOver(0)
		}
		r.raft.Tick()
	case r.leader != 0:
		if r.election.silence++; r.election.silence >= silenceTicks {
			r.forgetLeader()
		} else if c := r.contactAt(r.route(r.leader)); c != nil && !c.up {
			r.ask(false, c) // Its last message may have come after its link broke. If it is dead, the dial fails.
		}
	case !stalled && r.mayCampaign():
		r.raft.Tick()
	}
}

// successor is the answering voter with the longest log, or 0.
func (r *Replica) successor() (raftID, match uint64) {
	voters := r.ledger.Membership.voters()
	r.raft.WithProgress(func(id uint64, _ raft.ProgressType, p tracker.Progress) {
		if id != r.identity.RaftID && slices.Contains(voters, id) && p.Match > match && r.answering(id) {
			raftID, match = id, p.Match
		}
	})
	return raftID, match
}

// handOver moves the lead to a Raft id, or for 0 to the best successor, and reports whether there is one.
func (r *Replica) handOver(raftID uint64) bool {
	if raftID == 0 {
		if r.raft.BasicStatus().LeadTransferee != 0 {
			return true
		}
		raftID, _ = r.successor()
	}
	if raftID != 0 {
		r.raft.TransferLeader(raftID)
	}
	return raftID != 0
}

// TransferLeadership starts to move the lead to a server; with NoServer, away from this one. Info shows the outcome.
func (r *Replica) TransferLeadership(serverID uint64) error {
	if r.raft == nil || r.leader == 0 {
		return errors.New("there is no leader")
	}
	if serverID == NoServer {
		if r.leader != r.identity.RaftID || !r.handOver(0) {
			return errors.New("this server does not lead, or no other voter answers")
		}
		return nil
	}
	seat, ok := find(r.ledger.Membership.Seats, func(s Seat) bool { return s.ServerID == serverID && s.Voter })
	if !ok {
		return fmt.Errorf("server %d is not a voter", serverID)
	}
	if seat.RaftID != r.identity.RaftID && !r.answering(seat.RaftID) {
		return fmt.Errorf("server %d does not answer", serverID)
	}
	r.handOver(seat.RaftID)
	return nil
}

// Resign prepares for a stop, and reports whether there is no more to wait for:
// the lead has moved, or cannot, and what clients submitted has been applied.
func (r *Replica) Resign() bool {
	r.election.resigned = true
	if r.raft == nil {
		return true
	}
	if r.leader == r.identity.RaftID && r.handOver(0) {
		return false
	}
	if r.leader == 0 {
		// The successor may still need this server's vote.
		return r.env.Now()-r.election.lostAt > stallLimit
	}
	return r.Backlog() == 0
}

// learnCommit takes a peer's word that an entry is committed. Without it two
// servers can wait for each other for ever: one has the longer log, and only
// the other knows that a change of voters took effect.
func (r *Replica) learnCommit(peer *contact) {
	if r.drainRaft(); r.leader != 0 || r.stance == raft.StateCandidate || r.writer.busy ||
		peer.Applied <= r.ledger.Index || peer.MembershipSeq <= r.ledger.Membership.Seq {
		return
	}
	if term, err := r.memory.Term(peer.Applied); err != nil || term != peer.AppliedTerm {
		return
	}
	// A heartbeat is the library's one way to raise the commit index.
	_ = r.raft.Step(&pb.Message{
		Type: pb.MsgHeartbeat.Enum(), From: new(peer.RaftID), Term: new(r.term), Commit: new(peer.Applied),
	})
	r.forgetLeader()
}
