package node

import (
	"sync"
	"time"

	"example.com/warren/internal/consensus"
	"example.com/warren/internal/peer"
)

// inboxSize is how many events may wait before the peers are no longer read.
const inboxSize = 512

// realWorld is the World of goroutines, sockets and the machine's clock.
type realWorld struct {
	transport *peer.Transport // nil for a standalone
	started   time.Time
	lanes     [consensus.Lanes]*lane
	handOvers [Sides]chan func()
	alarm     *time.Timer // belongs to the core's turn

	// err may be read once failed is closed, or the world is.
	err          error
	quit, failed chan struct{}
	running      sync.WaitGroup
}

func newRealWorld() *realWorld {
	w := &realWorld{started: time.Now(), quit: make(chan struct{}), failed: make(chan struct{})}
	for i := range w.lanes {
		w.lanes[i] = newLane()
	}
	for i := range w.handOvers {
		w.handOvers[i] = make(chan func(), 1)
	}
	return w
}

func (w *realWorld) start() {
	for _, lane := range w.lanes {
		for range laneWorkers {
			w.running.Go(lane.work)
		}
	}
	for _, turns := range w.handOvers {
		w.running.Go(func() {
			for turn := range turns {
				turn()
			}
		})
	}
}

// close comes after the driver's, and waits for the jobs that are queued.
func (w *realWorld) close() {
	close(w.quit)
	if w.alarm != nil {
		w.alarm.Stop()
	}
	for _, turns := range w.handOvers {
		close(turns)
	}
	for _, lane := range w.lanes {
		lane.close()
	}
	w.running.Wait()
	if w.transport != nil {
		w.transport.Close()
	}
}

func (w *realWorld) Now() time.Duration { return time.Since(w.started) }

func (w *realWorld) WallMs() int64 { return time.Now().UnixMilli() }

func (w *realWorld) Send(to string, msg []byte) {
	if w.transport != nil {
		w.transport.Send(to, msg)
	}
}

func (w *realWorld) Flush() {
	if w.transport != nil {
		w.transport.Flush()
	}
}

func (w *realWorld) Background(lane consensus.Lane, work func() func()) { w.lanes[lane].add(work) }

func (w *realWorld) Reserve(lane consensus.Lane, work func() func()) (run func()) {
	return w.lanes[lane].reserve(work)
}

func (w *realWorld) After(wait time.Duration, wake func()) {
	if w.alarm != nil {
		w.alarm.Stop()
	}
	w.alarm = time.AfterFunc(wait, wake)
}

func (w *realWorld) HandOver(side Side, turn func()) { w.handOvers[side] <- turn }

func (w *realWorld) Failed(err error) {
	w.err = err
	close(w.failed)
}
