package replica

import (
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	pb "go.etcd.io/raft/v3/raftpb"
)

const (
	// A batch is closed at batchSize. One request may make it larger.
	batchSize = 256 << 10
	// Smaller batches are held back while eagerBatches are unapplied, so that
	// load makes batches larger and not more numerous.
	eagerBatches = 2
	// maxUnapplied bounds what one resend costs.
	maxUnapplied = 32
	firstResend  = 400 * time.Millisecond
	lastResend   = 3200 * time.Millisecond
)

// proposals is this server's stream of batches. Raft may drop or repeat any of
// them; the ledger takes only the next in the stream, and what stays unapplied
// is sent again. So each is applied exactly once, in order.
type proposals struct {
	mu       sync.Mutex
	closed   [][]byte // full batches that have no number yet
	gathered []byte
	spare    [][]byte // the buffers of applied batches
	backlog  atomic.Int64

	seq         uint64
	unapplied   []batch
	sent        int // how many of unapplied the current leader has been given
	resendAt    time.Duration
	resendAfter time.Duration
}

type batch struct {
	seq   uint64
	entry []byte
	at    time.Duration
}

// Submit queues state commands for the log, after all that were submitted
// before. It copies them, and may be called from any goroutine.
func (r *Replica) Submit(commands []byte) {
	p := &r.proposals
	p.backlog.Add(int64(len(commands)))
	p.mu.Lock()
	first := p.gathered == nil
	if first {
		p.gathered = append(p.takeSpare(), make([]byte, entryHeaderSize)...)
	}
	p.gathered = append(p.gathered, commands...)
	full := len(p.gathered) >= batchSize
	if full {
		p.closed, p.gathered = append(p.closed, p.gathered), nil
	}
	p.mu.Unlock()
	if first || full {
		r.env.Wake()
	}
}

func (p *proposals) takeSpare() (buffer []byte) {
	if last := len(p.spare) - 1; last >= 0 {
		buffer, p.spare = p.spare[last], p.spare[:last]
	}
	return buffer
}

// recycle is safe because Raft and the transport copy what they are given.
func (p *proposals) recycle(entry []byte) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.spare) < 2*eagerBatches && cap(entry) <= 8*batchSize {
		p.spare = append(p.spare, entry[:0])
	}
}

// Backlog is the size of the commands submitted and not yet applied. It may be called from any goroutine.
func (r *Replica) Backlog() int { return int(r.proposals.backlog.Load()) }

func (p *proposals) take(partial bool) (entry []byte) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case len(p.closed) > 0:
		entry, p.closed[0], p.closed = p.closed[0], nil, p.closed[1:]
	case partial && p.gathered != nil:
		entry, p.gathered = p.gathered, nil
	}
	return entry
}

func (p *proposals) send(r *Replica) {
	if r.leader == 0 {
		return
	}
	for len(p.unapplied) < maxUnapplied {
		entry := p.take(len(p.unapplied) == 0 || len(p.unapplied) < eagerBatches && !r.writer.busy)
		if entry == nil {
			break
		}
		p.seq++
		putEntryHeader(entry, r.identity.RaftID, position{r.identity.Boot, p.seq})
		p.unapplied = append(p.unapplied, batch{p.seq, entry, r.env.Now()})
		r.counters.noteProposal(len(entry))
	}
	if r.leader == r.identity.RaftID {
		if r.startRound(p.unapplied[p.sent:]) {
			p.sent = len(p.unapplied)
		}
		return
	}
	if p.sent == 0 {
		p.resendAt = r.env.Now() + max(p.resendAfter, firstResend)
	}
	for ; p.sent < len(p.unapplied); p.sent++ {
		r.sendRaft(&pb.Message{
			Type: pb.MsgProp.Enum(), To: new(r.leader), From: new(r.identity.RaftID),
			Entries: []*pb.Entry{{Data: p.unapplied[p.sent].entry}},
		})
		r.env.Flush()
	}
}

func (p *proposals) dropApplied(r *Replica) {
	last := r.ledger.Streams[r.identity.RaftID]
	if last.Boot > r.identity.Boot || last.Boot == r.identity.Boot && last.Seq > p.seq {
		// Its batches would pass for repeats, and never apply.
		r.fail(fmt.Errorf("the log has writes from a later start of this server than its data directory remembers: "+
			"its files were rolled back; %s", rebuildAdvice))
	}
	if r.err != nil || last.Boot != r.identity.Boot {
		return
	}
	for len(p.unapplied) > 0 && p.unapplied[0].seq <= last.Seq {
		done, now := p.unapplied[0], r.env.Now()
		p.unapplied[0], p.unapplied = batch{}, p.unapplied[1:]
		p.backlog.Add(int64(entryHeaderSize - len(done.entry)))
		p.recycle(done.entry)
		p.sent = max(p.sent-1, 0)
		p.resendAt, p.resendAfter = now+firstResend, firstResend
		r.opts.Observe(CommitTime, now-done.at)
	}
}

// tick resends what a leader may have lost. The leader's own log loses nothing within a term.
func (p *proposals) tick(r *Replica) {
	if p.sent > 0 && r.leader != r.identity.RaftID && r.env.Now() >= p.resendAt {
		p.sent, p.resendAfter = 0, min(2*max(p.resendAfter, firstResend), lastResend)
	}
}

func (p *proposals) leaderChanged() { p.sent, p.resendAfter = 0, firstResend }
