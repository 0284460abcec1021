package replica

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"

	"example.com/warren/internal/proto"
	"example.com/warren/internal/store"
)

// A snapshot is pulled, a chunk at a time, by the server that needs it. Raft's
// snapshot message only names the file, and is held back until the file is
// here, verified and loaded.
const (
	chunkSize  = 1 << 20
	chunkRetry = 500 * time.Millisecond
	// transferPatience is how long either end waits for a sign of the other.
	transferPatience = 3 * time.Second
	// stillBusy, as an offset, tells the sender that the fetch is alive.
	stillBusy = -1
)

type transfers struct {
	fetch *fetch
	// accepted are the snapshots that Raft has taken, awaiting their turn at the disk.
	accepted []*received
	offers   []offer
	reading  int // chunks being read for peers
}

// offer is a snapshot message that the leader has sent and Raft is waiting on.
type offer struct {
	to, index uint64
	heardAt   time.Duration
}

type received struct {
	snapshot store.Snapshot
	file     *store.Incoming
	ledger   *Ledger
}

type fetch struct {
	received
	from             string
	cluster          uint64
	message          *pb.Message // nil for a blank server
	successor        *pb.Message // a later leader's offer, which waits for the job under way
	offset           int64
	busy             bool // a background job owns file
	askedAt, heardAt time.Duration
}

func (t *transfers) takeAccepted() *received {
	first := t.accepted[0]
	t.accepted = slices.Delete(t.accepted, 0, 1)
	return first
}

func (r *Replica) offerSnapshot(m *pb.Message) {
	t, index := &r.transfers, m.GetSnapshot().GetMetadata().GetIndex()
	m.Snapshot.Data = proto.AppendLong(nil, r.snapshots.newest.Size)
	t.offers = slices.DeleteFunc(t.offers, func(o offer) bool { return o.to == m.GetTo() })
	t.offers = append(t.offers, offer{to: m.GetTo(), index: index, heardAt: r.env.Now()})
	r.pinSnapshot(index)
}

func (r *Replica) receiveOffer(m *pb.Message) {
	meta, size := m.GetSnapshot().GetMetadata(), proto.NewDecoder(m.GetSnapshot().GetData())
	if m.GetTerm() < r.term || meta.GetIndex() <= r.raft.BasicStatus().GetCommit() {
		_ = r.raft.Step(m) // Raft will turn it down, so the file is not needed.
		return
	}
	switch f := r.transfers.fetch; {
	case f == nil:
	case f.snapshot.Index == meta.GetIndex() && m.GetTerm() >= f.message.GetTerm():
		f.message, f.successor = m, nil // A former leader still serves its file.
		return
	case m.GetTerm() <= f.message.GetTerm():
		return
	case f.busy:
		f.successor = m
		return
	default:
		r.abandonFetch(nil) // Raft would turn down the old leader's snapshot, if it came at all.
	}
	r.startFetch(r.route(m.GetFrom()), r.ledger.Cluster, m,
		store.Snapshot{Index: meta.GetIndex(), Term: meta.GetTerm(), Size: size.Long()})
}

func (r *Replica) startFetch(from string, cluster uint64, m *pb.Message, snapshot store.Snapshot) {
	if r.transfers.fetch != nil {
		return
	}
	f := &fetch{received: received{snapshot: snapshot}, from: from, cluster: cluster, message: m}
	r.transfers.fetch = f
	r.log.Info("fetching a snapshot", "from", from, "index", snapshot.Index, "bytes", snapshot.Size)
	r.fetchJob(f, func() (err error) {
		f.file, err = r.store.Receive(snapshot)
		return err
	}, func() { r.askChunk(f, 0) })
}

// fetchJob runs disk work for a fetch, and abandons the fetch if it fails.
func (r *Replica) fetchJob(f *fetch, work func() error, then func()) {
	f.busy = true
	r.env.Background(TransferLane, func() func() {
		err := work()
		return func() {
			f.busy, f.heardAt = false, r.env.Now()
			if err == nil && f.successor == nil {
				then()
				return
			}
			if r.abandonFetch(err); f.successor != nil {
				r.receiveOffer(f.successor)
			}
		}
	})
}

