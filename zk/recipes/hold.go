package recipes

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"example.com/warren/zk"
)

var (
	// ErrLost means that a hold, or a place in line, is or may be gone.
	ErrLost = errors.New("the hold may be lost")
	// ErrBusy means that [Lock.TryAcquire] would have had to wait.
	ErrBusy = errors.New("the lock is taken")

	errDeleted      = fmt.Errorf("%w: its node was deleted", ErrLost)
	errDisconnected = fmt.Errorf("%w: the connection broke", ErrLost)
)

// Hold is a lock, a permit, a leadership or a membership. It lasts until
// [Hold.Release] or the end of the session.
type Hold struct {
	ticket       *ticket
	disconnected <-chan struct{} // Of the connection on which it was granted.
	ctx          context.Context
	end          context.CancelCauseFunc
	guarding     sync.Once
	finishing    atomic.Bool // The holder is deleting the node, so that is no loss.
}

func newHold(ctx context.Context, t *ticket, disconnected <-chan struct{}) *Hold {
	h := &Hold{ticket: t, disconnected: disconnected}
	h.ctx, h.end = context.WithCancelCause(context.WithoutCancel(ctx))
	return h
}

// grant turns a ticket into a Hold once look is done, or else discards it. The
// last look must show that the node exists, and is repeated unless one connection
// lasted throughout it.
func grant(ctx context.Context, t *ticket, look func(*zk.Watcher) (bool, error)) (*Hold, error) {
	var disconnected <-chan struct{}
	err := t.dir.await(ctx, func(w *zk.Watcher) (done bool, err error) {
		if disconnected, err = t.dir.connected(ctx); err != nil {
			return false, err
		}
		if done, err = look(w); done && closed(disconnected) {
			return false, errAgain
		}
		return done, err
	})
	if err != nil {
		t.discard()
		return nil, err
	}
	return newHold(ctx, t, disconnected), nil
}

// confirm is grant for a ticket that has nobody to wait for.
func confirm(ctx context.Context, t *ticket) (*Hold, error) {
	return grant(ctx, t, func(*zk.Watcher) (bool, error) {
		stat, err := t.dir.client.Exists(ctx, t.node().path)
		if stat == nil {
			return false, cmp.Or(err, t.dir.failure(errDeleted))
		}
		t.token = stat.Czxid
		return true, nil
	})
}

// Token is the fencing token: the zxid that created the hold's node. An exclusive
// holder's is greater than that of every earlier holder of the path. Send it with
// each write to the guarded resource, and have that refuse any below the greatest it has seen.
func (h *Hold) Token() int64 { return h.ticket.token }

// Context ends when the hold may be lost, with a [context.Cause] that matches
// [ErrLost]: the connection broke, which comes before the session can expire, or
// someone deleted the node. Stop the work and call Release; until then the node
// stays for as long as the session does. Release ends the context too.
//
// It has the values of the context that the hold was acquired with, but not its deadline.
func (h *Hold) Context() context.Context {
	if closed(h.disconnected) {
		h.end(h.ticket.dir.failure(errDisconnected))
	}
	// A holder who never asks costs the server no watch.
	h.guarding.Do(func() { go h.guard() })
	return h.ctx
}

func (h *Hold) guard() {
	node := h.ticket.node()
	var wg sync.WaitGroup
	defer wg.Wait()
	wg.Go(func() {
		err := node.await(h.ctx, func(w *zk.Watcher) (bool, error) {
			_, err := node.client.Get(h.ctx, node.path, w)
			return false, err
		})
		if !errors.Is(err, zk.ErrNoNode) {
			h.end(fmt.Errorf("%w: %w", ErrLost, err))
		} else if !h.finishing.Load() {
			h.end(h.ticket.dir.failure(errDeleted))
		}
	})
	select {
	case <-h.disconnected:
		h.end(h.ticket.dir.failure(errDisconnected))
	case <-h.ctx.Done():
	}
}

// Release gives the hold up and waits until its node is gone. The context bounds
// only the wait: the removal goes on regardless. A second call is harmless.
func (h *Hold) Release(ctx context.Context) error {
	h.end(nil)
	return h.ticket.surrender(ctx)
}

// finish runs last, which deletes the node, and then releases the hold. The
// hold's context lasts until then, as it may be the one that last uses.
func (h *Hold) finish(last func() error) error {
	h.finishing.Store(true)
	err := last()
	h.end(nil)
	h.ticket.discard()
	return err
}
