package zk

import (
	"sync"
	"sync/atomic"
)

// maxBacklog bounds the deliveries that wait for a slow watcher or callback.
const maxBacklog = 1 << 20

// deliveryQueue runs users' functions one at a time, in order. The reader never
// waits for it, so they may call the client. Its goroutine ends when it is empty.
type deliveryQueue struct {
	backlog atomic.Int64
	mu      sync.Mutex
	queue   []func()
	running bool
}

func (q *deliveryQueue) full() bool { return q.backlog.Load() >= maxBacklog }

func (q *deliveryQueue) push(delivery func()) {
	q.backlog.Add(1)
	q.mu.Lock()
	defer q.mu.Unlock()
	q.queue = append(q.queue, delivery)
	if !q.running {
		q.running = true
		go q.drain()
	}
}

func (q *deliveryQueue) drain() {
	var batch []func()
	for {
		q.mu.Lock()
		batch, q.queue = q.queue, batch[:0]
		if len(batch) == 0 {
			q.queue, q.running = nil, false
			q.mu.Unlock()
			return
		}
		q.mu.Unlock()
		for i, delivery := range batch {
			batch[i] = nil
			q.backlog.Add(-1)
			delivery()
		}
	}
}
