package sim

import (
	"slices"
	"time"

	"example.com/warren/internal/replica"
	"example.com/warren/internal/server"
	"example.com/warren/internal/state"
	"example.com/warren/internal/store"
)

// process is one life of a server, and its replica.Env. It plays the part of node's loop.
type process struct {
	m       *machine
	w       *world
	store   *store.Store
	replica *replica.Replica
	server  *server.Server

	startedAt, pausedUntil time.Duration
	lastNow                time.Duration
	woken, ticked          bool
	stopping               bool
	lanes                  [replica.Lanes]lane

	links   map[string]*link // by the name that Send takes
	outbox  []parcel
	sockets []*socket
}

// lane is a queue of work, and of the results that the loop has yet to take.
type lane struct {
	work    []func() func()
	results []func()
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
		}
	})
}

// onLoop runs f on the replica's goroutine.
func (p *process) onLoop(delay time.Duration, f func()) {
	p.later(delay, func() {
		f()
		p.Wake()
	})
}

func (p *process) tickLater() {
	p.later(time.Duration(float64(replica.TickInterval)/p.m.rate), func() {
		p.ticked = true
		p.advance()
		p.tickLater()
	})
}

// Wake waits a moment, so that several events may share one Advance.
func (p *process) Wake() {
	if !p.woken {
		p.woken = true
		p.later(p.w.upTo(100*us), p.advance)
	}
}

func (p *process) advance() {
	p.woken = false
	if p.ticked && p.replica.Err() == nil {
		p.ticked = false
		p.replica.Tick()
		p.server.Tick()
	}
	if p.replica.Err() == nil {
		p.replica.Advance()
	}
	if err := p.replica.Err(); err != nil {
		p.exit(err)
	}
}

// Now never gives the same time twice, like a real clock.
func (p *process) Now() time.Duration {
	p.lastNow = max(p.lastNow+1, time.Duration(float64(p.w.now-p.startedAt)*p.m.rate))
	return p.lastNow
}

func (p *process) WallMs() int64 {
	return 1_800_000_000_000 + (p.w.now + p.m.wallOffset).Milliseconds()
}

func (p *process) Background(which replica.Lane, work func() func()) {
	l := &p.lanes[which]
	if l.work = append(l.work, work); len(l.work) == 1 {
		p.workLater(which)
	}
}

func (p *process) workLater(which replica.Lane) {
	l, delay := &p.lanes[which], p.w.upTo(p.w.diskTime)
	if which != replica.LogLane && p.w.chance(0.3) {
		delay *= 20
	}
	p.later(delay, func() {
		if wait := p.m.stalledUntil - p.w.now; wait > 0 {
			p.later(min(wait, 100*ms), func() { p.workLater(which) })
			return
		}
		l.results = append(l.results, l.work[0]())
		if l.work = l.work[1:]; len(l.work) > 0 {
			p.workLater(which)
		}
		p.onLoop(p.w.upTo(200*us), func() {
			then := l.results[0]
			l.results = l.results[1:]
			then()
		})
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
