package node

import (
	"slices"
	"sync"
)

// laneWorkers is two, so that one starts the next job while the other takes a turn with its result.
const laneWorkers = 2

// lane runs jobs one at a time, in order. What a job returns is run after it, beside the next.
// A worker is woken only when there is a job for it, since each wake-up costs a lone write dearly.
type lane struct {
	next chan func() (after func())

	mu sync.Mutex
	// busy is set while a job is in next, reserved or running.
	busy, closed bool
	waiting      []func() (after func())
}

func newLane() *lane { return &lane{next: make(chan func() func(), 1)} }

func (l *lane) add(job func() (after func())) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.waiting = append(l.waiting, job)
	if !l.busy {
		l.release()
	}
}

// reserve is add, but leaves a job that could start at once to the caller.
func (l *lane) reserve(job func() (after func())) (run func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.busy {
		l.waiting = append(l.waiting, job)
		return nil
	}
	l.busy = true
	return func() { l.run(job) }
}

// close comes after the last add. The workers end once they have run what waits.
func (l *lane) close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.closed = true
	if !l.busy {
		l.release()
	}
}

func (l *lane) work() {
	for job := range l.next {
		l.run(job)
	}
}

func (l *lane) run(job func() (after func())) {
	after := job()
	l.mu.Lock()
	l.release()
	l.mu.Unlock()
	after()
}

// release gives the workers the next job. It needs the lock, and that none is running.
func (l *lane) release() {
	if l.busy = len(l.waiting) > 0; l.busy {
		l.next <- l.waiting[0]
		l.waiting = slices.Delete(l.waiting, 0, 1)
	} else if l.closed {
		close(l.next)
	}
}
