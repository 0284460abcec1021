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