func (r *Replica) abandonFetch(cause error) {
	f := r.transfers.fetch
	r.transfers.fetch = nil
	r.founding.retryAt = r.env.Now() + chunkRetry
	if cause != nil {
		r.log.Warn("gave up fetching a snapshot; will try again", "from", f.from, "err", cause)
	}
	if f.file != nil {
		r.env.Background(TransferLane, func() func() {
			f.file.Abort()
			return func() {}
		})
	}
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

func (r *Replica) askChunk(f *fetch, offset int64) {
	f.askedAt = r.env.Now()
	r.env.Send(f.from, chunkID{f.cluster, r.identity.RaftID, f.snapshot.Index, offset}.appendTo(nil, kindChunkRequest))
}

func (r *Replica) serveChunk(from string, id chunkID) {
	t := &r.transfers
	if r.ledger == nil || id.cluster != r.ledger.Cluster {
		return
	}
	if _, seated := r.ledger.Membership.seat(id.asker); !seated {
		return
	}
	r.pinSnapshot(id.index)
	for i := range t.offers {
		if t.offers[i].to == id.asker && t.offers[i].index == id.index {
			t.offers[i].heardAt = r.env.Now()
		}
	}
	if id.offset < 0 || t.reading >= 8 {
		return
	}
	t.reading++
	size := min(chunkSize, 2*r.snapshots.newest.Size+4096)
	r.env.Background(TransferLane, func() func() {
		msg := id.appendTo(make([]byte, 0, size+64), kindChunk)
		n, _ := r.store.ReadSnapshotChunk(id.index, id.offset, msg[len(msg):cap(msg)]) // An empty chunk says it is gone.
		return func() {
			t.reading--
			r.env.Send(from, msg[:len(msg)+n])
		}
	})
}

func (r *Replica) receiveChunk(from string, id chunkID, chunk []byte) {
	f := r.transfers.fetch
	if f == nil || f.busy || from != f.from || id != (chunkID{f.cluster, r.identity.RaftID, f.snapshot.Index, f.offset}) {
		return
	}
	if len(chunk) == 0 {
		r.abandonFetch(errors.New("the peer no longer has it"))
		return
	}
	f.offset += int64(len(chunk))
	if f.offset < f.snapshot.Size {
		r.fetchJob(f, func() error { return f.file.Write(chunk) }, func() { r.askChunk(f, f.offset) })
		return
	}
	r.fetchJob(f, func() error {
		if err := f.file.Write(chunk); err != nil {
			return err
		}
		return f.file.Read(func(content io.Reader) (err error) {
			f.ledger, err = decodeLedger(content, f.snapshot)
			return err
		})
	}, func() { r.finishFetch(f) })
}

func (r *Replica) finishFetch(f *fetch) {
	t := &r.transfers
	switch {
	case f.ledger.Cluster != f.cluster:
		r.abandonFetch(fmt.Errorf("it belongs to ensemble %x", f.ledger.Cluster))
	case f.message == nil:
		t.fetch = nil
		r.join(f.received)
	default:
		r.drainRaft()
		t.accepted = append(t.accepted, &f.received)
		before := r.writer.snapshots
		_ = r.raft.Step(f.message) // A snapshot message is never an error.
		r.drainRaft()
		if r.writer.snapshots > before {
			t.fetch = nil
			return
		}
		t.accepted = t.accepted[:len(t.accepted)-1]
		r.abandonFetch(nil) // The log caught up, or the term moved on.
	}
}

func (r *Replica) tickTransfers() {
	t, now := &r.transfers, r.env.Now()
	switch f := t.fetch; {
	case f == nil:
	case !f.busy && f.message != nil && r.route(f.message.GetFrom()) != f.from && r.sourceLost(f):
		r.abandonFetch(nil) // The new leader's file may differ in its bytes, so start over.
		r.receiveOffer(f.message)
	case !f.busy && now-f.heardAt > transferPatience:
		r.abandonFetch(errors.New("the peer stopped answering"))
	case now-f.askedAt <= chunkRetry:
	case f.busy:
		r.askChunk(f, stillBusy)
	default:
		r.askChunk(f, f.offset)
	}
	// A transfer that succeeds ends with the follower's acknowledgement, after which Raft ignores this report.
	t.offers = slices.DeleteFunc(t.offers, func(o offer) bool {
		silent := now-o.heardAt > transferPatience
		if silent {
			r.raft.ReportSnapshot(o.to, raft.SnapshotFailure)
		}
		return silent
	})
}

func (r *Replica) sourceLost(f *fetch) bool {
	c := r.contactAt(f.from)
	return c == nil || !r.fresh(c) || r.env.Now()-f.heardAt > chunkRetry
}
