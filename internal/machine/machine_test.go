package machine

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"example.com/warren/internal/entry"
	"example.com/warren/internal/proto"
	"example.com/warren/internal/roster"
	"example.com/warren/internal/state"
	"example.com/warren/internal/txn"
)

// rig is a standalone's machine in term 2, and its consumer.
type rig struct {
	*Machine
	t        *testing.T
	now      time.Duration
	session  int64
	replaced int
	onTake   func()
}

func (r *rig) Begin()    {}
func (r *rig) Flush()    {}
func (r *rig) Replaced() { r.replaced++ }

func (r *rig) Take(t *txn.Txn) {
	if t.Kind == txn.Open {
		r.session = t.Session
	}
	if r.onTake != nil {
		r.onTake()
	}
}

var oneSeat = []roster.Seat{{RaftID: 1, Voter: true}}

func newRig(t *testing.T) *rig {
	r := &rig{t: t}
	r.Machine = New(Options{}, 1, &Shared{}, r)
	r.Replace(Found(roster.Outline{Cluster: 7, Index: 1, Term: 1, Rules: 1, Membership: roster.Membership{Seats: oneSeat}}, state.New(), false, 1))
	r.commit(2, state.AppendOpen(nil, 1, 1, 6000, [proto.PasswordSize]byte{}, 0))
	return r
}

func (r *rig) batch(term uint64, h entry.Header, commands []byte) entry.Entry {
	data := append(make([]byte, entry.HeaderSize), commands...)
	h.Put(data)
	return entry.Entry{Index: r.ledger.Index + 1, Term: term, Data: data}
}

func (r *rig) commit(term uint64, commands []byte) {
	if _, err := r.Apply([]entry.Entry{r.batch(term, entry.Header{Rules: 1, TimeMs: 1}, commands)}); err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) alive() bool {
	_, live := r.ledger.State.Session(r.session)
	return live
}

// pass lets the log move once after each of so many gaps, and applies the duties.
func (r *rig) pass(times int, gap time.Duration) {
	for range times {
		for end := r.now + gap; r.now < end; {
			r.now += 20 * time.Millisecond
			if r.now >= end {
				r.commit(2, nil)
			}
			if commands := r.Duties(Lead{Term: 2}, r.now, 1); commands != nil {
				r.commit(2, commands)
			}
		}
	}
}

func TestOnlyTimeInWhichTheLogMovesAgesASession(t *testing.T) {
	const quick = 100 * time.Millisecond
	for _, c := range []struct {
		stalls int
		each   time.Duration
		left   time.Duration
	}{
		{0, 0, 6 * time.Second},
		{2, time.Second, 4 * time.Second},
		{1, time.Minute, 6 * time.Second},
		{freeStalls, 8 * time.Second, 6 * time.Second},
		{freeStalls + 2, 8 * time.Second, 4 * time.Second},
	} {
		r := newRig(t)
		r.pass(1, quick)
		r.pass(c.stalls, c.each)
		r.pass(int(c.left/quick)-1, quick)
		early := !r.alive()
		r.pass(1, quick)
		if early || r.alive() {
			t.Errorf("after %d gaps of %v: expired early %t, late %t", c.stalls, c.each, early, r.alive())
		}
	}
}

// Duties are worked out beside consensus, so a proposal can reach a leader that has since been elected again.
func TestExpiryFromAnEarlierTermIsVoid(t *testing.T) {
	r := newRig(t)
	stale := r.Expire(r.session)
	r.commit(4, stale)
	if !r.alive() {
		t.Fatal("it expired without the full timeout that a new term grants")
	}
	r.commit(4, r.Expire(r.session))
	if r.alive() {
		t.Error("the present term's expiry is void too")
	}
}

func TestBlankServerExpiresNothing(t *testing.T) {
	if commands := New(Options{}, 1, &Shared{}, nil).Expire(1); commands != nil {
		t.Errorf("got %q", commands)
	}
}

func TestEachBatchAppliesOnceAndInOrder(t *testing.T) {
	r, applied := newRig(t), ""
	for _, at := range []entry.Position{{Boot: 1, Seq: 2}, {Boot: 1, Seq: 1}, {Boot: 1, Seq: 1}, {Boot: 1, Seq: 2}, {Boot: 2, Seq: 1}, {Boot: 1, Seq: 3}} {
		r.onTake = func() { applied += fmt.Sprint(at) }
		if _, err := r.Apply([]entry.Entry{r.batch(2, entry.Header{Rules: 1, RaftID: 1, Position: at}, state.AppendKeepAlive(nil, 1, r.session))}); err != nil {
			t.Fatal(err)
		}
	}
	if applied != "{1 1}{1 2}{2 1}" {
		t.Errorf("applied %s", applied)
	}
}

func TestLaterRulesAreRefusedInEveryForm(t *testing.T) {
	step, _ := json.Marshal(roster.Step{Rules: state.Rules + 1, Seats: oneSeat})
	for _, e := range []entry.Entry{newRig(t).batch(2, entry.Header{Rules: state.Rules + 1}, nil), {Index: 3, Term: 2, IsStep: true, Data: step}} {
		if _, err := newRig(t).Apply([]entry.Entry{e}); err == nil || !strings.Contains(err.Error(), "upgrade this server") {
			t.Errorf("step %t: %v", e.IsStep, err)
		}
	}
	r := newRig(t)
	r.ledger.Rules = state.Rules + 1
	var file bytes.Buffer
	if err := r.Freeze()(&file); err != nil {
		t.Fatal(err)
	}
	if _, err := DecodeLedger(&file, 2, 2); err == nil || !strings.Contains(err.Error(), "upgrade this server") {
		t.Errorf("snapshot: %v", err)
	}
}

func TestEntryThatPanicsNamesTheWayBack(t *testing.T) {
	r := newRig(t)
	r.ledger.Streams = nil // Stands for any bug in applying.
	_, err := r.Apply([]entry.Entry{r.batch(2, entry.Header{Rules: 1, RaftID: 1, Position: entry.Position{Boot: 1, Seq: 1}}, nil)})
	if err == nil || !strings.Contains(err.Error(), "warren recover --before 3") {
		t.Fatalf("got %v", err)
	}
	r.shared.View(func(st *state.State) {
		if st == r.ledger.State || r.replaced != 2 {
			t.Error("clients can still read what it left")
		}
	})
}

func TestConsumersPanicIsNotBlamedOnTheEntry(t *testing.T) {
	r := newRig(t)
	r.onTake = func() { panic("the consumer's") }
	defer func() {
		if cause := recover(); cause != "the consumer's" {
			t.Errorf("recovered %v", cause)
		}
	}()
	r.commit(2, state.AppendKeepAlive(nil, 1, r.session))
}

func TestSessionKeepsItsAgeWhenItTakesThePlaceOfAnother(t *testing.T) {
	r := newRig(t)
	first := r.session
	r.pass(30, 100*time.Millisecond)
	r.commit(2, state.AppendOpen(nil, 2, 1, 6000, [proto.PasswordSize]byte{}, 0))
	r.pass(55, 100*time.Millisecond)
	if _, live := r.ledger.State.Session(first); live || !r.alive() {
		t.Fatalf("after 8.5 s and 5.5 s, the first lives: %t, the second: %t", live, r.alive())
	}
	r.pass(10, 100*time.Millisecond)
	if r.alive() {
		t.Error("the second lives after 6.5 s")
	}
}
