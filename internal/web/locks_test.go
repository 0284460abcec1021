package web

import (
	"fmt"
	"strings"
	"testing"
)

func TestWhoHolds(t *testing.T) {
	for _, c := range []struct {
		parent, stems string
		chained       bool
		want          string
	}{
		{"/jobs", "_c_ff-lock- _c_00-lock-", false, "holds waits"},
		{"/jobs", "b1__lock__ a2__lock__", false, "holds waits"},
		{"/jobs", "a__rlock__ b__rlock__ c__lock__ d__rlock__", false, "holds holds waits waits"},
		{"/jobs", "_c_1-__WRIT__ _c_2-__READ__", false, "holds waits"},
		{"/jobs", "_c_1-__READ__ _c_2-__READ__ _c_3-__WRIT__", false, "holds holds waits"},
		{"/election", "n_ n_", false, "holds waits"},
		{"/jobs", "n_ n_", true, "holds waits"},
		{"/blocks", "thread- thread-", false, ""},
		{"/locks/leases", "_c_1-lease- _c_2-lease-", false, ""},
	} {
		var sessions []*surveyed
		for i, stem := range strings.Fields(c.stems) {
			s := &surveyed{ephemerals: []guarded{{path: fmt.Sprintf("%s/%s%010d", c.parent, stem, i)}}}
			if c.chained && i > 0 {
				s.watches = sessions[i-1].ephemerals
			}
			sessions = append(sessions, s)
		}
		var got []string
		for _, l := range findLocks(sessions) {
			for i, ticket := range l.tickets {
				if ticket.owner != sessions[i] {
					t.Errorf("%s: ticket %d is out of order", c.stems, i)
				}
				got = append(got, map[bool]string{true: "holds", false: "waits"}[ticket.holds])
			}
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%s/%s: got %v, want %s", c.parent, c.stems, got, c.want)
		}
	}
}
