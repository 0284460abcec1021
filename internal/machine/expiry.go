package machine

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"example.com/warren/internal/state"
)

const (
	// scanInterval is a little under the time between a resting server's ticks, so that it misses none.
	scanInterval = 90 * time.Millisecond
	// minStall keeps the gap between two scans from passing for a stall, however short a timeout is.
	minStall = 250 * time.Millisecond
	// freeStalls is more than the moves of the log that it takes to hear a client that keeps
	// asking: one for the write under way, one for a batch held back, one for a resume that lost a race.
	freeStalls = 4
	// expiryRetry is how long a proposed expiry may go unapplied.
	expiryRetry = time.Second
)

// expiry ages the sessions, but only by time in which a renewal could get through.
//
// A scan happens only when the log is seen to work: it has moved since the last
// one, or has nothing to do. So the gap between two scans is how long a renewal may
// have waited, whether for the disks, for a majority or for this very process. A gap
// above a sixth of a session's timeout is a stall, and is not counted. On disks that
// stay so slow, a dead session must still go: once it has missed freeStalls chances,
// each further stall counts as that sixth.
//
// Comparing each session's renewals with the last scan keeps all this off the write path.
type expiry struct {
	grace     time.Duration
	scannedAt time.Duration
	index     uint64 // the ledger's at the last scan
	scans     uint64
	sessions  map[int64]*lifetime
	// inOrder has them as the last scan met them, which spares the next most of its lookups.
	inOrder []*lifetime
}

type lifetime struct {
	id       int64
	renewals uint64
	left     time.Duration
	stalls   int
	scan     uint64
}

// scan returns the sessions to expire, in order of id.
func (e *expiry) scan(st *state.State, index uint64, idle bool, now time.Duration) (overdue []state.Session) {
	gap := now - e.scannedAt
	if gap < scanInterval || index == e.index && !idle {
		return nil
	}
	if e.sessions == nil {
		e.sessions = map[int64]*lifetime{}
	}
	e.scannedAt, e.index, e.scans = now, index, e.scans+1
	met := 0
	for s := range st.Sessions() {
		timeout, l := time.Duration(s.TimeoutMs)*time.Millisecond, e.lifetimeAt(met, s.ID)
		met++
		if l.scan == 0 || l.renewals != s.Renewals {
			*l = lifetime{id: s.ID, renewals: s.Renewals, left: timeout + e.grace}
		} else {
			l.age(gap, max(timeout/6, minStall))
		}
		l.scan = e.scans
		if l.left <= 0 {
			overdue = append(overdue, s)
		}
	}
	e.inOrder = slices.Delete(e.inOrder, met, len(e.inOrder))
	if len(e.sessions) > met {
		maps.DeleteFunc(e.sessions, func(_ int64, l *lifetime) bool { return l.scan != e.scans })
	}
	slices.SortFunc(overdue, func(a, b state.Session) int { return cmp.Compare(a.ID, b.ID) })
	overdue = overdue[:min(len(overdue), maxDuties)]
	for _, s := range overdue {
		e.sessions[s.ID].left = expiryRetry
	}
	return overdue
}

// lifetimeAt takes the places of a scan in order.
func (e *expiry) lifetimeAt(place int, id int64) *lifetime {
	if place == len(e.inOrder) {
		e.inOrder = append(e.inOrder, nil)
	} else if l := e.inOrder[place]; l.id == id {
		return l
	}
	if e.sessions[id] == nil {
		e.sessions[id] = &lifetime{id: id}
	}
	e.inOrder[place] = e.sessions[id]
	return e.inOrder[place]
}

func (l *lifetime) age(gap, stall time.Duration) {
	if gap > stall {
		l.stalls++
	}
	if gap <= stall || l.stalls > freeStalls {
		l.left -= min(gap, stall)
	}
}
