package replica

import "testing"

func TestRebuiltLeaderReportsNoModeWhileItsLostSeatCounts(t *testing.T) {
	r := newBubble(t, false).r
	own := Seat{RaftID: r.identity.RaftID, ServerID: 1, Voter: true}
	r.ledger.Membership.Seats = []Seat{own, {RaftID: 7, ServerID: 1, Outgoing: true}}
	if role := r.currentRole(); role != NoRole {
		t.Errorf("in joint consensus it reports %q", role)
	}
	r.ledger.Membership.Seats = []Seat{own}
	if role := r.currentRole(); role != Leader {
		t.Errorf("afterwards it reports %q", role)
	}
}

func TestPendingReconfigDoesNotGiveARebuiltLearnerAMode(t *testing.T) {
	r := newBubble(t, true).r
	m := &r.ledger.Membership
	m.Seats = []Seat{{RaftID: r.identity.RaftID, ServerID: 1}, {RaftID: 7, ServerID: 1, Voter: true}, {RaftID: 8, ServerID: 2, Voter: true}}
	m.Pending, r.leader = &reconfig{Members: m.Members}, 8
	if role := r.currentRole(); role != NoRole {
		t.Errorf("it reports %q", role)
	}
}
