package recipes

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"example.com/warren/internal/proto"
	"example.com/warren/zk"
)

// maxRoundSize keeps the transaction that starts a round within a request.
const maxRoundSize = 4096

// DoubleBarrier makes a set number of callers start together and finish together.
// It can be used again: further callers form further rounds.
//
// Invariant: a caller's node is at version 0 while it waits. One transaction
// starts a round, by writing the round's name in the nodes of all its members.
type DoubleBarrier struct {
	dir  place
	size int
}

// NewDoubleBarrier returns the double barrier at path. All its users must give the same size, from 1 to 4,096.
func NewDoubleBarrier(client *zk.Client, path string, size int, options ...Option) *DoubleBarrier {
	return &DoubleBarrier{newPlace(client, path, options), size}
}

// Round is a caller's part in one round of a [DoubleBarrier]. [Hold.Release] leaves
// without waiting, as does the end of the session.
type Round struct {
	*Hold
	name string
}

// Enter waits until enough callers are waiting to start a round. The context bounds only the wait.
func (b *DoubleBarrier) Enter(ctx context.Context) (*Round, error) {
	if b.size < 1 || b.size > maxRoundSize {
		return nil, b.dir.failure(fmt.Errorf("%w: a double barrier's size is from 1 to %d, not %d", zk.ErrBadArguments, maxRoundSize, b.size))
	}
	t, err := draw(ctx, b.dir, "member-", nil)
	if err != nil {
		return nil, err
	}
	round := &Round{}
	round.Hold, err = grant(ctx, t, func(w *zk.Watcher) (bool, error) {
		own, err := b.dir.client.Get(ctx, t.node().path, w)
		if errors.Is(err, zk.ErrNoNode) {
			return false, b.dir.failure(errDeleted)
		} else if round.name = string(own.Data); err != nil || round.name != "" {
			return err == nil, err
		}
		return false, b.startRound(ctx)
	})
	if err != nil {
		return nil, err
	}
	return round, nil
}

// startRound admits the oldest waiters, if there are enough. Of any such set, the last to come sees them all.
func (b *DoubleBarrier) startRound(ctx context.Context) error {
	waiting, err := inRound(ctx, b.dir, "", b.size)
	if err != nil || len(waiting) < b.size {
		return err
	}
	ops := make([]zk.Op, b.size)
	for i := range ops {
		ops[i] = zk.SetOp(b.dir.child(waiting[i]).path, []byte(sequence(waiting[0])), 0)
	}
	_, err = b.dir.client.Multi(ctx, ops...)
	if err == nil || errors.Is(err, zk.ErrNoNode) || errors.Is(err, zk.ErrBadVersion) {
		return errAgain
	}
	return err
}

// inRound names a round's members, oldest first. It spares the reads if there cannot be atLeast.
func inRound(ctx context.Context, dir place, round string, atLeast int) ([]string, error) {
	names, err := dir.names(ctx, nil)
	if err != nil || len(names) < atLeast {
		return nil, err
	}
	nodes, err := dir.read(ctx, dir.paths(inOrder(names)))
	var members []string
	for _, node := range nodes {
		if string(node.Data) == round {
			_, name := proto.SplitPath(node.Path)
			members = append(members, name)
		}
	}
	return members, err
}

// Leave waits until every member of the round has left. The caller has left even if it fails.
func (r *Round) Leave(ctx context.Context) error {
	return r.finish(func() error { return r.leave(ctx) })
}

func (r *Round) leave(ctx context.Context) error {
	t, dir := r.ticket, r.ticket.dir
	var members []string
	err := dir.retry(ctx, func() (err error) {
		members, err = inRound(ctx, dir, r.name, 0)
		return err
	})
	if err != nil {
		return err
	}
	// The oldest member goes last and the rest watch only it, so a departure wakes at most that one.
	return dir.await(ctx, func(w *zk.Watcher) (bool, error) {
		names, err := dir.names(ctx, nil)
		if err != nil {
			return false, err
		}
		slices.Sort(names)
		members = slices.DeleteFunc(members, func(name string) bool {
			_, present := slices.BinarySearch(names, name)
			return !present
		})
		if len(members) == 0 {
			return true, nil
		}
		awaited := members[0]
		if awaited == t.name && len(members) > 1 {
			awaited = members[len(members)-1]
		} else if slices.Contains(members, t.name) {
			if err := t.remove(ctx); err != nil && !errors.Is(err, zk.ErrNoNode) {
				return false, err
			}
			t.spent()
		}
		_, err = dir.child(awaited).watch(ctx, w)
		return false, err
	})
}
