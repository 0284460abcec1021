package recipes

import (
	"context"
	"errors"
	"slices"
	"strings"

	"example.com/warren/zk"
)

const (
	itemPrefix = "item-"
	itemsName  = "items"
	claimsName = "claims"
)

// Queue is a first-in, first-out queue of work. An item stays in it until its
// taker says that it is done, so a taker that dies loses nothing.
//
// Invariant: an item has at most one claim, because a claim is made only by the
// transaction that deletes the node of the head of the takers' line.
type Queue struct{ dir place }

// NewQueue returns the queue at path.
func NewQueue(client *zk.Client, path string, options ...Option) *Queue {
	return &Queue{newPlace(client, path, options)}
}

// Put adds an item exactly once. If the context or the session ends first, it
// may or may not have been added.
func (q *Queue) Put(ctx context.Context, data []byte) error {
	if err := q.dir.check(); err != nil {
		return err
	}
	items := q.dir.child(itemsName)
	add := zk.CreateOp(items.child(itemPrefix).path, data, items.kind(zk.Sequential)...)
	for {
		if err := q.dir.commit(ctx, add); !errors.Is(err, zk.ErrNoNode) {
			return err
		}
		if err := items.retry(ctx, func() error { return items.ensure(ctx, zk.Container) }); err != nil {
			return err
		}
	}
}

// Item is an item that no other taker can have until it is released.
// [Hold.Release], or the end of the session, puts it back in its old place.
type Item struct {
	*Hold
	Data []byte
	node place
}

// Take waits for the oldest item that nobody has, and claims it. Takers are served
// in the order they asked. The context bounds only the wait.
func (q *Queue) Take(ctx context.Context) (*Item, error) {
	head, err := q.dir.headOfLine(ctx, "takers")
	if err != nil {
		return nil, err
	}
	defer head.discard()
	var item *Item
	err = q.dir.await(ctx, func(w *zk.Watcher) (bool, error) {
		name, err := q.oldestFree(ctx, w)
		if err != nil || name == "" {
			return false, err
		}
		item, err = q.claim(ctx, head, name)
		return true, err
	})
	return item, err
}

// oldestFree returns an item's name, or else watches for one to be put or released.
func (q *Queue) oldestFree(ctx context.Context, w *zk.Watcher) (string, error) {
	claims, err := q.dir.child(claimsName).names(ctx, w)
	if err != nil {
		return "", err
	}
	claimed := map[string]bool{}
	for _, claim := range claims {
		claimed[sequence(claim)] = true
	}
	free := func(name string) bool { return strings.HasPrefix(name, itemPrefix) && !claimed[sequence(name)] }
	items := q.dir.child(itemsName)
	for child, err := range items.client.List(ctx, items.path, zk.ListOptions{Prefix: itemPrefix, PageSize: len(claims) + 1}) {
		if err == nil && free(child.Name) {
			return child.Name, nil
		} else if err != nil && !errors.Is(err, zk.ErrNoNode) {
			return "", err
		}
	}
	// Only a whole listing sets a watch, and this one is short.
	names, err := items.names(ctx, w)
	if slices.ContainsFunc(names, free) {
		err = errAgain
	}
	return "", err
}

func (q *Queue) claim(ctx context.Context, head *ticket, name string) (*Item, error) {
	item := &Item{node: q.dir.child(itemsName).child(name)}
	node, err := item.node.watch(ctx, nil)
	if err != nil {
		return nil, err
	}
	claim := newTicket(q.dir.child(claimsName), name)
	claim.name = claim.prefix
	err = claim.dir.retry(ctx, func() error {
		for {
			_, err := q.dir.client.Multi(ctx,
				zk.DeleteOp(head.node().path, zk.AnyVersion),
				zk.CheckOp(item.node.path, node.Stat.Version),
				zk.CreateOp(claim.node().path, nil, claim.dir.kind(zk.Ephemeral)...))
			switch at := failedAt(err); {
			case at == 0 && errors.Is(err, zk.ErrNoNode):
				return nil // An unanswered try took effect, or else confirm finds no claim.
			case at == 1 && (errors.Is(err, zk.ErrNoNode) || errors.Is(err, zk.ErrBadVersion)):
				return errAgain
			case at != 2 || !errors.Is(err, zk.ErrNoNode):
				return err
			}
			if err := claim.dir.ensure(ctx, zk.Container); err != nil {
				return err
			}
		}
	})
	if err != nil {
		claim.discard()
		return nil, err
	}
	head.spent()
	if item.Hold, err = confirm(ctx, claim); err != nil {
		return nil, err
	}
	item.Data = node.Data
	return item, nil
}

// Done removes the item from the queue and ends the hold. It fails with [ErrLost]
// if the claim is gone. After an error the item may be given to another taker.
func (item *Item) Done(ctx context.Context) error {
	return item.finish(func() error { return item.remove(ctx) })
}

func (item *Item) remove(ctx context.Context) error {
	claim, node := item.ticket, item.node
	unsure := false
	return node.retry(ctx, func() error {
		_, err := node.client.Multi(ctx, zk.DeleteOp(claim.node().path, zk.AnyVersion), zk.DeleteOp(node.path, zk.AnyVersion))
		switch {
		case err == nil:
			claim.spent()
			return nil
		case !errors.Is(err, zk.ErrNoNode):
			unsure = true
			return err
		case unsure:
			// If the item is gone, the unanswered try took effect.
			if stat, err := node.client.Exists(ctx, node.path); stat == nil || stat.Czxid > claim.token {
				return err
			}
		}
		return node.failure(errDeleted)
	})
}
