package consensus

import (
	"time"

	pb "go.etcd.io/raft/v3/raftpb"
	protobuf "google.golang.org/protobuf/proto"

	"example.com/warren/internal/proto"
	"example.com/warren/internal/roster"
)

// A message between servers opens with one of these bytes. 2 and 3 are the roster's, and 0xF0 and up the transport's.
const (
	kindRaft         byte = 1 // the cluster id, then Raft's protobuf
	kindChunkRequest byte = 4 // a chunkID
	kindChunk        byte = 5 // a chunkID, then bytes of a snapshot
	kindAbridged     byte = 6 // as kindRaft, for an append that abridge.go has shortened
)

// courier encodes Raft's messages for the peers.
type courier struct {
	env     *Env
	cluster uint64
	// The last acknowledgement that was sent.
	ackTerm, ackIndex uint64
	ackAt             time.Duration
	// bulk is the last large append to each address.
	bulk     map[string]sentAppend
	abridger abridger
}

type sentAppend struct {
	term, after uint64
	at          time.Duration
}

// bulkBytes is the size from which an append is not worth sending twice.
const bulkBytes = 8 << 10

func (c *courier) send(m *pb.Message) {
	to := c.env.Peers.Route(m.GetTo())
	if to == "" || c.repeatsAck(m) || c.repeatsProbe(to, m) {
		return
	}
	if kind := m.GetType(); kind != pb.MsgApp && kind != pb.MsgAppResp && kind != pb.MsgProp {
		to = roster.Express + to
	}
	start, kind := len(c.env.bytes), kindRaft
	if c.abridger.abridge(m) {
		kind = kindAbridged
	}
	out, err := protobuf.MarshalOptions{}.MarshalAppend(proto.AppendLong(append(c.env.bytes, kind), int64(c.cluster)), m)
	must(err)
	c.env.bytes = out
	c.env.send(to, out[start:])
}

// repeatsAck spots the answer to a message that only moved the commit index,
// which tells the leader nothing. Had the first been lost, a heartbeat prompts another.
func (c *courier) repeatsAck(m *pb.Message) bool {
	if m.GetType() != pb.MsgAppResp || m.GetReject() || m.GetIndex() == 0 {
		return false
	}
	now := c.env.Now()
	if c.ackTerm == m.GetTerm() && c.ackIndex == m.GetIndex() && now-c.ackAt < TickInterval {
		return true
	}
	c.ackTerm, c.ackIndex, c.ackAt = m.GetTerm(), m.GetIndex(), now
	return false
}

// repeatsProbe spots an append whose twin is still on its way. Raft repeats a probe at each heartbeat, which would flood a slow link.
func (c *courier) repeatsProbe(to string, m *pb.Message) bool {
	if m.GetType() != pb.MsgApp || entriesSize(m.GetEntries()) < bulkBytes {
		return false
	}
	if last := c.bulk[to]; last.term == m.GetTerm() && last.after == m.GetIndex() && c.env.Peers.Echo(to).AskedAt <= last.at {
		return true
	}
	c.bulk[to] = sentAppend{m.GetTerm(), m.GetIndex(), c.env.Now()}
	return false
}

// open gives nil for what is malformed or from another ensemble.
func (c *courier) open(d *proto.Decoder) *pb.Message {
	m := &pb.Message{}
	if cluster := uint64(d.Long()); cluster != c.cluster || protobuf.Unmarshal(d.Rest(), m) != nil {
		return nil
	}
	return m
}

// chunkID opens both a request for a chunk and the answer.
type chunkID struct {
	cluster, asker, index uint64
	offset                int64
}

func (c chunkID) appendTo(b []byte, kind byte) []byte {
	b = proto.AppendLong(proto.AppendLong(append(b, kind), int64(c.cluster)), int64(c.asker))
	return proto.AppendLong(proto.AppendLong(b, int64(c.index)), c.offset)
}

func readChunkID(d *proto.Decoder) chunkID {
	return chunkID{cluster: uint64(d.Long()), asker: uint64(d.Long()), index: uint64(d.Long()), offset: d.Long()}
}
