package server

import (
	"time"

	"example.com/warren/internal/proto"
	"example.com/warren/internal/state"
	"example.com/warren/internal/txn"
	"example.com/warren/internal/watch"
)

// A feed reads the history at its client's pace, on its connection's own time.
// A transaction wakes only the feeds that it concerns, and they read only their own changes.
const (
	maxFeeds         = 4096
	progressInterval = 500 * time.Millisecond
	// pumpSteps bounds the changes and nodes looked at while the state's lock is held.
	pumpSteps = 2048
)

// feedSource records the history, which the state's lock guards, and wakes the feeds.
type feedSource struct {
	run     *run
	history *watch.History
	table   watch.Table[*feed]
}

func (s *feedSource) Take(t *txn.Txn) {
	for i := range t.Changes {
		c := &t.Changes[i]
		at := s.history.Add(t.Zxid, &c.Change, c.ACL, c.ReplacedACL)
		for _, f := range s.table.Fire(c.Path, proto.EventDataChanged) {
			f.conn.mu.Lock()
			f.conn.feeds.wake(f, stretch{at, s.history.End()})
			f.conn.mu.Unlock()
			s.run.touch(f.conn)
		}
	}
}

func (s *feedSource) restart(zxid int64) { s.history.Reset(zxid) }

// feedSet is one connection's feeds. It gives them turns.
type feedSet struct {
	conn   *Conn
	source *feedSource
	feeds  []*feed
	byID   map[int32]*feed
	// ready holds those that may have work, each once.
	ready      fifo[*feed]
	memory     int
	pumping    bool
	progressAt time.Duration
	batch      []proto.Change // scratch, for a frame
}

// subscribe needs the state's lock, for writing.
func (s *feedSet) subscribe(st *state.State, body []byte) ([]byte, proto.Code) {
	d := proto.NewDecoder(body)
	f := &feed{Subscribe: d.Subscribe(), conn: s.conn, history: s.source.history, batch: &s.batch}
	switch {
	case d.Err() != nil:
		return nil, proto.MarshallingError
	case !proto.ValidPath(f.Path) || f.Start < proto.StartNow || f.Start > proto.StartListing || s.byID[f.Feed] != nil:
		return nil, proto.BadArguments
	case len(s.feeds) >= maxFeeds:
		return nil, proto.Throttled
	}
	after, code := f.start(st)
	if code != proto.OK {
		return nil, code
	}
	mode := watch.Persistent
	if f.Recursive {
		mode = watch.Recursive
	}
	s.source.table.Add(&f.watcher, f.Path, mode)
	if s.byID == nil {
		s.byID = map[int32]*feed{}
	}
	f.index, s.feeds, s.byID[f.Feed] = len(s.feeds), append(s.feeds, f), f
	s.enqueue(f)
	return proto.AppendLong(nil, after), proto.OK
}

// steer serves feedCredit and unsubscribe.
func (s *feedSet) steer(op proto.Op, body []byte) proto.Code {
	d := proto.NewDecoder(body)
	f, credit := s.byID[d.Int()], int32(0)
	if op == proto.OpFeedCredit {
		credit = d.Int()
	}
	switch {
	case d.Err() != nil:
		return proto.MarshallingError
	case f == nil:
	case op == proto.OpUnsubscribe:
		s.end(f)
	default:
		f.addCredit(credit)
		s.enqueue(f)
	}
	return proto.OK
}

func (s *feedSet) end(f *feed) {
	f.endListing()
	s.source.table.Forget(&f.watcher)
	last := len(s.feeds) - 1
	s.feeds[f.index] = s.feeds[last]
	s.feeds[f.index].index = f.index
	s.feeds[last], s.feeds = nil, s.feeds[:last]
	delete(s.byID, f.Feed)
	s.memory -= f.charged
	f.ended, f.Path, f.reader, f.owed = true, "", watch.Reader{}, fifo[stretch]{} // It may stay in ready for a while.
}

func (s *feedSet) endAll() {
	for len(s.feeds) > 0 {
		s.end(s.feeds[len(s.feeds)-1])
	}
}

func (s *feedSet) wake(f *feed, change stretch) {
	if !f.ended {
		f.owe(change)
		s.enqueue(f)
	}
}

func (s *feedSet) enqueue(f *feed) {
	s.recount(f)
	if !f.queued {
		f.queued = true
		s.ready.push(f)
	}
}

func (s *feedSet) recount(f *feed) {
	memory := f.memory()
	s.memory, f.charged = s.memory+memory-f.charged, memory
}

// markProgress needs the applier.
func (s *feedSet) markProgress(now time.Duration) {
	if len(s.feeds) == 0 || now-s.progressAt < progressInterval {
		return
	}
	s.progressAt = now
	for _, f := range s.feeds {
		owed := f.markProgress(s.conn.server.shared.State().Zxid())
		if owed {
			s.enqueue(f)
		}
	}
}

func (s *feedSet) none() bool { return len(s.feeds) == 0 }

// hasRoom allows only a light connection another frame while the budget is spent.
func (s *feedSet) hasRoom() bool {
	c, waiting := s.conn, s.conn.output.size()
	return c.phase == open && waiting < outputHighWater/2 && (waiting < lightBytes || c.server.budget.hasRoomFor(waiting))
}

func (s *feedSet) pumpIfDue() {
	if s.ready.len() > 0 && !s.pumping && s.hasRoom() {
		s.pumping = true
		s.conn.socket.Go(s.pump)
	}
}

// pump takes its own locks, and does a bounded share of the feeds' work. The flush at its end starts the next.
func (s *feedSet) pump() {
	c := s.conn
	c.server.shared.RLock()
	c.mu.Lock()
	s.pumping = false
	for steps := pumpSteps; steps > 0 && s.ready.len() > 0 && s.hasRoom(); steps-- {
		f := *s.ready.front()
		s.ready.pop(1)[0], f.queued = nil, false
		if !f.ended {
			steps = s.serve(f, steps)
		}
	}
	c.server.shared.RUnlock()
	c.flushAndUnlock()
}

// serve gives a feed its turn, and returns the steps that are left.
func (s *feedSet) serve(f *feed, steps int) int {
	for f.hasWork() && steps > 0 && s.hasRoom() {
		steps -= f.sendFrame(steps)
	}
	switch {
	case f.lost():
		f.sendEnd()
		s.end(f)
	case f.hasWork():
		s.enqueue(f) // Behind the others, so that a busy feed starves none.
	default:
		s.recount(f)
	}
	return steps
}
