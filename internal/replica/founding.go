package replica

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"example.com/warren/internal/member"
	"example.com/warren/internal/proto"
	"example.com/warren/internal/state"
	"example.com/warren/internal/store"
)

// A blank server takes no part in Raft. It gets its first data in one of two
// ways: it fetches a peer's snapshot that has a seat for its Raft id, or the
// other blank voters nominate it and it founds the ensemble.
type founding struct {
	since    time.Duration
	seedZxid int64
	nominee  uint64
	// sawData rules out founding by a mere majority: an ensemble exists.
	sawData bool
	writing bool
	retryAt time.Duration
	// remindAt is when to say again why the server is waiting.
	remindAt time.Duration
}

const waitReminder = 30 * time.Second

func (r *Replica) considerFounding() {
	f := &r.founding
	if r.ledger != nil || r.err != nil || f.writing || r.transfers.fetch != nil {
		return
	}
	if r.opts.Seed != nil {
		f.seedZxid = r.opts.Seed.State.Zxid()
	}
	for _, c := range r.gossip.contacts {
		f.sawData = f.sawData || r.fresh(c) && (c.Cluster != 0 || r.abstains(c.JoinOnly))
		if r.fresh(c) && slices.Contains(c.Snapshot.Seats, r.identity.RaftID) && r.env.Now() >= f.retryAt {
			f.nominee = 0
			r.startFetch(c.addr, c.Cluster, nil, store.Snapshot{Index: c.Snapshot.Index, Term: c.Snapshot.Term, Size: c.Snapshot.Size})
			return
		}
	}
	voters, blank := votingMembers(r.opts.Members), r.blankVoters()
	if nominee := r.nominate(blank, len(voters)); nominee != f.nominee {
		f.nominee = nominee
		r.announce()
		blank = r.blankVoters()
	}
	backers := slices.DeleteFunc(slices.Clone(blank), func(s status) bool { return s.Nominee != r.identity.RaftID })
	waited := r.env.Now()-f.since >= r.opts.FoundingWait
	if len(r.opts.Members) == 0 && !r.opts.JoinOnly || f.nominee == r.identity.RaftID &&
		(len(backers) == len(voters) || waited && len(backers) >= majority(len(voters))) {
		r.found(blank)
	} else if waited && r.env.Now() >= f.remindAt {
		f.remindAt = r.env.Now() + waitReminder
		if f.sawData || r.opts.JoinOnly {
			r.log.Warn("this server has no data and waits for a leader to take it in; if the quorum is lost for good, run `warren recover` on a survivor")
		} else {
			r.log.Warn("waiting for a majority of the voters, to found the ensemble", "answering", len(blank), "voters", len(voters))
		}
	}
}

// abstains reports whether a server keeps out of founding. One that may only
// join helps after all once an operator has restored data to found from.
func (r *Replica) abstains(joinOnly bool) bool {
	restored := r.opts.Seed != nil && r.opts.Seed.Restored
	return joinOnly && !restored && !slices.ContainsFunc(r.gossip.contacts, func(c *contact) bool {
		_, voter := findMember(votingMembers(r.opts.Members), c.ServerID)
		return c.Restored && voter && r.compatible(c)
	})
}

// blankVoters is the status of each voter in the file that is known to be blank, this one included.
func (r *Replica) blankVoters() (blank []status) {
	for _, v := range votingMembers(r.opts.Members) {
		c := r.contactAt(r.addressOf(v))
		switch {
		case v.ID == r.opts.ServerID:
			if !r.abstains(r.opts.JoinOnly) {
				blank = append(blank, r.ownStatus())
			}
		case c != nil && r.compatible(c) && c.ServerID == v.ID && !r.abstains(c.JoinOnly):
			blank = append(blank, c.status)
		}
	}
	return blank
}

// nominate picks the founder: the most advanced seed, then the lowest server id.
func (r *Replica) nominate(blank []status, voters int) uint64 {
	dataNow := slices.ContainsFunc(r.gossip.contacts, func(c *contact) bool { return r.fresh(c) && c.Cluster != 0 })
	if dataNow || r.abstains(r.opts.JoinOnly) || len(blank) < majority(voters) || r.founding.sawData && len(blank) < voters {
		return 0
	}
	return slices.MaxFunc(blank, func(a, b status) int {
		return cmp.Or(cmp.Compare(a.SeedEpoch, b.SeedEpoch), cmp.Compare(a.SeedZxid, b.SeedZxid), cmp.Compare(b.ServerID, a.ServerID))
	}).RaftID
}

// found writes the ensemble's first snapshot, as log entry 1 of term 1.
func (r *Replica) found(blank []status) {
	ledger := &Ledger{Index: 1, Term: 1, Cluster: randomID(), Streams: map[uint64]position{}, State: state.New()}
	if r.opts.Seed != nil {
		ledger.State = r.opts.Seed.State
	}
	m, text := &ledger.Membership, ""
	if len(r.opts.Members) == 0 {
		m.Seats = []Seat{{RaftID: r.identity.RaftID, Voter: true}}
	} else {
		m.Members = r.reachableMembers()
		if r.opts.Reconfig {
			m.Version = (ledger.State.Zxid()>>32 + 1) << 32
		}
		text = fmt.Sprintf("%sversion=%x", member.Text(m.Members), m.Version)
	}
	for _, v := range votingMembers(m.Members) {
		present, _ := find(blank, func(s status) bool { return s.ServerID == v.ID })
		m.Seats = append(m.Seats, Seat{RaftID: cmp.Or(present.RaftID, randomID()), ServerID: v.ID, Addr: v.PeerAddr(), Voter: true})
	}
	if stat, _, _ := ledger.State.Lookup(proto.ConfigPath); text != "" || stat.DataLength > 0 {
		ledger.State.SetConfig(text, m.Version, r.env.WallMs())
	}
	write := ledger.freeze()
	r.becomeMember(ledger, "founded a new ensemble", func() (store.Snapshot, error) {
		return r.store.WriteSnapshot(ledger.Index, ledger.Term, write)
	})
}

func (r *Replica) join(in received) {
	r.becomeMember(in.ledger, "joined the ensemble", func() (store.Snapshot, error) {
		return in.snapshot, r.store.Install(in.file, store.HardState{Term: in.snapshot.Term, Commit: in.snapshot.Index})
	})
}

func (r *Replica) becomeMember(ledger *Ledger, event string, write func() (store.Snapshot, error)) {
	r.founding.writing = true
	r.env.Background(LogLane, func() func() {
		snapshot, err := write()
		return func() {
			if err != nil {
				r.fail(fmt.Errorf("cannot write the first snapshot: %w", err))
				return
			}
			if len(r.opts.Members) > 0 {
				r.log.Info(event, "ensemble", fmt.Sprintf("%x", ledger.Cluster))
			}
			r.settle(ledger, snapshot, store.HardState{Term: snapshot.Term, Commit: snapshot.Index}, nil)
			r.announce()
		}
	})
}
