package replica

import (
	"math"
	"time"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"
	"go.etcd.io/raft/v3/tracker"

	"example.com/warren/internal/store"
)

const (
	// keptLogBytes of applied log stay in memory, for peers that fall behind.
	keptLogBytes = 8 << 20
	// A leader keeps this many times as much for a peer that is catching up.
	catchUpFactor = 32
	entryOverhead = 160
)

// memoryLog is Raft's view of the written log: the newest entries, compacted by bytes.
type memoryLog struct {
	*raft.MemoryStorage
	r         *Replica
	bytes     int
	compactAt int
	// compactBy frees what a replay or a lagging peer held, even if nothing more is written.
	compactBy time.Duration
}

func newMemoryLog(r *Replica, ledger *Ledger, hard store.HardState, entries []*pb.Entry) *memoryLog {
	l := &memoryLog{MemoryStorage: raft.NewMemoryStorage(), r: r}
	l.reset(ledger)
	must(l.SetHardState(&pb.HardState{Term: new(hard.Term), Vote: new(hard.Vote), Commit: new(hard.Commit)}))
	l.add(entries)
	return l
}

// must guards calls that fail only if this package has a bug.
func must(err error) {
	if err != nil {
		panic(err)
	}
}

func raftSnapshot(index, term uint64, conf *pb.ConfState) *pb.Snapshot {
	return &pb.Snapshot{Metadata: &pb.SnapshotMetadata{Index: new(index), Term: new(term), ConfState: conf}}
}

func (l *memoryLog) reset(ledger *Ledger) {
	must(l.ApplySnapshot(raftSnapshot(ledger.Index, ledger.Term, ledger.Membership.confState())))
	l.bytes, l.compactAt = 0, 0
}

func (l *memoryLog) add(entries []*pb.Entry) {
	must(l.Append(entries))
	l.bytes += entriesSize(entries)
}

func entriesSize(entries []*pb.Entry) (size int) {
	for _, entry := range entries {
		size += len(entry.GetData()) + entryOverhead
	}
	return size
}

func (l *memoryLog) first() uint64 {
	first, _ := l.FirstIndex() // MemoryStorage never fails here.
	return first
}

func (l *memoryLog) last() uint64 {
	last, _ := l.LastIndex()
	return last
}

// Snapshot offers the newest snapshot if the log in memory continues it and it
// knows every seat. Otherwise it has a new one written.
func (l *memoryLog) Snapshot() (*pb.Snapshot, error) {
	newest := l.r.snapshots.newest
	if newest.Index+1 < l.first() || newest.seq != l.r.ledger.Membership.Seq {
		l.r.wantSnapshot()
		return nil, raft.ErrSnapshotTemporarilyUnavailable
	}
	return raftSnapshot(newest.Index, newest.Term, newest.conf), nil
}

func (l *memoryLog) compactIfDue() {
	if l.bytes >= l.compactAt || l.r.env.Now() >= l.compactBy {
		l.compact()
	}
}

func (l *memoryLog) compact() {
	l.compactBy = l.r.env.Now() + 5*time.Second
	r, keep := l.r, keptLogBytes
	if r.opts.MemoryLogBytes != 0 {
		keep = r.opts.MemoryLogBytes
	} else if len(r.opts.Members) == 0 {
		keep = 256 << 10
	}
	first, last := l.first(), l.last()
	if last < first {
		return
	}
	entries, err := l.Entries(first, last+1, math.MaxUint64)
	must(err)
	l.bytes = entriesSize(entries) // Overwritten entries were still counted.
	needed, upTo := l.neededAfter(), first-1
	for i, entry := range entries {
		if index := entry.GetIndex(); l.bytes <= keep || index > r.ledger.Index ||
			index > needed && l.bytes <= keep*catchUpFactor {
			break
		}
		l.bytes -= entriesSize(entries[i : i+1])
		upTo++
	}
	if upTo >= first {
		must(l.Compact(upTo))
	}
	l.compactAt = l.bytes + max(keep, l.bytes)/4
}

// neededAfter is the index after which some peer that is catching up needs the log.
func (l *memoryLog) neededAfter() uint64 {
	r, needed := l.r, uint64(math.MaxUint64)
	if r.env.Now() < r.snapshots.pinnedUntil {
		needed = r.snapshots.pinned
	}
	if r.stance == raft.StateLeader {
		r.raft.WithProgress(func(id uint64, _ raft.ProgressType, p tracker.Progress) {
			if p.State == tracker.StateReplicate && r.answering(id) {
				needed = min(needed, p.Match)
			}
		})
	}
	return needed
}
