package replica

import (
	"errors"
	"slices"
)

var errDiverged = errors.New("this server's state has diverged from that of a majority, so it does not serve; " +
	"keep a copy of its data for a bug report, then " + rebuildAdvice)

// digests remembers the state's digest after each of the last log entries.
// Peers report theirs with their status.
type digests struct {
	ring     []indexedDigest
	stopping bool
}

const digestRing = 8192

type indexedDigest struct{ index, digest uint64 }

func (d *digests) record(l *Ledger) {
	if d.ring == nil {
		d.ring = make([]indexedDigest, digestRing)
	}
	d.ring[l.Index%digestRing] = indexedDigest{l.Index, l.State.Digest()}
}

// digestCheck is one peer's report that awaits comparing, and the outcome of the last.
type digestCheck struct {
	reported indexedDigest
	differs  bool
}

func (c *digestCheck) note(index, digest uint64) {
	if c.reported.index == 0 {
		c.reported = indexedDigest{index, digest}
	}
}

// compareDigests stops this server once a majority of the voters disagrees with
// it. One voice is not enough: the fault may be the other's, even the leader's.
func (r *Replica) compareDigests() {
	var dissenters []uint64
	for _, c := range r.gossip.contacts {
		if theirs := c.digest.reported; theirs.index != 0 && theirs.index <= r.ledger.Index {
			if ours := r.digests.ring[theirs.index%digestRing]; ours.index == theirs.index {
				if ours != theirs && !c.digest.differs {
					r.log.Error("a peer's state differs from this server's", "server", c.ServerID, "index", ours.index)
				}
				c.digest.differs = ours != theirs
			}
			c.digest.reported = indexedDigest{}
		}
		if c.digest.differs {
			dissenters = append(dissenters, c.RaftID)
		}
	}
	if len(dissenters) == 0 || r.digests.stopping {
		return
	}
	voters := r.ledger.Membership.voters()
	needed := majority(len(voters))
	if len(slices.DeleteFunc(voters, func(id uint64) bool { return !slices.Contains(dissenters, id) })) < needed {
		return
	}
	r.digests.stopping = true
	identity := r.identity
	identity.Diverged = true
	r.env.Background(LogLane, func() func() {
		err := r.store.SetIdentity(identity)
		return func() { r.fail(errors.Join(errDiverged, err)) }
	})
}
