package sim

import (
	"slices"
	"time"

	"example.com/warren/internal/consensus"
	"example.com/warren/internal/node"
	"example.com/warren/internal/roster"
	"example.com/warren/internal/server"
	"example.com/warren/internal/state"
	"example.com/warren/internal/store"
)

// process is one life of a server, and its driver's node.World.
type process struct {
	m      *machine
	w      *world
	store  *store.Store
	driver *node.Driver
	server *server.Server

	startedAt, pausedUntil time.Duration
	lastNow                time.Duration
	stopping               bool
	alarms                 int
	lanes                  [consensus.Lanes][]func() func()

	links   map[string]*link // by the name that Send takes
	outbox  []parcel
	sockets []*socket
}

func (p *process) alive() bool { return p.m.process == p }

// later runs f in the process, if it still lives. After a pause, what is due runs in any order.
func (p *process) later(delay time.Duration, f func()) {
	p.w.after(delay, func() {
		switch {
		case !p.alive():
		case p.w.now < p.pausedUntil:
			p.later(p.pausedUntil-p.w.now+p.w.upTo(ms), f)
		default:
			f()
			p.noteLeader()
		}
	})
}

func (p *process) noteLeader() {
	if w, info := p.w, p.m.info(); (info.Role == roster.Leader || info.Role == roster.Standalone) && info.Term > w.lastTerm {
		if w.lastTerm != 0 {
			w.strike("leader change", nil)
		}
		w.lastTerm = info.Term
	}
}

func (p *process) After(wait time.Duration, wake func()) {
	p.alarms++
	alarm := p.alarms
	p.later(time.Duration(float64(max(wait, 0))/p.m.rate), func() {
		if alarm == p.alarms {
			wake()
		}
	})
}

// Now never gives the same time twice, like a real clock.
func (p *process) Now() time.Duration {
	p.lastNow = max(p.lastNow+1, time.Duration(float64(p.w.now-p.startedAt)*p.m.rate))
	return p.lastNow
}

func (p *process) WallMs() int64 { return p.m.wallTime().UnixMilli() }

func (p *process) Failed(err error) { p.exit(err) }

// HandOver waits a moment, so that several events may share one turn. The machine may wait longer, for the state's lock.
func (p *process) HandOver(side node.Side, turn func()) {
	delay := p.w.upTo(100 * us)
	if side == node.ApplierSide {
		delay = max(delay, p.m.lockedUntil-p.w.now)
	}
	p.later(delay, turn)
}

func (p *process) Background(lane consensus.Lane, work func() func()) {
	p.lanes[lane] = append(p.lanes[lane], work)
	if len(p.lanes[lane]) == 1 {
		p.workLater(lane)
	}
}

const syncedByItsReader = "lone write synced by its reader"

func (p *process) Reserve(lane consensus.Lane, work func() func()) (run func()) {
	if p.lanes[lane] = append(p.lanes[lane], work); len(p.lanes[lane]) > 1 {
		return nil
	}
	return func() {
		p.w.strike(syncedByItsReader, nil)
		p.workLater(lane)
	}
}

func (p *process) workLater(lane consensus.Lane) {
	p.awaitDisk(lane, func() {
		after := p.lanes[lane][0]()
		p.lanes[lane] = p.lanes[lane][1:]
		if len(p.lanes[lane]) > 0 {
			p.workLater(lane)
		}
		p.later(p.w.upTo(200*us), after)
	})
}

func (p *process) awaitDisk(lane consensus.Lane, done func()) {
	delay := p.w.upTo(p.w.diskTime)
	if lane != consensus.LogLane && p.w.chance(0.3) {
		delay *= 20
	}
	if p.w.now < p.m.slowUntil {
		delay += p.m.slowSync
	}
	p.later(delay, func() {
		if wait := p.m.stalledUntil - p.w.now; wait > 0 {
			p.later(min(wait, 100*ms), func() { p.awaitDisk(lane, done) })
		} else {
			done()
		}
	})
}

func (p *process) zxid() (zxid int64) {
	p.server.View(func(st *state.State) { zxid = st.Zxid() })
	return zxid
}

func (p *process) digest() (digest uint64) {
	p.server.View(func(st *state.State) { digest = st.Digest() })
	return digest
}

// freeConnections ends the coroutines of unfinished feed listings. After a panic the locks may be held.
func (p *process) freeConnections() {
	for _, s := range slices.Clone(p.sockets) {
		if len(p.w.broken) == 0 {
			s.free()
		}
	}
}
