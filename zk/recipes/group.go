package recipes

import (
	"bytes"
	"cmp"
	"context"
	"iter"
	"maps"
	"slices"

	"example.com/warren/zk"
)

// Member is a member of a [Group] or the leader of an [Election].
type Member struct {
	// Token is that of the member's [Hold], and tells it from every other.
	Token int64
	Data  []byte
}

func memberOf(node zk.Node) Member { return Member{Token: node.Stat.Czxid, Data: node.Data} }

func sameMember(a, b Member) bool { return a.Token == b.Token }

// Group is a set of live processes.
type Group struct{ dir place }

// NewGroup returns the group at path.
func NewGroup(client *zk.Client, path string, options ...Option) *Group {
	return &Group{newPlace(client, path, options)}
}

// Join adds a member with data, such as an address, until [Hold.Release] or the
// end of the session. A broken connection ends [Hold.Context] but not the membership.
func (g *Group) Join(ctx context.Context, data []byte) (*Hold, error) {
	t, err := draw(ctx, g.dir, "member-", data)
	if err != nil {
		return nil, err
	}
	return confirm(ctx, t)
}

// Members returns the current members, oldest first.
func (g *Group) Members(ctx context.Context) (members []Member, err error) {
	if err := g.dir.sync(ctx); err != nil {
		return nil, err
	}
	err = g.dir.retry(ctx, func() (err error) {
		members, err = g.look(ctx, nil, map[string]Member{})
		return err
	})
	return members, err
}

// Watch yields the members, oldest first, at once and after each change. A slow
// reader skips to the latest. The sequence ends only with an error.
func (g *Group) Watch(ctx context.Context) iter.Seq2[[]Member, error] {
	return func(yield func([]Member, error) bool) {
		known := map[string]Member{}
		look := func(w *zk.Watcher) ([]Member, error) { return g.look(ctx, w, known) }
		same := func(a, b []Member) bool { return slices.EqualFunc(a, b, sameMember) }
		for members, err := range updates(ctx, g.dir, look, same) {
			// The caller may change what it gets.
			members = slices.Clone(members)
			for i := range members {
				members[i].Data = bytes.Clone(members[i].Data)
			}
			if !yield(members, err) {
				return
			}
		}
	}
}

// look brings known, the members by path, up to date. It reads only the new ones.
func (g *Group) look(ctx context.Context, w *zk.Watcher, known map[string]Member) ([]Member, error) {
	names, err := g.dir.names(ctx, w)
	if err != nil {
		return nil, err
	}
	present := map[string]bool{}
	var joined []string
	for _, path := range g.dir.paths(names) {
		if present[path] = true; known[path].Token == 0 {
			joined = append(joined, path)
		}
	}
	nodes, err := g.dir.read(ctx, joined)
	if err != nil {
		return nil, err
	}
	for _, node := range nodes {
		known[node.Path] = memberOf(node)
	}
	maps.DeleteFunc(known, func(path string, _ Member) bool { return !present[path] })
	return slices.SortedFunc(maps.Values(known), func(a, b Member) int { return cmp.Compare(a.Token, b.Token) }), nil
}

// updates yields what look finds, at once and then whenever that differs from the last.
func updates[T any](ctx context.Context, p place, look func(*zk.Watcher) (T, error), same func(a, b T) bool) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		var last, zero T
		begun := false
		err := p.await(ctx, func(w *zk.Watcher) (bool, error) {
			next, err := look(w)
			if err != nil || begun && same(last, next) {
				return false, err
			}
			last, begun = next, true
			return !yield(next, nil), nil
		})
		if err != nil {
			yield(zero, err)
		}
	}
}
