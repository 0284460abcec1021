package replica

import (
	"time"

	pb "go.etcd.io/raft/v3/raftpb"

	"example.com/warren/internal/store"
	"example.com/warren/internal/vfs"
)

const (
	// A snapshot is due once the log is a fifth the size of the last one's state, which
	// keeps restarts short. Under heavy writing it waits, up to the full size, so
	// that snapshots are being written for only a fifth of the time.
	minSnapshotBytes = 32 << 20
	snapshotShare    = 5
	nodeOverhead     = 40
	snapshotRetry    = 10 * time.Second
	// pinTime is how long after a peer's last interest its snapshot and the log after it are kept.
	pinTime = 10 * time.Second
)

// snapshotInfo describes a snapshot file to this server and to its peers.
type snapshotInfo struct {
	Index uint64
	Term  uint64
	Size  int64
	Seats []uint64
	seq   uint64
	conf  *pb.ConfState
}

func snapshotOf(file store.Snapshot, m Membership) snapshotInfo {
	info := snapshotInfo{Index: file.Index, Term: file.Term, Size: file.Size, seq: m.Seq, conf: m.confState()}
	for _, s := range m.Seats {
		info.Seats = append(info.Seats, s.RaftID)
	}
	return info
}

type snapshots struct {
	newest      snapshotInfo
	bytes, txns int64 // applied since the last one began
	stateBytes  int64 // about what it held
	restUntil   time.Duration
	writing     bool
	wanted      bool // by a peer or an operator
	retryAt     time.Duration
	pinned      uint64
	pinnedUntil time.Duration
	savedSeq    uint64 // the membership last given to Options.MembersChanged, plus one
	wasMember   bool
}

func (s *snapshots) count(entry *pb.Entry, zxidBefore, zxidAfter int64) {
	s.bytes += int64(max(len(entry.GetData())+entryOverhead, vfs.SectorSize)) // A lone write fills a sector.
	if zxidBefore>>32 == zxidAfter>>32 {
		s.txns += zxidAfter - zxidBefore
	}
}

// Snapshot asks for a snapshot of the present state.
func (r *Replica) Snapshot() { r.snapshots.wanted = true }

// wantSnapshot is for a peer, which asks again if the one being written will not do.
func (r *Replica) wantSnapshot() { r.snapshots.wanted = r.snapshots.wanted || !r.snapshots.writing }

func (r *Replica) pinSnapshot(index uint64) {
	s, now := &r.snapshots, r.env.Now()
	if now >= s.pinnedUntil || index <= s.pinned {
		s.pinned, s.pinnedUntil = index, now+pinTime
	}
}

func (r *Replica) snapshotDue() bool {
	s := &r.snapshots
	if s.wanted || r.opts.SnapshotTxns > 0 && s.txns >= r.opts.SnapshotTxns ||
		r.opts.SnapshotBytes > 0 && s.bytes >= r.opts.SnapshotBytes {
		return true
	}
	return s.bytes >= minSnapshotBytes && (s.bytes >= s.stateBytes ||
		s.bytes >= s.stateBytes/snapshotShare && r.env.Now() >= s.restUntil)
}

// restart counts from a snapshot of the ledger as it is now.
func (s *snapshots) restart(l *Ledger) {
	counts := l.State.Counts()
	s.bytes, s.txns, s.stateBytes = 0, 0, counts.DataBytes+nodeOverhead*int64(counts.Nodes)
}

func (r *Replica) considerSnapshot() {
	s := &r.snapshots
	r.saveMembers()
	if r.err != nil || s.writing || !r.snapshotDue() || r.env.Now() < s.retryAt {
		return
	}
	index, term, membership, wanted := r.ledger.Index, r.ledger.Term, r.ledger.Membership, s.wanted
	if s.wanted = false; index == s.newest.Index {
		return
	}
	if wanted {
		r.pinSnapshot(index)
	}
	r.host.Lock()
	write := r.ledger.freeze()
	r.host.Unlock()
	bytes, txns, zxid := s.bytes, s.txns, r.ledger.State.Zxid()
	s.writing = true
	s.restart(r.ledger)
	r.env.Background(SnapshotLane, func() func() {
		start := r.env.Now()
		file, err := r.store.WriteSnapshot(index, term, write)
		took := r.env.Now() - start
		r.opts.Observe(SnapshotTime, took)
		return func() {
			s.writing, s.restUntil = false, start+snapshotShare*took
			if err != nil {
				r.log.Error("cannot write a snapshot; the log will grow until one succeeds", "err", err)
				s.bytes, s.txns, s.retryAt = s.bytes+bytes, s.txns+txns, r.env.Now()+snapshotRetry
				return
			}
			if index > s.newest.Index {
				s.newest = snapshotOf(file, membership)
			}
			r.counters.Snapshots++
			r.counters.SnapshotZxid, r.counters.SnapshotAtMs = zxid, r.env.WallMs()
			r.purge()
			if wanted {
				r.pinSnapshot(index)
				r.announce()
			}
		}
	})
}

func (r *Replica) purge() {
	var keep uint64
	if r.env.Now() < r.snapshots.pinnedUntil {
		keep = r.snapshots.pinned
	}
	r.env.Background(SnapshotLane, func() func() {
		if err := r.store.Purge(keep); err != nil {
			r.log.Error("cannot purge old files", "err", err)
		}
		return func() {}
	})
}

// saveMembers reports the members once this server is current, so that replay writes no stale file.
func (r *Replica) saveMembers() {
	m := &r.ledger.Membership
	if r.opts.MembersChanged == nil || r.role == NoRole || len(m.Members) == 0 || r.snapshots.savedSeq == m.Seq+1 {
		return
	}
	r.snapshots.savedSeq = m.Seq + 1
	_, isMember := findMember(m.Members, r.opts.ServerID)
	if r.snapshots.wasMember = r.snapshots.wasMember || isMember; !r.snapshots.wasMember {
		return // A joiner needs its own line to start again.
	}
	members, version := r.keepHosts(m.Members), m.Version
	r.env.Background(TransferLane, func() func() {
		r.opts.MembersChanged(members, version)
		return func() {}
	})
}
