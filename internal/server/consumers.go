package server

import (
	"log/slog"
	"slices"
	"strings"
	"time"

	"example.com/warren/internal/txn"
)

// Begin is part of machine.Consumer.
func (s *Server) Begin() { s.run.now = s.opts.Clock.Now() }

// Take is part of machine.Consumer. Replies come last, so that a client has the events of a change before it sees it.
func (s *Server) Take(t *txn.Txn) {
	s.feeds.Take(t)
	s.notifier.Take(t)
	s.meter.Take(t)
	s.namespaces.Take(t)
	s.quotas.Take(t)
	s.audit.Take(t)
	s.expiries.Take(t)
	s.replier.Take(t)
}

// Replaced is part of machine.Consumer. Watches may have missed changes, so clients must reconnect and set them again.
func (s *Server) Replaced() {
	if s.run.hadState {
		for _, c := range s.conns.all() {
			s.run.abort(c)
		}
	}
	s.run.hadState = true
	s.expiries.restart()
	s.feeds.restart(s.shared.State().Zxid())
}

// Flush is part of machine.Consumer. The audit log is written before the replies go out.
func (s *Server) Flush() {
	s.audit.flush()
	s.namespaces.flush()
	s.replier.flush()
	s.slow.flush()
	s.run.flush()
	s.expiries.flush()
	s.quotas.flush()
	s.awaitingRunEnd.resume()
	s.resumeIfBacklogAllows()
}

// run lasts from Begin to Flush, and lists the connections that have something to send.
// Like the consumers, it belongs to the applier.
type run struct {
	now      time.Duration
	touched  []*Conn
	hadState bool
	flushers int
}

func (r *run) touch(c *Conn) {
	if !c.touched {
		c.touched = true
		r.touched = append(r.touched, c)
	}
}

func (r *run) abort(c *Conn) {
	c.mu.Lock()
	c.abort("")
	c.mu.Unlock()
	r.touch(c)
}

// A write to a socket costs far more than applying a request. Past a few, other
// goroutines take shares of them, and the applying one goes on to its next batch.
// Writers on every processor would only get in each other's way, so they take half.
const flushInline, leastFlushShare = 4, 64

func (r *run) flush() {
	for _, c := range r.touched {
		c.touched = false
	}
	if len(r.touched) <= flushInline {
		flushAll(r.touched)
	} else {
		size := max(len(r.touched)/r.flushers+1, leastFlushShare)
		for share := range slices.Chunk(slices.Clone(r.touched), size) {
			flushLater(share)
		}
	}
	clear(r.touched)
	r.touched = r.touched[:0]
}

// flushLater takes the time of the first connection that has not ended.
func flushLater(conns []*Conn) {
	for i, c := range conns {
		if started := c.socket.Go(func() { flushAll(conns[i:]) }); started {
			return
		}
	}
}

func flushAll(conns []*Conn) {
	for _, c := range conns {
		c.mu.Lock()
		c.flushAndUnlock()
	}
}

// quotaWarner logs a soft quota that is passed, at most every ten seconds.
type quotaWarner struct {
	run      *run
	log      *slog.Logger
	path     string
	warnedAt time.Duration
}

func (q *quotaWarner) Take(t *txn.Txn) {
	if t.SoftQuota != "" && (q.warnedAt == 0 || q.run.now-q.warnedAt > 10*time.Second) {
		q.path, q.warnedAt = strings.Clone(t.SoftQuota), q.run.now
	}
}

func (q *quotaWarner) flush() {
	if q.path != "" {
		q.log.Warn("a soft quota is exceeded", "path", q.path)
		q.path = ""
	}
}
