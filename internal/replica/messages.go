package replica

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"
	protobuf "google.golang.org/protobuf/proto"

	"example.com/warren/internal/proto"
	"example.com/warren/internal/state"
)

// A message between servers opens with one of these bytes.
const (
	kindRaft         byte = iota + 1 // the cluster id, then Raft's protobuf
	kindQuestion                     // the sender's status
	kindAnswer                       // the same, in reply
	kindChunkRequest                 // a chunkID
	kindChunk                        // a chunkID, then bytes of a snapshot
)

// Receive takes a message, which it may keep. From is the address that Send was
// given, or the name of a link that the peer opened: "<" and the peer's host:port.
func (r *Replica) Receive(from string, msg []byte) {
	if r.err != nil {
		return
	}
	d := proto.NewDecoder(msg)
	switch kind := d.Byte(); kind {
	case kindRaft:
		m := &pb.Message{}
		if cluster := uint64(d.Long()); r.raft != nil && cluster == r.ledger.Cluster &&
			protobuf.Unmarshal(d.Rest(), m) == nil && m.GetTo() == r.identity.RaftID {
			r.receiveRaft(m)
		}
	case kindQuestion, kindAnswer:
		r.receiveStatus(from, kind, d.Rest())
	case kindChunkRequest:
		r.serveChunk(from, readChunkID(&d))
	case kindChunk:
		id := readChunkID(&d)
		r.receiveChunk(from, id, d.Rest())
	}
}

func (r *Replica) receiveRaft(m *pb.Message) {
	switch m.GetType() {
	case pb.MsgProp:
		for _, entry := range m.GetEntries() {
			// An entry under later rules than ours would stop this leader when applied.
			if data := entry.GetData(); r.leader == r.identity.RaftID && len(data) >= entryHeaderSize && data[0] <= state.Rules {
				r.round.add(data)
			}
		}
		return
	case pb.MsgSnap:
		r.receiveOffer(m)
		return
	case pb.MsgTransferLeader:
		if r.raft.BasicStatus().RaftState != raft.StateLeader {
			return // Raft panics on forwarding one twice.
		}
	case pb.MsgHeartbeat:
		if r.drainRaft(); m.GetTerm() >= r.term && m.GetCommit() > r.writer.last.index {
			r.fail(fmt.Errorf("the log ends at entry %d, but this server acknowledged entry %d: its files were rolled back; %s",
				r.writer.last.index, m.GetCommit(), rebuildAdvice))
			return
		}
	case pb.MsgPreVote:
		if r.drainRaft(); m.GetFrom() == r.leader && m.GetTerm() > r.term {
			r.forgetLeader() // It no longer leads, but Raft would refuse every candidate for its sake.
		}
	case pb.MsgApp, pb.MsgAppResp, pb.MsgHeartbeatResp, pb.MsgTimeoutNow, pb.MsgPreVoteResp, pb.MsgVote, pb.MsgVoteResp:
	default:
		return
	}
	_ = r.raft.Step(m) // It fails only for an answer from a server that has lost its seat.
	r.noteMessage(m)
}

func (r *Replica) sendRaft(m *pb.Message) {
	if m.GetType() == pb.MsgSnap {
		r.offerSnapshot(m)
	}
	to := r.route(m.GetTo())
	if to == "" || r.repeatsAck(m) {
		return
	}
	msg, err := protobuf.MarshalOptions{}.MarshalAppend(
		proto.AppendLong(append(r.scratch[:0], kindRaft), int64(r.ledger.Cluster)), m)
	must(err)
	r.env.Send(to, msg)
	r.scratch = msg
}

// ack is the last acknowledgement sent to a leader.
type ack struct {
	term, index uint64
	at          time.Duration
}

// repeatsAck spots the answer to a message that only moved the commit index,
// which tells the leader nothing. Had the first been lost, a heartbeat prompts another.
func (r *Replica) repeatsAck(m *pb.Message) bool {
	if m.GetType() != pb.MsgAppResp || m.GetReject() || m.GetTo() != r.leader {
		return false
	}
	last, now := r.lastAck, r.env.Now()
	if last.term == m.GetTerm() && last.index == m.GetIndex() && now-last.at < TickInterval {
		return true
	}
	r.lastAck = ack{m.GetTerm(), m.GetIndex(), now}
	return false
}

// LinkDown reports that the link to an address broke or could not be opened.
func (r *Replica) LinkDown(addr string) {
	if c := r.contactAt(addr); c != nil {
		c.up = false
	}
	if r.raft == nil || r.err != nil {
		return
	}
	for _, s := range r.ledger.Membership.Seats {
		if s.RaftID != r.identity.RaftID && r.route(s.RaftID) == addr {
			r.raft.ReportUnreachable(s.RaftID)
			if s.RaftID == r.leader {
				r.forgetLeader()
			}
		}
	}
}

// raftLogger keeps the library's chatter at debug level.
type raftLogger struct{ log *slog.Logger }

func (l raftLogger) Debug(...any)                {}
func (l raftLogger) Debugf(string, ...any)       {}
func (l raftLogger) Info(v ...any)               { l.Infof("%s", fmt.Sprint(v...)) }
func (l raftLogger) Warning(v ...any)            { l.Info(v...) }
func (l raftLogger) Warningf(f string, v ...any) { l.Infof(f, v...) }
func (l raftLogger) Error(v ...any)              { l.Errorf("%s", fmt.Sprint(v...)) }
func (l raftLogger) Errorf(f string, v ...any)   { l.log.Error("raft: " + fmt.Sprintf(f, v...)) }
func (l raftLogger) Fatal(v ...any)              { l.Panic(v...) }
func (l raftLogger) Fatalf(f string, v ...any)   { l.Panicf(f, v...) }
func (l raftLogger) Panic(v ...any)              { panic(fmt.Sprint(v...)) }
func (l raftLogger) Panicf(f string, v ...any)   { panic(fmt.Sprintf(f, v...)) }

func (l raftLogger) Infof(f string, v ...any) {
	if l.log.Enabled(context.Background(), slog.LevelDebug) {
		l.log.Debug("raft: " + fmt.Sprintf(f, v...))
	}
}
