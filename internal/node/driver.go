package node

import (
	"cmp"
	"log/slog"
	"time"

	"example.com/warren/internal/consensus"
	"example.com/warren/internal/machine"
	"example.com/warren/internal/member"
	"example.com/warren/internal/roster"
	"example.com/warren/internal/seed"
	"example.com/warren/internal/server"
	"example.com/warren/internal/store"
)

// World is all that a driver needs from outside: goroutines and sockets, or the simulator.
// No method blocks, or calls back before it returns.
type World interface {
	consensus.Clock
	// Send copies msg and delivers it, or not, to a peer's address or to the link
	// that Driver.Receive named. It may hold messages back until Flush.
	Send(to string, msg []byte)
	Flush()
	// Background runs the works of a lane one at a time, in order. What one returns is run after it, beside the next.
	Background(lane consensus.Lane, work func() (after func()))
	// Reserve is Background, but if the lane is free it leaves the work to the caller, who must then call run.
	Reserve(lane consensus.Lane, work func() (after func())) (run func())
	// After has wake called once, after a time. It cancels the call that was asked for before.
	After(wait time.Duration, wake func())
	// HandOver runs a turn on the goroutine that is kept for its side. Each side has at most one waiting.
	HandOver(side Side, turn func())
	// Failed reports the fault that has stopped the server, once.
	Failed(err error)
}

// quickSync is the longest sync that is worth sparing a wake-up for. With no thread woken, none may be left to watch
// the clients, the peers and the clock until the sync is over, or until Go's scheduler notices, within about 20 ms.
const quickSync = time.Millisecond

// Side is one half of a driver. Each takes its own turns, so that neither waits for the other.
type Side int

// The sides.
const (
	CoreSide Side = iota
	ApplierSide
	Sides
)

// DriverOptions are a driver's settings.
type DriverOptions struct {
	Roster  roster.Settings
	Tuning  consensus.Tuning
	Machine machine.Options
	// Server gets its Clock from the driver.
	Server server.Options
	// Offer is what a blank server may found from. Its Settled must be set.
	Offer seed.Offer
	// MembersChanged is called, if set, in the background with the members in force.
	MembersChanged func(members []member.Member, version int64)
	// Observe is called, if set, with how long something took. It must be safe for concurrent use.
	Observe func(consensus.Timing, time.Duration)
	// Tap, if set, stands between the machine and the server.
	Tap    func(machine.Consumer, *machine.Shared) machine.Consumer
	Logger *slog.Logger
}

// Driver carries events to the core and the machine, and their effects to the world.
// Its methods may be called from any goroutine.
type Driver struct {
	Server *server.Server

	world   World
	stream  consensus.Stream
	core    *Core
	turns   turns[event]
	applier applier
	// metronome belongs to the core's turn. It is silent until the replay is over.
	metronome metronome
	wake      func()
	// errand is carry, made once.
	errand func()
}

// event is a peer's message, or a function to run.
type event struct {
	from string
	msg  []byte
	run  func()
}

// NewDriver takes over an opened store. Nothing happens until Start.
func NewDriver(opts DriverOptions, world World, st *store.Store, recovered *store.Recovered) (*Driver, error) {
	opts.Logger = cmp.Or(opts.Logger, slog.New(slog.DiscardHandler))
	if opts.Observe == nil {
		opts.Observe = func(consensus.Timing, time.Duration) {}
	}
	d, shared := &Driver{world: world}, &machine.Shared{}
	opts.Server.Clock, d.errand = world, d.carry
	d.Server = server.New(opts.Server, shared, d)
	d.metronome.restTicks = max(int(min(consensus.HeartbeatInterval, d.Server.SweepInterval())/consensus.TickInterval), 1)
	var err error
	if d.core, err = newCore(opts, world, &d.stream, d.Server, st, recovered); err != nil {
		return nil, err
	}
	var consumer machine.Consumer = d.Server
	if opts.Tap != nil {
		consumer = opts.Tap(consumer, shared)
	}
	d.applier = applier{driver: d, machine: machine.New(opts.Machine, d.core.env.RaftID, shared, consumer)}
	coreTurn, applierTurn := func() { d.takeTurnAndHandOver(d.background) }, d.applier.takeTurn
	d.turns.init(func() { world.HandOver(CoreSide, coreTurn) })
	d.applier.turns.init(func() { world.HandOver(ApplierSide, applierTurn) })
	return d, nil
}

// Start replays the log and begins to look for peers. Call it once, and Close even if it fails.
func (d *Driver) Start() error {
	for d.advance(d.background); d.core.replaying(); d.advance(d.background) {
		d.applier.work()
	}
	err := d.core.env.Err
	d.wake = func() { d.bring(event{run: d.ring}) }
	d.planTicks()
	d.turns.end()
	d.applier.turns.end()
	return err
}

