package replica

import (
	"net/netip"
	"slices"
	"time"

	"example.com/warren/internal/member"
)

func wildcard(host string) bool {
	ip, err := netip.ParseAddr(host)
	return err == nil && ip.IsUnspecified()
}

// listed finds a server among the members in force or, failing that, in this server's file.
func (r *Replica) listed(serverID uint64) (member.Member, bool) {
	if r.ledger != nil {
		if m, ok := findMember(r.ledger.Membership.target(), serverID); ok {
			return m, true
		}
	}
	return findMember(r.opts.Members, serverID)
}

// addressOf is where to dial a member. This server's file has the last word,
// because each may know its peers by other names, until a reconfig overrules it.
func (r *Replica) addressOf(m member.Member) string {
	overruled := r.opts.Reconfig && r.ledger != nil && (r.ledger.Membership.Changed || r.ledger.Membership.Pending != nil)
	if inFile, ok := findMember(r.opts.Members, m.ID); ok && (!overruled || wildcard(m.Host)) {
		m = inFile
	}
	return m.PeerAddr()
}

// reachableMembers is this server's file, with its own host as the peers know it if the file has a wildcard.
func (r *Replica) reachableMembers() []member.Member {
	members := slices.Clone(r.opts.Members)
	for i := range members {
		for _, c := range r.gossip.contacts {
			if seen, ok := findMember(c.File, members[i].ID); ok && wildcard(members[i].Host) {
				members[i].Host = seen.Host
			}
		}
	}
	return members
}

// keepHosts readies members for this server's file. A wildcard means something
// only to the server that wrote it, so the file keeps its own and takes no other.
func (r *Replica) keepHosts(members []member.Member) []member.Member {
	members = slices.Clone(members)
	for i, m := range members {
		inFile, ok := findMember(r.opts.Members, m.ID)
		if own := m.ID == r.opts.ServerID; ok && (own && wildcard(inFile.Host) || !own && wildcard(m.Host)) {
			members[i].Host = inFile.Host
		}
	}
	return members
}

// route is where messages for a Raft id go, or "" if nowhere is known.
func (r *Replica) route(raftID uint64) string {
	if addr, ok := r.gossip.routes[raftID]; ok {
		return addr
	}
	seat, ok := r.ledger.Membership.seat(raftID)
	if m, listed := r.listed(seat.ServerID); ok && listed {
		return r.addressOf(m)
	}
	return seat.Addr
}

func (r *Replica) contactAt(addr string) *contact {
	c, _ := find(r.gossip.contacts, func(c *contact) bool { return c.addr == addr })
	return c
}

// contactOf is the contact where a Raft id is answering, or nil.
func (r *Replica) contactOf(raftID uint64) *contact {
	c, _ := find(r.gossip.contacts, func(c *contact) bool { return c.RaftID == raftID && r.fresh(c) })
	return c
}

func (r *Replica) answering(raftID uint64) bool { return r.contactOf(raftID) != nil }

func (r *Replica) lastAnswer(raftID uint64) (at time.Duration) {
	for _, c := range r.gossip.contacts {
		if c.RaftID == raftID {
			at = max(at, c.answeredAt)
		}
	}
	return at
}

func (r *Replica) fresh(c *contact) bool { return c.up && r.env.Now()-c.answeredAt < answerLife }

// compatible reports whether a contact answers and is blank or of this ensemble.
func (r *Replica) compatible(c *contact) bool {
	return r.fresh(c) && (c.Cluster == 0 || r.ledger != nil && c.Cluster == r.ledger.Cluster)
}
