package replica

import pb "go.etcd.io/raft/v3/raftpb"

// round is the batches that followers have sent and the leader has not yet
// given to Raft. They wait while the leader's disk is busy, and then share one
// message to each follower, and so one sync and one answer there.
type round struct {
	entries [][]byte
	size    int
	// overdue is set by a tick, so that a slow leader's disk does not hold up the followers' clients.
	overdue bool
}

func (o *round) add(entry []byte) {
	o.entries = append(o.entries, entry)
	o.size += len(entry)
}

// startRound appends the waiting batches and the leader's own to its log, and
// reports whether it did. If Raft refuses, the followers send theirs again.
func (r *Replica) startRound(own []batch) bool {
	size := r.round.size
	for _, b := range own {
		size += len(b.entry)
	}
	if r.writer.busy && size < batchSize && !r.round.overdue {
		return false
	}
	entries := r.round.entries
	for _, b := range own {
		entries = append(entries, b.entry)
	}
	r.round = round{}
	return len(entries) > 0 && r.propose(entries...)
}

// propose stamps entries and appends them to the leader's log. Raft copies them.
func (r *Replica) propose(entries ...[]byte) bool {
	m := &pb.Message{Type: pb.MsgProp.Enum(), From: new(r.identity.RaftID)}
	now := r.env.WallMs()
	for _, entry := range entries {
		stampEntry(entry, now)
		m.Entries = append(m.Entries, &pb.Entry{Data: entry})
	}
	return r.raft.Step(m) == nil
}
