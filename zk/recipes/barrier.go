package recipes

import (
	"context"
	"errors"

	"example.com/warren/zk"
)

// Barrier holds callers back for as long as its node exists. It outlives sessions.
type Barrier struct{ node place }

// NewBarrier returns the barrier at path.
func NewBarrier(client *zk.Client, path string, options ...Option) *Barrier {
	return &Barrier{newPlace(client, path, options)}
}

// Set puts the barrier in place, unless it is there.
func (b *Barrier) Set(ctx context.Context) error {
	return b.node.retry(ctx, func() error { return b.node.ensure(ctx) })
}

// Remove lets every waiter through. It is harmless if the barrier is not set.
func (b *Barrier) Remove(ctx context.Context) error {
	return b.untilGone(ctx, func() error {
		err := b.node.client.Delete(ctx, b.node.path, zk.AnyVersion)
		if err == nil || errors.Is(err, zk.ErrNoNode) {
			return errAgain
		}
		return err
	})
}

// Wait returns once the barrier is not set, even if it has since been set again.
func (b *Barrier) Wait(ctx context.Context) error {
	return b.untilGone(ctx, func() error { return nil })
}

// untilGone calls step, and waits for a change, while the node is the one that it first found.
func (b *Barrier) untilGone(ctx context.Context, step func() error) error {
	var created int64
	return b.node.await(ctx, func(w *zk.Watcher) (bool, error) {
		if err := b.node.client.Sync(ctx, b.node.path); err != nil {
			return false, err
		}
		node, err := b.node.watch(ctx, w)
		if errors.Is(err, errAgain) || err == nil && created != 0 && created != node.Stat.Czxid {
			return true, nil
		} else if err != nil {
			return false, err
		}
		created = node.Stat.Czxid
		return false, step()
	})
}
