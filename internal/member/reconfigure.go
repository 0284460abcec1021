package member

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"
)

// MaxMembers bounds an ensemble, observers included.
const MaxMembers = 1024

// Reconfigure applies the three lists of a reconfig request to current, which it
// leaves untouched. A nil newMembers makes the change incremental. The result is
// sorted by id. Every error stands for BadArguments.
func Reconfigure(current []Member, joining, leaving string, newMembers *string, minVoters int) ([]Member, error) {
	var next map[uint64]Member
	var err error
	if newMembers != nil {
		next, err = replace(*newMembers)
	} else {
		next, err = amend(current, joining, leaving)
	}
	if err != nil {
		return nil, err
	}
	members := slices.SortedFunc(maps.Values(next), ByID)
	if voters, least := Voters(members), max(minVoters, 1); voters < least {
		return nil, fmt.Errorf("the new configuration has %d voters and needs at least %d", voters, least)
	}
	if err := CheckAddresses(members); err != nil {
		return nil, err
	}
	return members, nil
}

func replace(list string) (map[uint64]Member, error) {
	next := map[uint64]Member{}
	for _, line := range items(list) {
		// The text of /zookeeper/config may be sent back as it is.
		if strings.HasPrefix(line, "version=") || line[0] == '#' || line[0] == '!' {
			continue
		}
		// Java's Properties.store escapes these two.
		m, err := Parse(strings.NewReplacer(`\:`, ":", `\=`, "=").Replace(line))
		if err != nil {
			return nil, err
		}
		if err := add(next, m); err != nil {
			return nil, err
		}
	}
	return next, nil
}

func amend(current []Member, joining, leaving string) (map[uint64]Member, error) {
	next := map[uint64]Member{}
	for _, m := range current {
		next[m.ID] = m
	}
	for _, text := range items(leaving) {
		id, err := ParseID(text)
		if err != nil {
			return nil, err
		}
		delete(next, id)
	}
	for _, line := range items(joining) {
		m, err := Parse(line)
		if err != nil {
			return nil, err
		}
		if m.ClientPort == 0 {
			return nil, fmt.Errorf("%q: a joining server needs a client port, as in ;2181", line)
		}
		if err := add(next, m); err != nil {
			return nil, err
		}
	}
	return next, nil
}

func add(members map[uint64]Member, m Member) error {
	members[m.ID] = m
	if len(members) > MaxMembers {
		return fmt.Errorf("more than %d servers", MaxMembers)
	}
	return nil
}

// items splits a list at commas and line ends, and drops the blanks.
func items(list string) []string {
	var found []string
	for item := range strings.FieldsFuncSeq(list, func(r rune) bool { return r == ',' || r == '\n' || r == '\r' }) {
		if item = strings.TrimSpace(item); item != "" {
			found = append(found, item)
		}
	}
	return found
}

// Voters counts the members that are not observers.
func Voters(members []Member) int {
	count := 0
	for _, m := range members {
		if !m.Observer {
			count++
		}
	}
	return count
}

// CheckAddresses refuses two members with one address. As in Apache, wildcard and
// loopback addresses are exempt, since they mean something else on each machine.
func CheckAddresses(members []Member) error {
	type address struct {
		host string
		port int
	}
	owners := map[address]uint64{}
	for _, m := range members {
		for _, a := range []address{{m.Host, m.PeerPort}, {m.Host, m.ElectionPort}, {m.ClientHost, m.ClientPort}} {
			a.host = strings.ToLower(a.host)
			if a.port == 0 || machineRelative(a.host) {
				continue
			}
			if owner, taken := owners[a]; taken && owner != m.ID {
				return fmt.Errorf("server.%d and server.%d both use port %d of %s", owner, m.ID, a.port, a.host)
			}
			owners[a] = m.ID
		}
	}
	return nil
}

func machineRelative(host string) bool {
	ip, err := netip.ParseAddr(host)
	return host == "localhost" || err == nil && (ip.IsLoopback() || ip.IsUnspecified())
}
