package roster

import (
	"strconv"
	"strings"
	"testing"
)

// viewOf reads one word for each voter: - is silent, data is a member, and the
// rest are blank with nothing (empty), a marker, files (a5) or a seed (r9). A ! adds an order.
func viewOf(voters, facts string) FoundingView {
	v := FoundingView{
		SawData: strings.Contains(facts, "saw"), ByMajority: strings.Contains(facts, "majority"), Waited: strings.Contains(facts, "waited"),
	}
	for i, word := range strings.Fields(voters) {
		b := Blank{ServerID: uint64(i + 1)}
		v.Voters = append(v.Voters, b.ServerID)
		word, b.Ordered = strings.CutSuffix(word, "!")
		switch zxid, _ := strconv.ParseInt(word[1:], 10, 64); {
		case word == "-":
			continue
		case word == "data":
			v.WithData = append(v.WithData, b.ServerID)
			continue
		case word == "marker":
			b.JoinOnly = true
		case word[0] == 'a':
			b.Epoch, b.Zxid = 1, zxid
		case word[0] == 'r':
			b.Epoch, b.Zxid, b.Restored = 1000, zxid, true
		}
		v.Blanks = append(v.Blanks, b)
	}
	return v
}

func TestFounder(t *testing.T) {
	for _, c := range []struct {
		voters, facts string
		founder       uint64
		waiting       string
	}{
		{"empty", "", 1, ""},
		{"empty empty empty", "", 1, ""},
		{"empty empty empty", "saw", 1, ""},
		{"empty empty -", "waited", 0, "waiting for server 3, which may hold"},
		{"empty - -", "waited", 0, "waiting for servers 2, 3;"},
		{"empty empty empty empty -", "waited", 0, "waiting for server 5"},
		{"empty empty data", "waited", 0, "on a survivor (server 3)"},

		{"marker", "", 0, "server 1 once held"},
		{"marker marker marker", "waited", 0, "servers 1, 2, 3 once held"},
		{"empty empty marker", "waited majority", 0, "server 3 once held"},
		{"a5 a5 marker", "waited", 0, "server 3 once held"},

		{"a5 a7 -", "", 2, ""},
		{"a7 a7 a5", "", 1, ""},
		{"empty a5 a7", "", 3, ""},
		{"a5 empty -", "waited", 0, "waiting for server 3"},
		{"a5 empty empty", "waited", 0, "only server 1 has Apache's files"},
		{"a5 a5 empty empty -", "waited", 0, "waiting for server 5"},
		{"a5 a7 -", "saw waited", 0, "waiting for server 3"},
		{"a5 a7 data", "waited", 0, "waits for a leader"},

		{"empty marker r9", "", 3, ""},
		{"r8 a7 r9", "", 3, ""},
		{"- marker r9", "", 0, "waiting up to initLimit for server 1"},
		{"- marker r9", "waited saw", 3, ""},
		{"- - r9", "waited", 0, "waiting for servers 1, 2;"},
		{"data empty r9", "waited", 0, "the restored data on server 3 waits"},

		{"empty empty! -", "", 1, ""},
		{"marker! marker marker", "saw", 1, ""},
		{"empty! a5 -", "", 2, ""},
		{"empty! - -", "", 0, "needs a majority"},
		{"empty! empty data", "", 0, "on a survivor"},

		{"empty empty -", "majority", 0, "waiting for server 3"},
		{"empty empty -", "majority waited", 1, ""},
		{"empty a5 empty", "majority", 2, ""},
		{"empty empty -", "majority waited saw", 0, "waiting for server 3"},
		{"empty - -", "majority waited", 0, "waiting for servers 2, 3"},
	} {
		founder, waiting := Founder(viewOf(c.voters, c.facts))
		if founder != c.founder || (waiting == "") != (c.waiting == "") || !strings.Contains(waiting, c.waiting) {
			t.Errorf("%s (%s): got %d, %q; want %d, %q", c.voters, c.facts, founder, waiting, c.founder, c.waiting)
		}
	}
}

func TestARestoredSeedsHolderJoinsNoEarlierEnsemble(t *testing.T) {
	const restored = 1000 << 32
	for theirs, joins := range map[int64]bool{restored - 1: false, restored: true, restored + 1: true} {
		peer := &Contact{up: true, Status: Status{ServerID: 1, Cluster: 7, Zxid: theirs}}
		peer.Snapshot.Seats = []uint64{9}
		v := &View{RaftID: 9, contacts: []*Contact{peer}}
		v.Offer.Restored, v.Offer.Zxid = true, restored
		if plan := new(Nomination).Consider(v); (plan.Join != nil) != joins {
			t.Errorf("beside an ensemble at %#x: %+v", theirs, plan)
		}
	}
}
