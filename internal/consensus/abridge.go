package consensus

import (
	"encoding/binary"
	"slices"

	"github.com/cespare/xxhash/v2"
	pb "go.etcd.io/raft/v3/raftpb"

	"example.com/warren/internal/entry"
	"example.com/warren/internal/roster"
)

// A follower keeps its batches until they apply, so the leader need not send them back.
// In an abridged append each of the receiver's own batches is only its header and a hash.
// One that the follower cannot restore is lost like any message, and Raft sends it again, whole.
const abridgedSize = entry.HeaderSize + 8

// keeping, as the context of a proposal, says that its sender can restore it. The first release neither says nor reads that.
var keeping = []byte{1}

// kept is the batches that a follower has said that it keeps, and has not yet been sent.
type kept struct{ boot, first, last uint64 }

// abridger is the leader's side, by the followers' Raft ids.
type abridger map[uint64]kept

// noteKept takes a valid proposal.
func (a abridger) noteKept(m *pb.Message, membership *roster.Membership) {
	if _, seated := membership.Seat(m.GetFrom()); !seated || !slices.Equal(m.GetContext(), keeping) {
		return
	}
	for _, e := range m.GetEntries() {
		h, _ := entry.ReadHeader(e.GetData())
		k := a[h.RaftID]
		if k.boot != h.Boot || k.last+1 != h.Seq {
			k = kept{boot: h.Boot, first: h.Seq}
		}
		k.last = h.Seq
		a[h.RaftID] = k
	}
}

// abridge shortens all of the receiver's batches in an append, or none.
func (a abridger) abridge(m *pb.Message) (abridged bool) {
	k, ok := a[m.GetTo()]
	if !ok {
		return false
	}
	entries, whole := m.GetEntries(), false
	for _, e := range entries {
		if h, own := batchOf(m.GetTo(), e); own && h.Boot == k.boot && k.first <= h.Seq && h.Seq <= k.last {
			k.first, abridged = h.Seq+1, true
		} else if own {
			whole = true
		}
	}
	a[m.GetTo()] = k
	if whole || !abridged {
		return false
	}
	m.Entries = slices.Clone(entries) // The slice and its entries are Raft's.
	for i, e := range entries {
		if _, own := batchOf(m.GetTo(), e); own {
			short := append(make([]byte, 0, abridgedSize), e.Data[:entry.HeaderSize]...)
			m.Entries[i] = &pb.Entry{Index: e.Index, Term: e.Term, Type: e.Type, Data: binary.BigEndian.AppendUint64(short, xxhash.Sum64(e.Data))}
		}
	}
	return true
}

// restore undoes abridge from the receiver's stream. It copies no batch twice, whatever a peer sends.
func restore(m *pb.Message, stream *Stream) (ok bool) {
	var last uint64
	for _, e := range m.GetEntries() {
		h, own := batchOf(m.GetTo(), e)
		if !own {
			continue
		}
		batch := stream.copyOf(h.Seq)
		if batch == nil || h.Seq <= last || len(e.Data) != abridgedSize {
			return false
		}
		entry.Stamp(batch, h.TimeMs)
		if restored, _ := entry.ReadHeader(batch); restored != h || xxhash.Sum64(batch) != binary.BigEndian.Uint64(e.Data[entry.HeaderSize:]) {
			return false
		}
		e.Data, last = batch, h.Seq
	}
	return true
}

func batchOf(raftID uint64, e *pb.Entry) (h entry.Header, own bool) {
	h, ok := entry.ReadHeader(e.GetData())
	return h, ok && e.GetType() == pb.EntryNormal && h.RaftID == raftID
}
