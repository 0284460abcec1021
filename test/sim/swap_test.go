package sim

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"example.com/warren/internal/roster"
	"example.com/warren/internal/state"
	"example.com/warren/test/history"
)

type plantedBug string

const (
	acknowledgesAfterStop plantedBug = "a stand-in offers its files and goes on acknowledging"
	votesForAnyone        plantedBug = "a stand-in votes for a server that is behind it"
	votesWithoutFiles     plantedBug = "a stand-in votes after losing its disk"
)

// swapStory replaces the servers of a busy Apache ensemble one at a time, in any order, under kills, power cuts, pauses,
// cut links and one lost disk. Every Warren server that serves must have every write that Apache acknowledges, then or later.
type swapStory struct {
	*world
	bug     plantedBug
	servers []*zabServer
	// written counts Apache's proposals.
	written      int
	acknowledged []int
	// inherited has the writes with which Warren began to serve.
	inherited map[int]bool

	anyStopped, wiped, calm bool
	// needsOperator is set if a disk was lost while Warren had no server to spare.
	needsOperator bool
}

func playSwap(t *testing.T, seed uint64) (*world, []history.Violation) {
	return playSwapWith(t, seed, "")
}

func playSwapWith(t *testing.T, seed uint64, bug plantedBug) (*world, []history.Violation) {
	s := &swapStory{bug: bug, world: newWorld(t, seed, func(rng *rand.Rand) settings { return calm(pick(rng, 3, 3, 3, 5), pick(rng, 0, 0, 1)) })}
	for _, m := range s.machines {
		m.zab = &zabServer{swapStory: s, m: m, zabFiles: zabFiles{accepted: 1, current: 1}, apacheRuns: true, pace: pick(s.rng, 10*ms, 40*ms, 200*ms)}
		s.servers = append(s.servers, m.zab)
		m.zab.stepLater()
	}
	if !s.await(5*time.Second, func() bool { return len(s.acknowledged) > 0 }) {
		s.fail("progress", "the model of Apache commits nothing")
	}
	if s.chance(0.15) {
		s.silenceFounder()
	}
	if s.chance(0.85) {
		s.strikeLater()
	}
	for _, i := range s.rng.Perm(len(s.servers)) {
		s.replace(s.servers[i])
	}
	s.calm = true
	takesOver := func() bool { return s.holdsWrites() && s.whole() }
	serves := s.await(20*time.Second, takesOver)
	if !serves && s.foundedTwiceWithNoMajority() {
		s.keepOneFounding()
		serves = s.await(20*time.Second, takesOver)
	}
	if !serves && !s.needsOperator && len(s.broken) == 0 {
		s.fail("progress", "Warren does not take over: %s", s.describe())
	}
	return s.world, s.broken
}

// foundedTwiceWithNoMajority is the outcome that docs/storage.md leaves to an operator.
func (s *swapStory) foundedTwiceWithNoMajority() bool {
	voters := map[uint64]int{}
	for _, m := range s.machines[:s.voters] {
		if id := m.info().Cluster; id != 0 {
			voters[id]++
		}
	}
	return len(voters) > 1 && 2*slices.Max(slices.Collect(maps.Values(voters))) <= s.voters
}

// keepOneFounding does as the servers advise: it founds anew from the one with the highest zxid, and empties the rest.
func (s *swapStory) keepOneFounding() {
	s.strike("swap: an operator keeps one of two foundings", "")
	operator := &disaster{world: s.world}
	members := slices.DeleteFunc(slices.Clone(s.machines), func(m *machine) bool { return m.info().Cluster == 0 })
	survivor := slices.MaxFunc(members, func(a, b *machine) int { return cmp.Compare(a.process.zxid(), b.process.zxid()) })
	if advice := survivor.info().Waiting; !strings.Contains(advice, "warren found") {
		s.fail("progress", "%v does not say what to do: %q", survivor, advice)
	}
	for _, m := range members {
		if m.kill(); m != survivor {
			_, err := m.site().SetAside(m.site().StoreDirs()...)
			operator.check(err)
		}
	}
	operator.reseed(survivor)
	s.startAll(ms)
}

// replace waits for the server to be ready, but like an impatient operator not for ever.
func (s *swapStory) replace(z *zabServer) {
	s.say("%v is replaced", z.m)
	z.apacheRuns, z.wants, z.reign = false, nil, nil
	s.pass(s.upTo(time.Second))
	z.m.start()
	s.await(4*time.Second, func() bool { return s.holdsWrites() && (z.reign != nil || z.m.info().Role != roster.NoRole) })
	s.pass(s.upTo(pick(s.rng, 100*ms, time.Second)))
	if s.inherited != nil && !s.wiped && s.chance(0.2) {
		s.tempt(z)
	}
}

