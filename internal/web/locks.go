package web

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"example.com/warren/internal/proto"
)

// A lock is a convention, so it is recognised by its shape: ephemeral, numbered siblings
// that are named as the common recipes name them, or of which one's owner watches another.
var (
	lockName   = regexp.MustCompile(`(?i)(^|[^a-z])(r?locks?|latch|mutex|leader|election|read|writ|write)([^a-z]|$)`)
	readerName = regexp.MustCompile(`(?i)(^|[^a-z])(rlock|read)[^a-z]*$`)
	// Every lease of a semaphore is held.
	leaseName = regexp.MustCompile(`(?i)lease[^a-z]*$`)
)

const sequenceDigits = 10

type lock struct {
	path    string
	tickets []ticket
}

type ticket struct {
	*guarded
	owner *surveyed
	// stem is the name without its sequence number.
	stem, sequence string
	holds          bool
}

func findLocks(sessions []*surveyed) (locks []lock) {
	queues := map[string][]ticket{}
	for _, s := range sessions {
		for i := range s.ephemerals {
			parent, name := proto.SplitPath(s.ephemerals[i].path)
			if cut := len(name) - sequenceDigits; cut >= 0 && strings.Trim(name[cut:], "0123456789") == "" {
				queues[parent] = append(queues[parent], ticket{guarded: &s.ephemerals[i], owner: s, stem: name[:cut], sequence: name[cut:]})
			}
		}
	}
	for _, path := range slices.Sorted(maps.Keys(queues)) {
		tickets := queues[path]
		slices.SortFunc(tickets, func(a, b ticket) int {
			return cmp.Or(strings.Compare(a.sequence, b.sequence), strings.Compare(a.path, b.path))
		})
		if isLock(path, tickets) {
			// The first holds it, and so do all the readers that no writer is ahead of.
			tickets[0].holds = true
			for i := 0; i < len(tickets) && readerName.MatchString(tickets[i].stem); i++ {
				tickets[i].holds = true
			}
			locks = append(locks, lock{path, tickets})
		}
	}
	return locks
}

func isLock(path string, tickets []ticket) bool {
	first := tickets[0]
	if leaseName.MatchString(first.stem) {
		return false
	}
	// In a lock the second watches the first, and the first watches nobody. In a registry all may watch all.
	return lockName.MatchString(first.stem) || lockName.MatchString(path) ||
		len(tickets) > 1 && tickets[1].owner.isWatching(first.path) && !first.owner.isWatching(tickets[1].path)
}

func (s *surveyed) isWatching(path string) bool {
	_, found := slices.BinarySearchFunc(s.watches, path, func(g guarded, path string) int { return strings.Compare(g.path, path) })
	return found
}
