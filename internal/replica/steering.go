package replica

import (
	"encoding/json"
	"slices"
	"time"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/tracker"

	"example.com/warren/internal/member"
	"example.com/warren/internal/proto"
	"example.com/warren/internal/state"
)

const (
	// maxSeats bounds the members and the servers that wait to become members.
	maxSeats = 256
	// stepRetry is how long a proposed step may go unapplied: Raft drops some in silence.
	stepRetry = 300 * time.Millisecond
	// quorumWait is how long a reconfig waits for a synced majority of its voters.
	quorumWait = 2 * time.Second
	// guestLinger is how long a server that is no member keeps its seat in silence.
	guestLinger = time.Minute
)

// steering is the leader's memory while it moves the seats towards the members.
// Every decision follows from the replicated Membership, so a new leader carries on.
type steering struct {
	due          bool
	proposedSeq  uint64
	retryAt      time.Duration
	pending      *reconfig
	pendingSince time.Duration
	// A learner is synced once it holds syncedIndex: the commit index of a moment ago.
	syncedIndex, nextSyncedIndex uint64
	syncedAt                     time.Duration
}

func (r *Replica) steer() {
	s, m, now := &r.steering, &r.ledger.Membership, r.env.Now()
	if !s.due || !r.leading() || len(r.opts.Members) == 0 {
		return
	}
	s.due = false
	if now-s.syncedAt > 250*time.Millisecond {
		s.syncedIndex, s.nextSyncedIndex, s.syncedAt = s.nextSyncedIndex, r.ledger.Index, now
	}
	if s.pending != m.Pending {
		s.pending, s.pendingSince = m.Pending, now
	}
	r.snapshotForBlankSeats()
	if s.proposedSeq == m.Seq && now < s.retryAt {
		return
	}
	step, ok := r.nextStep()
	if !ok {
		return
	}
	step.Rules, step.Expect, step.TimeMs = state.Rules, m.Seq, r.env.WallMs()
	change := m.confChange(step.Seats)
	change.Context, _ = json.Marshal(step) // Plain numbers and strings cannot fail.
	_ = r.raft.ProposeConfChange(change)   // A dropped step is retried like a lost one.
	s.proposedSeq, s.retryAt = m.Seq, now+stepRetry
}

func (r *Replica) nextStep() (membershipStep, bool) {
	m := &r.ledger.Membership
	if m.joint() {
		return r.leaveJoint()
	}
	if seats := r.reseatLearners(); !slices.Equal(seats, m.Seats) {
		return membershipStep{Seats: seats}, true
	}
	if len(m.target()) > 0 {
		seats, quorum := r.electVoters(m.target())
		switch {
		case seats != nil && quorum:
			return membershipStep{Seats: seats}, true
		case m.Pending != nil && seats == nil:
			return membershipStep{Seats: m.Seats, Finish: new(proto.OK)}, true
		case m.Pending != nil && r.env.Now()-r.steering.pendingSince > quorumWait:
			return membershipStep{Seats: m.Seats, Finish: new(proto.NewConfigNoQuorum)}, true
		}
	}
	if m.Pending == nil && r.filesChanged() {
		// No client waits for this change, so it begins only when it can succeed.
		members := r.reachableMembers()
		if _, quorum := r.electVoters(members); quorum {
			return membershipStep{Seats: m.Seats, Begin: &reconfig{Members: members}}, true
		}
	}
	return membershipStep{}, false
}

func (r *Replica) leaveJoint() (membershipStep, bool) {
	m := &r.ledger.Membership
	if own, _ := m.seat(r.identity.RaftID); !own.Voter {
		r.handOver(0) // A leader that stepped down by leaving would cause a slow election.
		return membershipStep{}, false
	}
	seats := slices.Clone(m.Seats)
	for i := range seats {
		seats[i].Outgoing = false
	}
	return membershipStep{Seats: seats}, true
}

// reseatLearners drops a learner that was replaced or has long been silent, or
// else seats a server that answers and is welcome. It makes one change at a
// time, because for more Raft would enter joint consensus of its own accord.
func (r *Replica) reseatLearners() []Seat {
	seats := slices.Clone(r.ledger.Membership.Seats)
	for i := range seats {
		if seats[i].RaftID == r.identity.RaftID {
			seats[i].ServerID = r.opts.ServerID // A former standalone had none.
		}
	}
	if i := slices.IndexFunc(seats, r.vacated); i >= 0 {
		return slices.Delete(seats, i, i+1)
	}
	for _, c := range r.gossip.contacts {
		if _, seated := r.ledger.Membership.seat(c.RaftID); !seated && len(seats) < maxSeats && r.welcome(c) {
			return append(seats, Seat{RaftID: c.RaftID, ServerID: c.ServerID, Addr: c.addr})
		}
	}
	return seats
}

