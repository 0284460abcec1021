package replica

import (
	"maps"
	"slices"
	"time"

	"example.com/warren/internal/state"
)

const (
	expiryInterval = 100 * time.Millisecond
	reapInterval   = 250 * time.Millisecond
	// dutyRetry is how long a proposed expiry may go unapplied.
	dutyRetry = time.Second
	// maxDuties bounds the sessions or nodes in one entry, and maxReapBytes its size.
	maxDuties    = 10_000
	maxReapBytes = 1 << 20
)

// duties is the leader's clockwork: expiring sessions and reaping nodes. It is
// reset for each leader, which so grants every session a full timeout.
type duties struct {
	since               time.Duration
	scannedAt, reapedAt time.Duration
	scans, reapIndex    uint64
	leases              map[int64]*lease
}

type lease struct {
	renewals uint64
	deadline time.Duration
	scan     uint64
}

func (r *Replica) tickDuties() {
	d, now := &r.duties, r.env.Now()
	if !r.leading() {
		return
	}
	if now-d.scannedAt >= expiryInterval {
		r.expireSessions(now)
	}
	// While the log is behind, the same nodes would be proposed again and again.
	if now-d.reapedAt >= reapInterval && d.reapIndex <= r.ledger.Index {
		d.reapedAt = now
		r.reapNodes()
	}
}

// expireSessions compares each session's renewals with the last scan, which
// keeps all bookkeeping off the write path.
func (r *Replica) expireSessions(now time.Duration) {
	d := &r.duties
	if d.leases == nil {
		d.leases = map[int64]*lease{}
	}
	if stall := now - d.scannedAt; stall > stallLimit {
		for _, l := range d.leases {
			l.deadline += stall // Nobody could renew while the leader stood still.
		}
	}
	d.scannedAt = now
	d.scans++
	var overdue []int64
	for s := range r.ledger.State.Sessions() {
		l := d.leases[s.ID]
		if l == nil || l.renewals != s.Renewals {
			if l == nil {
				l = &lease{}
				d.leases[s.ID] = l
			}
			l.renewals, l.deadline = s.Renewals, now+time.Duration(s.TimeoutMs)*time.Millisecond+r.opts.ExpiryGrace
		}
		if l.scan = d.scans; now >= l.deadline {
			overdue = append(overdue, s.ID)
		}
	}
	if len(d.leases) > r.ledger.State.Counts().Sessions {
		maps.DeleteFunc(d.leases, func(_ int64, l *lease) bool { return l.scan != d.scans })
	}
	if len(overdue) == 0 {
		return
	}
	slices.Sort(overdue)
	entry := newDutyEntry()
	for _, id := range overdue[:min(len(overdue), maxDuties)] {
		entry = state.AppendExpire(entry, id, r.term, d.leases[id].renewals)
		d.leases[id].deadline = now + dutyRetry
	}
	r.propose(entry)
}

func (r *Replica) reapNodes() {
	maxUnusedMs := r.opts.MaxUnusedContainer.Milliseconds()
	r.host.Lock()
	due := r.ledger.State.Due(r.env.WallMs(), maxUnusedMs, maxDuties)
	r.host.Unlock()
	if len(due) == 0 {
		return
	}
	entry := newDutyEntry()
	for _, path := range due {
		if entry = state.AppendReap(entry, path, maxUnusedMs); len(entry) > maxReapBytes {
			break
		}
	}
	if r.propose(entry) {
		r.drainRaft()
		// A parent may be due once these are gone, so look again at once.
		r.duties.reapIndex, r.duties.reapedAt = r.writer.last.index, r.duties.reapedAt-reapInterval
	}
}

func newDutyEntry() []byte {
	entry := make([]byte, entryHeaderSize)
	putEntryHeader(entry, 0, position{})
	return entry
}

// Expire proposes to end a session now, if this server leads. It is void if the session is renewed first.
func (r *Replica) Expire(id int64) {
	if r.raft == nil || !r.leading() {
		return
	}
	if session, ok := r.ledger.State.Session(id); ok {
		r.propose(state.AppendExpire(newDutyEntry(), id, r.term, session.Renewals))
	}
}
