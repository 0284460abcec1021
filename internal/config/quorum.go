package config

import (
	"math/bits"
	"strconv"
	"strings"

	"example.com/warren/internal/member"
)

// A hierarchy is Apache's group.N and weight.N lines: a quorum is most of the
// weight in most of the groups.
type hierarchy struct {
	groups  [][]uint64
	weights map[uint64]uint64
}

// checkQuorumIsMajority accepts group and weight lines only if they change nothing.
func (d *draft) checkQuorumIsMajority(entries []entry, members []member.Member) {
	h := hierarchy{weights: map[uint64]uint64{}}
	var lines []entry
	for _, e := range entries {
		if strings.HasPrefix(e.key, "server.") {
			continue
		}
		if !h.add(e.key, strings.TrimSpace(e.text)) {
			d.failEntry(e, "want group.N=ID:ID:ID or weight.ID=NUMBER")
			return
		}
		lines = append(lines, e)
	}
	if len(lines) > 0 && !h.isMajorityOf(members) {
		d.failEntry(lines[0], "these groups and weights differ from a plain majority, the only quorum that Warren has; "+
			"remove the group.N and weight.N lines, and make the servers that should not count observers")
	}
	for _, e := range lines {
		d.ignored = append(d.ignored, Ignored{e.key, e.source, "the groups and weights equal a plain majority"})
	}
}

func (h *hierarchy) add(key, text string) bool {
	if server, isWeight := strings.CutPrefix(key, "weight."); isWeight {
		id, idErr := member.ParseID(server)
		weight, weightErr := strconv.ParseUint(text, 10, 32)
		h.weights[id] = weight
		return idErr == nil && weightErr == nil
	}
	var group []uint64
	for server := range strings.SplitSeq(text, ":") {
		id, err := member.ParseID(server)
		if err != nil {
			return false
		}
		group = append(group, id)
	}
	h.groups = append(h.groups, group)
	return true
}

// isMajorityOf compares the two rules on every set of voters.
func (h *hierarchy) isMajorityOf(members []member.Member) bool {
	const mostVotersTried = 16
	bitOf := map[uint64]uint{}
	for _, m := range members {
		if !m.Observer {
			bitOf[m.ID] = 1 << len(bitOf)
		}
	}
	if len(bitOf) > mostVotersTried {
		return false
	}
	for set := range uint(1) << len(bitOf) {
		if h.isQuorum(set, bitOf) != (2*bits.OnesCount(set) > len(bitOf)) {
			return false
		}
	}
	return true
}

func (h *hierarchy) isQuorum(set uint, bitOf map[uint64]uint) bool {
	counted, won := 0, 0
	for _, group := range h.groups {
		var total, present uint64
		for _, id := range group {
			bit, votes := bitOf[id]
			if !votes {
				continue
			}
			weight, stated := h.weights[id]
			if !stated {
				weight = 1
			}
			total += weight
			if set&bit != 0 {
				present += weight
			}
		}
		if total > 0 {
			counted++
		}
		if 2*present > total {
			won++
		}
	}
	return 2*won > counted
}
