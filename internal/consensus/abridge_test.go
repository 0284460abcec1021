package consensus

import (
	"bytes"
	"testing"

	pb "go.etcd.io/raft/v3/raftpb"

	"example.com/warren/internal/entry"
	"example.com/warren/internal/proto"
)

var payload = bytes.Repeat([]byte("write"), 20)

func batchData(raftID, boot, seq uint64) []byte {
	data := append(make([]byte, entry.HeaderSize), payload...)
	entry.Header{Rules: 1, TimeMs: 99, RaftID: raftID, Position: entry.Position{Boot: boot, Seq: seq}}.Put(data)
	return data
}

// proposal is from Raft id 2.
func proposal(seq uint64, context []byte) *pb.Message {
	return with(message(pb.MsgProp, 2, 0), func(m *pb.Message) { m.Entries, m.Context = []*pb.Entry{{Data: batchData(2, 1, seq)}}, context })
}

// abridgedAppend is what Raft id 2 sends as its entry 2.
func abridgedAppend(batch []byte) []byte {
	m := message(pb.MsgApp, 2, 5)
	m.Index, m.LogTerm, m.Entries = new(uint64(1)), new(uint64(1)), []*pb.Entry{{Index: new(uint64(2)), Term: new(uint64(5)), Data: batch}}
	h, _ := entry.ReadHeader(batch)
	abridger{1: {h.Boot, h.Seq, h.Seq}}.abridge(m)
	return append([]byte{kindAbridged}, encode(m)[1:]...)
}

// takeSizes gives the sizes of the entries that each peer has been sent.
func (r *rig) takeSizes() map[uint64][]int {
	sizes := map[uint64][]int{}
	for _, m := range r.sent {
		for _, e := range m.GetEntries() {
			sizes[m.GetTo()] = append(sizes[m.GetTo()], len(e.GetData()))
		}
	}
	r.sent = nil
	return sizes
}

func TestLeaderAbridgesOnlyAKeptBatchAndOnlyOnce(t *testing.T) {
	r := newRig(t)
	r.lead(t)
	for _, follower := range []uint64{2, 3} {
		r.hear(with(message(pb.MsgAppResp, follower, 2), func(m *pb.Message) { m.Index = new(uint64(2)) }))
	}
	r.takeSizes()
	whole := entry.HeaderSize + len(payload)

	r.hear(proposal(1, keeping))
	if sent := r.takeSizes(); sent[2][0] != abridgedSize || sent[3][0] != whole {
		t.Errorf("a kept batch went out as %v", sent)
	}
	r.hear(proposal(2, nil))
	if sent := r.takeSizes(); sent[2][0] != whole {
		t.Errorf("a batch of the first release went out as %v", sent)
	}
	r.hear(with(message(pb.MsgAppResp, 2, 2), func(m *pb.Message) {
		m.Reject, m.Index, m.RejectHint, m.LogTerm = new(true), new(uint64(3)), new(uint64(2)), new(uint64(2))
	}))
	if sent := r.takeSizes(); len(sent[2]) != 2 || sent[2][0] != whole {
		t.Errorf("after the loss of the abridged append, %v went out", sent)
	}
}

func TestFollowerTakesAnAbridgedAppendOnlyWithTheSameBytes(t *testing.T) {
	for name, c := range map[string]struct {
		leaders []byte
		taken   bool
	}{
		"its batch":                  {batchData(1, 1, 1), true},
		"one that it does not have":  {batchData(1, 1, 2), false},
		"one of an earlier start":    {batchData(1, 0, 1), false},
		"other bytes in its numbers": {append(batchData(1, 1, 1), '!'), false},
	} {
		r := newRig(t)
		r.hear(message(pb.MsgHeartbeat, 2, 5))
		r.stream.Submit(payload)
		r.run()
		r.Receive("<peer", abridgedAppend(c.leaders))
		r.run()
		if taken := r.disk.last.index == 2; taken != c.taken {
			t.Errorf("%s: taken is %t", name, taken)
		} else if taken {
			logged, err := r.memory.Entries(2, 3, 1<<20)
			if err != nil || !bytes.Equal(logged[0].GetData(), c.leaders) {
				t.Errorf("%s: the log has %v, %v", name, logged, err)
			}
		}
	}
}

func TestOneBatchIsNotRestoredOverAndOver(t *testing.T) {
	r := newRig(t)
	r.hear(message(pb.MsgHeartbeat, 2, 5))
	r.stream.Submit(payload)
	r.run()
	d := proto.NewDecoder(abridgedAppend(batchData(1, 1, 1))[1:])
	m := r.courier.open(&d)
	m.Entries = append(m.Entries, &pb.Entry{Data: m.Entries[0].Data})
	if restore(m, r.stream) {
		t.Error("it made two copies")
	}
}

func TestOnlyABatchsFirstCopySaysThatItIsKept(t *testing.T) {
	r := newRig(t)
	r.now = TickInterval
	r.hear(message(pb.MsgHeartbeat, 2, 5))
	r.stream.Submit(payload)
	r.run()
	r.hear(message(pb.MsgHeartbeat, 3, 6))
	saidTo := map[uint64]bool{}
	for _, m := range r.sent {
		if m.GetType() == pb.MsgProp {
			saidTo[m.GetTo()] = bytes.Equal(m.GetContext(), keeping)
		}
	}
	if len(saidTo) != 2 || !saidTo[2] || saidTo[3] {
		t.Errorf("it said so to %v", saidTo)
	}
}
