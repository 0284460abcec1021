package replica

import (
	"fmt"
	"testing"

	pb "go.etcd.io/raft/v3/raftpb"

	"example.com/warren/internal/proto"
)

type leaderOffer struct{ leader, term, index uint64 }

func (b *bubble) hear(o leaderOffer) {
	r := b.r
	r.gossip.routes[o.leader] = fmt.Sprint("s", o.leader)
	r.receiveRaft(&pb.Message{Type: pb.MsgHeartbeat.Enum(), From: &o.leader, Term: &o.term})
	r.drainRaft()
	snapshot := raftSnapshot(o.index, 3, r.ledger.Membership.confState())
	snapshot.Data = proto.AppendLong(nil, 1000)
	r.receiveRaft(&pb.Message{Type: pb.MsgSnap.Enum(), From: &o.leader, Term: &o.term, Snapshot: snapshot})
}

func (b *bubble) finishJobs() {
	for len(b.jobs) > 0 {
		b.runJob()
	}
}

func TestFetchFollowsTheLead(t *testing.T) {
	for name, c := range map[string]struct {
		later      []leaderOffer
		sourceDies bool
		want       string
	}{
		"another snapshot":             {[]leaderOffer{{2, 6, 110}}, false, "110 from s2 for term 6"},
		"the same snapshot":            {[]leaderOffer{{2, 6, 100}}, false, "100 from s1 for term 6"},
		"the same, its source is dead": {[]leaderOffer{{2, 6, 100}}, true, "100 from s2 for term 6"},
		"the lead returns":             {[]leaderOffer{{2, 6, 110}, {1, 7, 100}}, false, "100 from s1 for term 7"},
		"a second offer in one term":   {[]leaderOffer{{1, 5, 110}}, false, "100 from s1 for term 5"},
	} {
		for _, diskBusy := range []bool{false, true} {
			b := newBubble(t, false)
			b.r.gossip.contacts = []*contact{{addr: "s1", up: !c.sourceDies, answeredAt: b.now}}
			for _, o := range append([]leaderOffer{{1, 5, 100}}, c.later...) {
				if b.hear(o); !diskBusy {
					b.finishJobs()
				}
			}
			b.finishJobs()
			b.r.tickTransfers()
			got := "nothing"
			if f := b.r.transfers.fetch; f != nil {
				got = fmt.Sprintf("%d from %s for term %d", f.snapshot.Index, f.from, f.message.GetTerm())
			}
			if got != c.want {
				t.Errorf("%s, disk busy %t: fetching %s, want %s", name, diskBusy, got, c.want)
			}
		}
	}
}
