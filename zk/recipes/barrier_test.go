package recipes_test

import (
	"context"
	"testing"

	"example.com/warren/zk"
	"example.com/warren/zk/recipes"
)

func TestAWaiterPassesABarrierThatWasBrieflyRemoved(t *testing.T) {
	onEach(t, func(s *site) {
		barrier, p := recipes.NewBarrier(s.direct, "/b"), s.peer()
		check(barrier.Wait(s.ctx))
		check(barrier.Remove(s.ctx))
		check(barrier.Set(s.ctx))
		waiter := beginErr(s.ctx, recipes.NewBarrier(p.Client, "/b").Wait)
		s.awaitWatch(p, 1)
		must(s.direct.Set(s.ctx, "/b", []byte("a note"), zk.AnyVersion))
		s.awaitWatch(p, 2)
		waiter.wantWaiting(s)

		p.proxy.Refuse()
		check(barrier.Remove(s.ctx))
		check(barrier.Set(s.ctx))
		p.proxy.Heal()
		must(waiter.wait())
	})
}

func enter(c *zk.Client) func(context.Context) (*recipes.Round, error) {
	return recipes.NewDoubleBarrier(c, "/d", 3).Enter
}

func TestRoundsStartAndEndTogether(t *testing.T) {
	onEach(t, func(s *site) {
		var l line[*recipes.Round]
		for range 2 {
			l.join(s, enter)
			s.eventually("a look", func() bool { return l.peers[len(l.peers)-1].listings() == 1 })
			l.wantAsleep(s, 0)
		}
		last := must(enter(s.direct)(s.ctx))
		oldest, middle := must(l.calls[0].wait()), must(l.calls[1].wait())

		// A fourth belongs to the next round, and does not hold up this one.
		late := begin(s.ctx, enter(s.direct))
		s.awaitChildren("/d", 4)
		leavers := []*pending[bool]{beginErr(oldest.Context(), oldest.Leave), beginErr(last.Context(), last.Leave)}
		s.awaitChildren("/d", 3)
		s.settle(l.peers[0])
		for _, leaver := range leavers {
			leaver.wantWaiting(s)
		}
		check(middle.Leave(s.ctx))
		for _, leaver := range leavers {
			must(leaver.wait())
		}
		wantEqual(s, len(s.children("/d")), 1)
		late.wantWaiting(s)

		second := begin(s.ctx, enter(s.direct))
		must(enter(s.direct)(s.ctx))
		must(second.wait())
		must(late.wait())
	})
}

func TestTheDeadNeitherCountNorHoldUpARound(t *testing.T) {
	onEach(t, func(s *site) {
		var l line[*recipes.Round]
		l.join(s, enter)
		s.expire(l.peers[0])
		l.join(s, enter)
		l.join(s, enter)
		l.calls[2].wantWaiting(s)
		last := must(enter(s.direct)(s.ctx))
		must(l.calls[1].wait())
		leavers := []*pending[bool]{beginErr(s.ctx, last.Leave), beginErr(s.ctx, must(l.calls[2].wait()).Leave)}
		s.awaitChildren("/d", 1)
		leavers[0].wantWaiting(s)
		s.expire(l.peers[1])
		for _, leaver := range leavers {
			must(leaver.wait())
		}
	})
}
