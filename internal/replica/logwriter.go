package replica

import (
	"fmt"
	"slices"
	"time"

	pb "go.etcd.io/raft/v3/raftpb"

	"example.com/warren/internal/store"
)

type entryID struct{ index, term uint64 }

func (a entryID) after(b entryID) bool {
	return a.term > b.term || a.term == b.term && a.index > b.index
}

// logWriter turns Raft's storage messages into writes, one at a time. All that
// queues up during a write shares the next sync.
type logWriter struct {
	queue     []*pb.Message
	busy      bool
	busySince time.Duration
	// hard is the state as of the last message taken; synced is what the disk has.
	hard, synced store.HardState
	// seatsIndex is where the seats last changed. A restart that forgot that
	// it is committed would count the old voters, who may be gone for good.
	seatsIndex uint64
	// last is the end of Raft's log, written or not.
	last entryID
	// snapshots counts those that Raft has accepted.
	snapshots int
}

func (w *logWriter) enqueue(m *pb.Message) {
	w.queue = append(w.queue, m)
	if m.Snapshot != nil {
		meta := m.GetSnapshot().GetMetadata()
		w.last = entryID{meta.GetIndex(), meta.GetTerm()}
		w.snapshots++
	}
	w.noteLast(m.GetEntries())
}

func (w *logWriter) seatsUnsynced() bool { return w.synced.Commit < w.seatsIndex }

func (w *logWriter) noteLast(entries []*pb.Entry) {
	if n := len(entries); n > 0 {
		w.last = entryID{entries[n-1].GetIndex(), entries[n-1].GetTerm()}
	}
}

// logWrite is one job for the disk: perhaps a snapshot to install, then entries.
type logWrite struct {
	install   *received
	entries   []*pb.Entry
	responses []*pb.Message
}

// maxWriteBytes keeps a catching-up follower's records, and so its syncs, of a bounded size.
const maxWriteBytes = 8 << 20

func (r *Replica) nextLogWrite() (job logWrite) {
	w, taken, size := &r.writer, 0, 0
	for _, m := range w.queue {
		if taken > 0 && (m.Snapshot != nil || size > maxWriteBytes) {
			break
		}
		taken++
		if m.Snapshot != nil {
			job.install = r.transfers.takeAccepted()
		}
		if m.Term != nil {
			w.hard = store.HardState{Term: m.GetTerm(), Vote: m.GetVote(), Commit: m.GetCommit()}
		}
		for _, entry := range m.GetEntries() {
			for n := len(job.entries); n > 0 && job.entries[n-1].GetIndex() >= entry.GetIndex(); n-- {
				job.entries = job.entries[:n-1] // A new leader overwrote it before it was written.
			}
			job.entries = append(job.entries, entry)
			size += len(entry.GetData())
		}
		job.responses = append(job.responses, m.GetResponses()...)
	}
	w.queue = slices.Delete(w.queue, 0, taken)
	return job
}

func (r *Replica) startLogWrite() {
	w := &r.writer
	for !w.busy && (len(w.queue) > 0 || w.seatsUnsynced()) && r.err == nil {
		job := r.nextLogWrite()
		hard := w.hard
		if job.install == nil && len(job.entries) == 0 && hard.Term == w.synced.Term && hard.Vote == w.synced.Vote && !w.seatsUnsynced() {
			r.deliver(job.responses) // A new commit index alone can wait for the next write.
			continue
		}
		w.busy, w.busySince = true, r.env.Now()
		r.env.Background(LogLane, func() func() {
			start := r.env.Now()
			err := job.write(r.store, hard)
			r.opts.Observe(SyncTime, r.env.Now()-start)
			return func() { r.finishLogWrite(job, hard, err) }
		})
	}
}

func (job logWrite) write(st *store.Store, hard store.HardState) error {
	if job.install != nil {
		installed := hard
		installed.Commit = job.install.snapshot.Index // The entries beyond it are not on disk yet.
		if err := st.Install(job.install.file, installed); err != nil || len(job.entries) == 0 {
			return err
		}
	}
	return st.Append(hard, job.entries)
}

func (r *Replica) finishLogWrite(job logWrite, hard store.HardState, err error) {
	if err != nil {
		r.fail(fmt.Errorf("cannot write the log, so the server stops; no acknowledged write is lost: %w", err))
		return
	}
	r.writer.busy, r.writer.synced = false, hard
	if job.install != nil {
		r.memory.reset(job.install.ledger)
		r.adopt(job.install.ledger, job.install.snapshot)
		r.log.Info("installed a snapshot from the leader", "index", job.install.snapshot.Index)
		r.purge()
		r.announce()
	}
	r.memory.add(job.entries)
	r.deliver(job.responses)
	if r.leader == r.identity.RaftID && r.err == nil {
		r.proposals.send(r) // What gathered during this write joins the next.
	}
	r.startLogWrite()
}
