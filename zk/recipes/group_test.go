package recipes_test

import (
	"iter"
	"testing"

	"example.com/warren/zk"
	"example.com/warren/zk/recipes"
)

// pull returns a function that gives the sequence's next value and error.
func pull[T any](s *site, sequence iter.Seq2[T, error]) func() (T, error) {
	next, stop := iter.Pull2(sequence)
	s.Cleanup(stop)
	return func() (T, error) {
		value, err, _ := next()
		return value, err
	}
}

func TestWatchingAGroup(t *testing.T) {
	onEach(t, func(s *site) {
		watcher, member := s.peer(), s.peer()
		next := pull(s, recipes.NewGroup(watcher.Client, "/g").Watch(s.ctx))
		want := func(want ...string) {
			s.Helper()
			var names []string
			for _, m := range must(next()) {
				names = append(names, string(m.Data))
				clear(m.Data)
			}
			wantSlice(s, names, want...)
		}
		want()
		first := must(recipes.NewGroup(s.direct, "/g").Join(s.ctx, []byte("z")))
		want("z")
		watcher.proxy.Cut()
		must(recipes.NewGroup(member.Client, "/g").Join(s.ctx, []byte("a")))
		want("z", "a")
		s.expire(member)
		want("z")
		check(first.Release(s.ctx))
		want()
		s.expire(watcher)
		s.wantErr(errOf(next()), zk.ErrSessionExpired)
	})
}

func TestWatchingAnElection(t *testing.T) {
	onEach(t, func(s *site) {
		watcher, first := s.peer(), s.peer()
		election := recipes.NewElection(watcher.Client, "/e")
		s.wantErr(errOf(election.Leader(s.ctx)), recipes.ErrNoLeader)
		next := pull(s, election.Watch(s.ctx))
		wantEqual(s, must(next()).Token, 0)
		term := must(campaign(first.Client, "a")(s.ctx))
		wantEqual(s, must(next()).Token, term.Token())

		var l line[*recipes.Hold]
		for _, name := range []string{"b", "c"} {
			l.join(s, func(c *zk.Client) acquirer { return campaign(c, name) })
		}
		watcher.proxy.Cut()
		s.expire(first)
		wantEqual(s, string(must(next()).Data), "b")
		l.wantAsleep(s, 1)
		check(must(l.calls[0].wait()).Release(s.ctx))
		wantEqual(s, string(must(next()).Data), "c")
		check(must(l.calls[1].wait()).Release(s.ctx))
		wantEqual(s, must(next()).Token, 0)
	})
}
