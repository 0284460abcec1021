package node

import (
	"sync"
	"sync/atomic"
	"time"

	"example.com/warren/internal/peer"
	"example.com/warren/internal/replica"
	"example.com/warren/internal/server"
)

// loop is the replica's goroutine, and its replica.Env in the real world.
type loop struct {
	replica   *replica.Replica
	server    *server.Server
	transport *peer.Transport // nil for a standalone
	started   time.Time

	inbox         chan event
	woken, ticked atomic.Bool
	lanes         [replica.Lanes]chan func() func()

	quit, failed chan struct{}
	running      sync.WaitGroup
}

// event is a peer's message, a function to run, or just a reason to advance.
type event struct {
	from string
	msg  []byte
	run  func()
}

const inboxSize = 512

func newLoop() *loop {
	l := &loop{started: time.Now(), inbox: make(chan event, inboxSize), quit: make(chan struct{}), failed: make(chan struct{})}
	for i := range l.lanes {
		l.lanes[i] = make(chan func() func(), 1024) // The replica keeps far fewer jobs open.
	}
	return l
}

func (l *loop) start() {
	for _, lane := range l.lanes {
		l.running.Go(func() {
			for work := range lane {
				l.post(event{run: work()})
			}
		})
	}
	l.running.Go(l.tick)
	l.running.Go(l.run)
}

func (l *loop) tick() {
	ticker := time.NewTicker(replica.TickInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			l.ticked.Store(true)
			l.Wake()
		case <-l.quit:
			l.nudge()
			return
		}
	}
}

func (l *loop) run() {
	defer func() {
		for _, lane := range l.lanes {
			close(lane)
		}
	}()
	for l.replica.Advance(); l.replica.Err() == nil; l.replica.Advance() {
		l.handle(<-l.inbox)
		// Whatever else has arrived shares this Advance, and comes before a tick can call the leader silent.
		for range len(l.inbox) {
			l.handle(<-l.inbox)
		}
		l.woken.Store(false)
		select {
		case <-l.quit:
			return
		default:
		}
		if l.ticked.Swap(false) {
			l.replica.Tick()
			l.server.Tick()
		}
	}
	l.server.Drain()
	l.server.RoleChanged(replica.NoRole)
	l.server.DropConnections()
	close(l.failed)
}

func (l *loop) handle(e event) {
	if e.run != nil {
		e.run()
	} else if e.msg != nil {
		l.replica.Receive(e.from, e.msg)
	}
}

func (l *loop) post(e event) {
	select {
	case l.inbox <- e:
		return
	default:
	}
	select {
	case l.inbox <- e:
	case <-l.quit:
	case <-l.failed:
	}
}

// call runs f on the loop, and reports false if the loop stopped first.
func (l *loop) call(f func()) bool {
	var claimed atomic.Bool
	done := make(chan struct{})
	l.post(event{run: func() {
		if !claimed.Swap(true) {
			f()
		}
		close(done)
	}})
	select {
	case <-done:
	case <-l.quit:
	case <-l.failed:
	}
	if !claimed.Swap(true) {
		return false
	}
	<-done
	return true
}

func (l *loop) close() {
	close(l.quit)
	l.running.Wait()
	if l.transport != nil {
		l.transport.Close()
	}
}

func (l *loop) receive(from string, msg []byte) { l.post(event{from: from, msg: msg}) }

func (l *loop) linkDown(addr string) { l.post(event{run: func() { l.replica.LinkDown(addr) }}) }

func (l *loop) Now() time.Duration { return time.Since(l.started) }

func (l *loop) WallMs() int64 { return time.Now().UnixMilli() }

func (l *loop) Send(to string, msg []byte) {
	if l.transport != nil {
		l.transport.Send(to, msg)
	}
}

func (l *loop) Flush() {
	if l.transport != nil {
		l.transport.Flush()
	}
}

func (l *loop) Background(lane replica.Lane, work func() func()) { l.lanes[lane] <- work }

func (l *loop) Wake() {
	if !l.woken.Swap(true) {
		l.nudge()
	}
}

func (l *loop) nudge() {
	select {
	case l.inbox <- event{}:
	default: // A full inbox wakes the loop as well.
	}
}
