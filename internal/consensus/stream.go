package consensus

import (
	"bytes"
	"cmp"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"example.com/warren/internal/entry"
	"example.com/warren/internal/roster"
)

const (
	// A batch is full at batchSize. One request may make it larger.
	batchSize = 256 << 10
	// Smaller batches are held back while eagerBatches are unapplied, so that
	// load makes batches larger and not more numerous.
	eagerBatches = 2
	// maxUnapplied bounds what one resend costs.
	maxUnapplied = 32
	// minHold is far above a commit on a machine that is only busy, where larger batches matter more.
	minHold     = 100 * time.Millisecond
	blindResend = 400 * time.Millisecond
)

// Stream is this server's numbered batches. Raft may drop or repeat any of
// them; the ledger takes only the next number, and what stays unapplied is sent
// again. So each is applied exactly once and in order, also across an election.
// The zero value is ready.
type Stream struct {
	mu       sync.Mutex
	full     [][]byte // batches that have no number yet
	gathered []byte
	spare    [][]byte // the buffers of applied batches, which Raft only ever saw copies of
	backlog  atomic.Int64

	seq       uint64
	unapplied []batch
	sent      int // how many of unapplied the current leader has been given
	// lostIndex, if not 0, is an index that the oldest batch must be at or before, if the leader took it.
	lostIndex uint64
	// overdue lets one more partial batch go.
	overdue bool
}

type batch struct {
	seq              uint64
	data             []byte
	closedAt, sentAt time.Duration
}

// Submit copies state commands into the stream, after all that were submitted
// before. It reports whether they call for an Advance that earlier ones did not.
func (s *Stream) Submit(commands []byte) (due bool) {
	s.backlog.Add(int64(len(commands)))
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.gathered == nil {
		if last := len(s.spare) - 1; last >= 0 {
			s.gathered, s.spare = s.spare[last], s.spare[:last]
		}
		s.gathered, due = append(s.gathered, make([]byte, entry.HeaderSize)...), true
	}
	s.gathered = append(s.gathered, commands...)
	if len(s.gathered) >= batchSize {
		s.full, s.gathered, due = append(s.full, s.gathered), nil, true
	}
	return due
}

// Backlog is the size of the commands submitted and not yet applied.
func (s *Stream) Backlog() int { return int(s.backlog.Load()) }

// hasBatch reports whether one is full, or may go as it is.
func (s *Stream) hasBatch(diskBusy bool) bool {
	partial := s.overdue || len(s.unapplied) == 0 || len(s.unapplied) < eagerBatches && !diskBusy
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.unapplied) < maxUnapplied && (len(s.full) > 0 || partial && s.gathered != nil)
}

// closeBatch gives the oldest batch its number.
func (s *Stream) closeBatch(env *Env, rules int) {
	var data []byte
	s.mu.Lock()
	if len(s.full) > 0 {
		data, s.full[0], s.full = s.full[0], nil, s.full[1:]
	} else {
		data, s.gathered = s.gathered, nil
	}
	s.mu.Unlock()
	s.seq++
	entry.Header{Rules: rules, RaftID: env.RaftID, Position: entry.Position{Boot: env.Boot, Seq: s.seq}}.Put(data)
	s.unapplied = append(s.unapplied, batch{seq: s.seq, data: data, closedAt: env.Now()})
	s.overdue = false
	c := &env.Counters
	if c.Proposals == 0 || len(data) < c.MinProposalSize {
		c.MinProposalSize = len(data)
	}
	c.Proposals, c.LastProposalSize, c.MaxProposalSize = c.Proposals+1, len(data), max(c.MaxProposalSize, len(data))
}

func (s *Stream) unsent() []batch { return s.unapplied[s.sent:] }

// copyOf is nil unless that batch is unapplied.
func (s *Stream) copyOf(seq uint64) []byte {
	for _, b := range s.unapplied {
		if b.seq == seq {
			return bytes.Clone(b.data)
		}
	}
	return nil
}

func (s *Stream) markSent(now time.Duration) {
	for ; s.sent < len(s.unapplied); s.sent++ {
		s.unapplied[s.sent].sentAt = now
	}
}

// tick bounds how long a partial batch is held back: a quarter of what the oldest
// has waited. So on a slow disk or a long link a write takes little more than one commit.
func (s *Stream) tick(now time.Duration) {
	n := len(s.unapplied)
	s.overdue = n > 0 && now-s.unapplied[n-1].closedAt >= max(minHold, (now-s.unapplied[0].closedAt)/4)
}

// resendIfLost is for a follower; a leader's own log loses nothing within a term. No timer
// can tell a lost batch from one that is queued. But once an echo shows that the leader has
// had the batch, it also says how far the log then went, and the batch is in that or nowhere.
func (s *Stream) resendIfLost(leader roster.Echo, applied uint64) {
	if s.sent == 0 || leader.AskedAt <= s.unapplied[0].sentAt {
		return
	}
	if oldest := s.unapplied[0]; leader.LogEnd == 0 {
		// The first release does not say, so wait as long again each time.
		if leader.AskedAt-oldest.sentAt > max(blindResend, oldest.sentAt-oldest.closedAt) {
			s.resend()
		}
		return
	}
	s.lostIndex = min(cmp.Or(s.lostIndex, leader.LogEnd), leader.LogEnd) // It falls if Raft refuses a round.
	if applied >= s.lostIndex {
		s.resend()
	}
}

func (s *Stream) resend() { s.sent, s.lostIndex = 0, 0 }

// dropApplied forgets the batches up to the ledger's last.
func (s *Stream) dropApplied(env *Env, last entry.Position) {
	if last.Boot > env.Boot || last.Boot == env.Boot && last.Seq > s.seq {
		// Its batches would pass for repeats, and never apply.
		env.Fail(fmt.Errorf("the log has writes from a later start of this server than its data directory remembers: "+
			"its files were rolled back; %s", roster.RebuildAdvice))
		return
	}
	for last.Boot == env.Boot && len(s.unapplied) > 0 && s.unapplied[0].seq <= last.Seq {
		done, now := s.unapplied[0], env.Now()
		s.unapplied[0], s.unapplied = batch{}, s.unapplied[1:]
		s.backlog.Add(int64(entry.HeaderSize - len(done.data)))
		s.recycle(done.data)
		s.sent, s.lostIndex = max(s.sent-1, 0), 0
		env.Observe(CommitTime, now-done.closedAt)
	}
}

func (s *Stream) recycle(data []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.spare) < 2*eagerBatches && cap(data) <= 8*batchSize {
		s.spare = append(s.spare, data[:0])
	}
}
