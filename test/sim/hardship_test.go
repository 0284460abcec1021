package sim

import (
	"crypto/rand"
	"strconv"
	"testing"
	"time"

	"example.com/warren/internal/node"
	"example.com/warren/internal/proto"
	"example.com/warren/test/wire"
)

// pace sends a write every so often, without waiting, and notes the longest wait and the bytes acknowledged.
type pace struct {
	longest time.Duration
	lastAt  time.Duration // when the last that was answered was sent
	bytes   int
}

func (s scene) keepWriting(c *client, size int, every time.Duration) *pace {
	p, path := &pace{}, "/"+c.name
	s.do(c, wire.Create(path, nil, proto.ModePersistent))
	var write func()
	write = func() {
		if sentAt := s.now; len(c.pending) < 40 {
			c.call(wire.SetData(path, append(c.data(), make([]byte, size)...)), func(reply) {
				p.longest, p.lastAt, p.bytes = max(p.longest, s.now-sentAt), sentAt, p.bytes+size
			})
		}
		s.after(s.upTo(2*every), write)
	}
	write()
	return p
}

func (s scene) fill(c *client, name string, nodes, size int) {
	for i := range nodes {
		data := make([]byte, size)
		rand.Read(data) // Incompressible.
		s.do(c, wire.Create("/"+name+strconv.Itoa(i), data, proto.ModePersistent))
	}
}

func TestEquallySlowDisksCauseNoElection(t *testing.T) {
	stage(t, 8, calm(3, 0), func(s scene) {
		var paces []*pace
		for _, m := range s.machines[:1+s.rng.IntN(3)] {
			paces = append(paces, s.keepWriting(s.connect(30*time.Second, m), 0, 300*ms))
		}
		term := s.lastTerm
		s.slowAllDisks(1500*ms, 30*time.Second)
		for _, p := range paces {
			if p.longest > 4500*ms || s.lastTerm != term {
				s.t.Errorf("a write waited %v, and the term rose by %d", p.longest, s.lastTerm-term)
			}
		}
	})
}

func TestSlowFollowersElectALeader(t *testing.T) {
	stage(t, 16, calm(3, 0), func(s scene) {
		old, term := s.leader(), s.lastTerm
		s.keepWriting(s.connect(30*time.Second, pick(s.rng, s.machines...)), 0, pick(s.rng, 100*ms, time.Minute))
		s.run(500 * ms)
		for _, m := range s.followers() {
			m.slowSync, m.slowUntil = 1500*ms, s.now+15*time.Second
		}
		s.run(s.upTo(5 * time.Second))
		old.kill()
		s.expect(4700*ms, "there is a leader, after three syncs at most", func() bool { return s.lastTerm > term })
		old.start()
	})
}

func TestLeaderIsReplacedInFiveRoundTripsOnALongLink(t *testing.T) {
	for _, trip := range []time.Duration{100 * ms, 600 * ms, 1500 * ms} {
		t.Run(trip.String(), func(t *testing.T) {
			stage(t, 4, calm(3, 0), func(s scene) {
				p := s.keepWriting(s.connect(time.Minute, s.followers()[0]), 0, 100*ms)
				for step := range time.Duration(5) { // A link that grows long at once looks like a broken one.
					s.stretch(trip/10*(step+1), 0, time.Minute)
					s.run(3 * time.Second)
				}
				old, term, killedAt := s.leader(), s.lastTerm, s.now
				if old == nil || old.info().Elections > 0 {
					s.t.Fatalf("the long link alone cost a leader: %s", s.describe())
				}
				old.kill()
				s.expect(11*trip/2+300*ms, "writes go on", func() bool { return p.lastAt > killedAt })
				if s.lastTerm != term+1 {
					s.t.Errorf("it took %d terms", s.lastTerm-term)
				}
				s.stretch(0, 0, 0)
				old.start()
			})
		})
	}
}

func shortMemory() settings {
	chosen := calm(3, 0)
	chosen.memoryLogBytes, chosen.segmentSize = 64<<10, 1<<20
	return chosen
}

func TestSnapshotFillsTheLinkAndResumes(t *testing.T) {
	const size, bandwidth = 10 * 500 << 10, 1250 << 10
	stage(t, 4, shortMemory(), func(s scene) {
		behind, c := s.followers()[0], s.connect(time.Minute, s.leader())
		behind.kill()
		if s.chance(0.5) {
			behind.disk.Wipe()
		}
		s.fill(c, "n", 10, size/10)
		s.stretch(100*ms, bandwidth, time.Minute)
		behind.start()
		before, limit, resent := s.network.carried, size*time.Second/bandwidth+2500*ms, size/10
		if s.chance(0.5) {
			s.run(4 * time.Second)
			s.isolate(behind, 5*time.Second)
			s.run(5 * time.Second)
			limit, resent = limit-2500*ms, size*3/4
		}
		s.expect(limit, "it has caught up", s.whole)
		if carried := s.network.carried - before; carried > size+resent {
			s.t.Errorf("%d bytes were sent for a snapshot of %d", carried, size)
		}
	})
}

func TestPeerALittleBehindIsServedFromTheLogOnDisk(t *testing.T) {
	stage(t, 2, shortMemory(), func(s scene) {
		leader, behind, c := s.leader(), s.followers()[0], s.connect(time.Minute, s.leader())
		s.fill(c, "big", 4, 500<<10)
		leader.process.driver.Post((*node.Core).Snapshot)
		s.run(time.Second)
		behind.kill()
		s.run(11 * time.Second) // Until nothing is pinned.
		s.fill(c, "small", 30, 10<<10)
		s.run(6 * time.Second)
		behind.start()
		s.expect(time.Second, "it has caught up", s.whole)
		if behind.installs > 0 {
			s.t.Error("it got a snapshot")
		}
	})
}

func TestSaturatedLinkCarriesNothingTwice(t *testing.T) {
	const bandwidth, length = 500 << 10, 15 * time.Second
	stage(t, 2, calm(3, 0), func(s scene) {
		p, term := s.keepWriting(s.connect(time.Minute, s.followers()[0]), 30<<10, 10*ms), s.lastTerm
		s.stretch(25*ms, bandwidth, length)
		s.run(length / 3)
		before := p.bytes
		s.run(2 * length / 3)
		if rate := (p.bytes - before) / int(2*length/3/time.Second); rate < bandwidth*85/100 || s.lastTerm != term {
			s.t.Errorf("%d of %d bytes a second were of use, and the term rose by %d", rate, bandwidth, s.lastTerm-term)
		}
	})
}

func TestAReaderSyncsALoneWriteOnlyOnAQuickDisk(t *testing.T) {
	for _, voters := range []int{1, 3} {
		quick := calm(voters, 0)
		quick.diskTime = 200 * us
		stage(t, 4, quick, func(s scene) {
			leader := s.leader()
			c := s.connect(30*time.Second, leader)
			s.do(c, wire.Create("/lone", nil, proto.ModePersistent))
			syncedByReader := func() int {
				before := s.struck[syncedByItsReader]
				for range 20 {
					s.do(c, wire.SetData("/lone", c.data()))
				}
				return s.struck[syncedByItsReader] - before
			}
			if count := syncedByReader(); count < 10 {
				s.t.Errorf("%d of 20 on a quick disk", count)
			}
			leader.slowSync, leader.slowUntil = 5*ms, s.now+time.Second
			if count := syncedByReader(); count > 1 {
				s.t.Errorf("%d of 20 on a slow disk", count)
			}
		})
	}
}