// tempt leaves a server that has forgotten the handover alone with what remains of Apache.
func (s *swapStory) tempt(z *zabServer) {
	s.wipe(z)
	for _, other := range s.machines {
		if other != z.m && other.process != nil {
			other.kill()
			s.after(5*time.Second, other.start)
		}
	}
	s.pass(5 * time.Second)
}

// silenceFounder strikes the first server to have data, before a peer can copy it and for long enough to be outrun.
func (s *swapStory) silenceFounder() {
	s.gotData = func(m *machine) {
		s.gotData = nil
		s.strike("swap: founder silenced", m)
		d := 3*time.Second + s.upTo(5*time.Second)
		if s.chance(0.5) {
			s.isolate(m, d)
			s.network.cutUntil[[2]int{m.id, m.id}] = 0
			return
		}
		s.after(0, m.kill)
		s.after(d, m.start)
	}
}

func (s *swapStory) pass(d time.Duration) { s.await(d, func() bool { return !s.holdsWrites() }) }

func (s *swapStory) strikeLater() {
	s.after(s.upTo(pick(s.rng, 100*ms, 1500*ms)), func() {
		if s.calm {
			return
		}
		z, other, d := pick(s.rng, s.servers...), pick(s.rng, s.servers...), s.upTo(time.Second)
		switch kind := s.rng.IntN(8); {
		case kind == 0 && z != other:
			s.strike("swap: link cut", fmt.Sprint(z.m, " to ", other.m))
			s.cut(z.m, other.m, 2*d)
		case kind == 1:
			s.strike("swap: isolation", z.m)
			s.isolate(z.m, d)
			s.network.cutUntil[[2]int{z.m.id, z.m.id}] = 0
		case kind == 2 && !s.wiped && s.chance(0.5):
			s.wipe(z)
		case z.apacheRuns:
			s.strike("swap: Apache restarts", z.m)
			z.wants, z.reign = nil, nil
		case z.m.process == nil:
		case kind == 3:
			z.m.pause(d)
		case kind == 4:
			z.m.doomedIn = 1 + s.rng.IntN(20)
		case kind == 5:
			s.strike("swap: power cut", z.m)
			z.m.cutPower()
			s.after(d, z.m.start)
		default:
			s.strike("swap: kill", z.m)
			z.m.kill()
			s.after(d, z.m.start)
		}
		s.strikeLater()
	})
}

func (s *swapStory) wipe(z *zabServer) {
	s.strike("swap: disk lost", z.m)
	s.wiped, s.needsOperator = true, s.anyStopped
	z.zabFiles, z.wants, z.reign = zabFiles{}, nil, nil
	ran := z.m.process != nil
	z.m.kill()
	z.m.disk.Wipe()
	if ran {
		z.m.start()
	}
}

func (s *swapStory) acknowledge(number int) {
	if !slices.Contains(s.acknowledged, number) {
		s.acknowledged = append(s.acknowledged, number)
	}
	if s.inherited != nil && !s.inherited[number] {
		s.fail("swap-keeps-writes", "Apache acknowledges /w%d after Warren has begun to serve without it", number)
	}
}

func (s *swapStory) holdsWrites() bool {
	i := slices.IndexFunc(s.machines, func(m *machine) bool { return m.info().Role != roster.NoRole })
	if i < 0 {
		return true
	}
	s.machines[i].process.server.View(func(st *state.State) {
		has := func(number int) bool {
			_, _, exists := st.Lookup(fmt.Sprint("/w", number))
			return exists
		}
		if s.inherited == nil {
			s.inherited = map[int]bool{}
			for number := range s.written {
				s.inherited[number+1] = has(number + 1)
			}
		}
		if lost := slices.IndexFunc(s.acknowledged, func(number int) bool { return !has(number) }); lost >= 0 {
			s.fail("swap-keeps-writes", "%v serves without /w%d, which Apache has acknowledged", s.machines[i], s.acknowledged[lost])
		}
	})
	return len(s.broken) == 0
}

func TestTheSwapStoryCatchesPlantedBugs(t *testing.T) {
	for _, bug := range []plantedBug{acknowledgesAfterStop, votesForAnyone, votesWithoutFiles} {
		t.Run(string(bug), func(t *testing.T) {
			for seed := range uint64(300) {
				_, found := playSwapWith(t, seed, bug)
				if len(found) > 0 && found[0].Check == "swap-keeps-writes" {
					t.Logf("seed %d: %v", seed, found[0])
					return
				}
			}
			t.Error("no seed loses a write")
		})
	}
}

func TestAFounderThatIsOutrunJoinsTheOthers(t *testing.T) {
	for seed, outrun := uint64(0), 0; outrun < 3; seed++ {
		w, found := playSwap(t, seed)
		if len(found) > 0 || seed == 300 {
			t.Fatalf("seed %d, after %d such founders: %v", seed, outrun, found)
		}
		if w.struck["founder outrun"] > 0 && w.whole() {
			outrun++
		}
	}
}