// Submit is the way of a client's write into the log. Its caller holds locks, so another goroutine takes the turn.
func (d *Driver) Submit(commands []byte) {
	if due := d.stream.Submit(commands); due {
		d.Post(nil)
	}
}

// Stage is the way of a lone write. Its caller has nothing else to do, and so takes the turn once it holds no locks.
func (d *Driver) Stage(commands []byte) (errand func()) {
	d.stream.Submit(commands)
	return d.errand
}

// Backlog is the size of the commands submitted and not yet applied.
func (d *Driver) Backlog() int { return d.stream.Backlog() }

// Receive takes a peer's message, which it may keep. From is the address that Send was
// given, or the name of a link that the peer opened: "<" and the peer's host:port.
func (d *Driver) Receive(from string, msg []byte) { d.bring(event{from: from, msg: msg}) }

// LinkDown reports that the link to an address broke or could not be opened.
func (d *Driver) LinkDown(addr string) { d.bring(event{run: func() { d.core.linkDown(addr) }}) }

// Post has another goroutine take a turn of the core, and in it call f unless that is nil.
func (d *Driver) Post(f func(*Core)) {
	var e event
	if f != nil {
		e.run = func() { f(d.core) }
	}
	if mine := d.turns.claim(e); mine {
		d.turns.handOver()
	}
}

// Info is at most a heartbeat old. It must not be changed.
func (d *Driver) Info() *roster.Info { return d.core.Info() }

// Close waits for the turns that are under way, and lets no more begin.
func (d *Driver) Close() {
	d.turns.stop()
	d.applier.turns.stop()
	d.turns.awaitEnd()
	d.applier.turns.awaitEnd()
}

// bring takes the core's turn if it is free. Its callers read the peers and the clock, so they never apply.
func (d *Driver) bring(e event) {
	if mine := d.turns.claim(e); mine {
		d.takeTurnAndHandOver(d.background)
	}
}

func (d *Driver) takeTurnAndHandOver(start func(consensus.Job)) {
	if applies := d.takeTurn(start); applies {
		d.applier.turns.handOver()
	}
}

// carry takes the core's turn if it is free. On a quick disk it then runs the log's job too, with all that follows that.
func (d *Driver) carry() {
	if mine := d.turns.claim(); !mine {
		return
	}
	var syncLog func()
	d.takeTurnAndHandOver(func(job consensus.Job) {
		if job.Lane == consensus.LogLane && syncLog == nil && d.core.view.SyncTime < quickSync {
			syncLog = d.world.Reserve(job.Lane, d.withResult(job))
		} else {
			d.background(job)
		}
	})
	if syncLog != nil {
		syncLog()
	}
}

// takeTurn reports whether it has claimed the applier's turn, which the caller must take or hand over.
func (d *Driver) takeTurn(start func(consensus.Job)) (applies bool) {
	defer d.turns.end()
	return d.advance(start)
}

// advance gives the core its events and carries out its effects.
func (d *Driver) advance(start func(consensus.Job)) (applies bool) {
	d.core.begin()
	for _, e := range d.turns.begin() {
		if e.run != nil {
			e.run()
		} else if e.msg != nil {
			d.core.receive(e.from, e.msg)
		}
	}
	effects, lead, err := d.core.advance()
	defer effects.Clear()
	if err != nil {
		d.fail(err)
		return false
	}
	for _, letter := range effects.Letters {
		d.world.Send(letter.To, letter.Data)
	}
	d.world.Flush()
	for _, job := range effects.Jobs {
		start(job)
	}
	if d.wake != nil {
		d.planTicks()
	}
	return d.applier.give(effects.Tasks, lead)
}

func (d *Driver) planTicks() {
	if wait, changed := d.metronome.plan(d.core.view.Now, d.core.resting()); changed {
		d.world.After(wait, d.wake)
	}
}

func (d *Driver) ring() { d.core.ticksDue += d.metronome.ring(d.core.view.Now) }

func (d *Driver) background(job consensus.Job) { d.world.Background(job.Lane, d.withResult(job)) }

// withResult claims the turn while the lane is still held, so that results arrive in the order of their jobs.
// Its goroutine has nothing else to do, and so goes on to apply what the job has committed.
func (d *Driver) withResult(job consensus.Job) func() (after func()) {
	return func() func() {
		mine := d.turns.claim(event{run: job.Work()})
		return func() {
			if !mine {
				return
			}
			if applies := d.takeTurn(d.background); applies {
				d.applier.takeTurn()
			}
		}
	}
}

// fail leaves the clients to other servers. After it nothing is acknowledged to a peer.
func (d *Driver) fail(err error) {
	d.turns.stop()
	d.applier.turns.stop()
	d.Server.Drain()
	d.Server.SetServing(false)
	d.Server.DropConnections()
	d.world.Failed(err)
}
