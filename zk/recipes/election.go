package recipes

import (
	"context"
	"errors"
	"iter"

	"example.com/warren/zk"
)

// ErrNoLeader means that an election has no candidate.
var ErrNoLeader = errors.New("the election has no leader")

// Election picks one leader: the candidate that has stood the longest.
type Election struct{ line Lock }

// NewElection returns the election at path.
func NewElection(client *zk.Client, path string, options ...Option) *Election {
	return &Election{Lock{newPlace(client, path, options), "latch-"}}
}

// Campaign stands for election with data, such as an address, and waits to win.
// Lead until [Hold.Context] ends, and resign with [Hold.Release]. The context bounds only the wait.
func (e *Election) Campaign(ctx context.Context, data []byte) (*Hold, error) {
	return e.line.acquire(ctx, data, true)
}

// Leader returns the current leader, or [ErrNoLeader].
func (e *Election) Leader(ctx context.Context) (Member, error) {
	dir := e.line.dir
	if err := dir.sync(ctx); err != nil {
		return Member{}, err
	}
	var leader Member
	err := dir.await(ctx, func(*zk.Watcher) (_ bool, err error) {
		leader, err = e.look(ctx, nil)
		return true, err
	})
	if err == nil && leader.Token == 0 {
		err = dir.failure(ErrNoLeader)
	}
	return leader, err
}

// Watch yields the leader, at once and after each change; the zero Member means
// none. A slow reader skips to the latest. The sequence ends only with an error.
func (e *Election) Watch(ctx context.Context) iter.Seq2[Member, error] {
	return updates(ctx, e.line.dir, func(w *zk.Watcher) (Member, error) { return e.look(ctx, w) }, sameMember)
}

// look watches the leader's node alone, so that candidates come and go unheard.
func (e *Election) look(ctx context.Context, w *zk.Watcher) (Member, error) {
	dir := e.line.dir
	names, err := dir.names(ctx, nil)
	if names = inOrder(names); err == nil && len(names) == 0 && w != nil {
		names, err = dir.names(ctx, w)
		names = inOrder(names)
	}
	if err != nil || len(names) == 0 {
		return Member{}, err
	}
	node, err := dir.child(names[0]).watch(ctx, w)
	return memberOf(node), err
}