func (r *Replica) vacated(s Seat) bool {
	if s.Voter || r.answering(s.RaftID) {
		return false
	}
	if listed, isMember := findMember(r.ledger.Membership.target(), s.ServerID); isMember {
		return r.holder(listed) != 0
	}
	return r.env.Now()-max(r.lastAnswer(s.RaftID), r.duties.since) > guestLinger
}

func (r *Replica) welcome(c *contact) bool {
	if !r.compatible(c) {
		return false
	}
	if listed, ok := findMember(r.ledger.Membership.target(), c.ServerID); ok {
		if holder := r.holder(listed); holder != 0 {
			return holder == c.RaftID
		}
	}
	_, inFile := findMember(r.opts.Members, c.ServerID)
	return r.opts.Reconfig || inFile
}

// holder is the Raft id that now answers for a member at that member's address, or 0.
func (r *Replica) holder(m member.Member) uint64 {
	if c := r.contactAt(r.addressOf(m)); c != nil && r.compatible(c) && c.ServerID == m.ID {
		return c.RaftID
	}
	if m.ID == r.opts.ServerID {
		return r.identity.RaftID
	}
	return 0
}

// electVoters gives each voting member one seat. It returns the seats of the
// joint configuration that leads there, or nil if the voters are right already,
// and whether a majority of the new voters is synced.
func (r *Replica) electVoters(members []member.Member) (seats []Seat, quorum bool) {
	m := &r.ledger.Membership
	seats = slices.Clone(m.Seats)
	for i := range seats {
		seats[i].Outgoing, seats[i].Voter = seats[i].Voter, false
	}
	voters, synced := votingMembers(members), 0
	for _, v := range voters {
		holder := r.holder(v)
		i := slices.IndexFunc(seats, func(s Seat) bool { return s.RaftID == holder && r.synced(holder) })
		if i < 0 {
			i = slices.IndexFunc(seats, func(s Seat) bool { return s.ServerID == v.ID && s.Outgoing })
		}
		if i < 0 {
			// An absent voter still counts towards the majority. It takes this
			// seat over later, just as if it had lost its disk.
			i, seats = len(seats), append(seats, Seat{RaftID: randomID(), ServerID: v.ID})
		}
		seats[i].Voter = true
		if r.synced(seats[i].RaftID) {
			synced++
		}
	}
	if !slices.ContainsFunc(seats, func(s Seat) bool { return s.Voter != s.Outgoing }) {
		return nil, true
	}
	return seats, synced >= majority(len(voters))
}

func (r *Replica) synced(raftID uint64) bool {
	if raftID == r.identity.RaftID {
		return true
	}
	ok := false
	r.raft.WithProgress(func(id uint64, _ raft.ProgressType, p tracker.Progress) {
		ok = ok || id == raftID && p.State == tracker.StateReplicate && p.Match >= r.steering.syncedIndex
	})
	return ok && r.answering(raftID)
}

// filesChanged reports whether a majority of the voters was restarted with the
// same new server.N lines, which is how an ensemble without reconfig changes.
func (r *Replica) filesChanged() bool {
	m := &r.ledger.Membership
	if r.opts.Reconfig && len(m.Members) > 0 || sameMembers(r.opts.Members, m.Members) {
		return false
	}
	voters, agreeing := m.voters(), 0
	for _, id := range voters {
		if c := r.contactOf(id); id == r.identity.RaftID || c != nil && sameMembers(c.File, r.opts.Members) {
			agreeing++
		}
	}
	return agreeing >= majority(len(voters))
}

// sameMembers allows for a server that writes its own host as a wildcard.
func sameMembers(a, b []member.Member) bool {
	return len(a) == len(b) && !slices.ContainsFunc(a, func(x member.Member) bool {
		y, ok := findMember(b, x.ID)
		return !ok || x.Observer != y.Observer || x.PeerPort != y.PeerPort ||
			x.Host != y.Host && !wildcard(x.Host) && !wildcard(y.Host)
	})
}

// snapshotForBlankSeats makes sure that a newly seated blank server finds a snapshot with its seat in it.
func (r *Replica) snapshotForBlankSeats() {
	for _, s := range r.ledger.Membership.Seats {
		if c := r.contactOf(s.RaftID); c != nil && c.Cluster == 0 &&
			!slices.Contains(r.snapshots.newest.Seats, s.RaftID) {
			r.wantSnapshot()
		}
	}
}
