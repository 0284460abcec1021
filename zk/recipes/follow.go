package recipes

import (
	"context"
	"errors"
	"maps"
	"slices"

	"example.com/warren/zk"
)

// maxEventBatch bounds the nodes that are read in one pipeline after a burst of events.
const maxEventBatch = 1024

// run follows the subtree by the best means that the server has. It asks anew
// after each gap, as an ensemble can change from one kind to the other.
func (t *TreeCache) run(ctx context.Context) error {
	for {
		err := t.followFeed(ctx)
		if errors.Is(err, zk.ErrUnsupported) {
			err = t.followWatch(ctx)
		}
		if !transient(err) && !errors.Is(err, zk.ErrHistoryGone) && !errors.Is(err, errAgain) {
			return err
		}
		if err := t.root.pause(ctx, retryPause); err != nil {
			return err
		}
	}
}

func (t *TreeCache) followFeed(ctx context.Context) error {
	for txn, err := range t.root.client.Changes(ctx, t.root.path, zk.FeedOptions{Recursive: t.recursive, Start: zk.FromListing()}) {
		if err != nil {
			return err
		}
		if !txn.Listing {
			t.apply(txn.Changes)
			continue
		}
		nodes := make([]zk.Node, len(txn.Changes))
		for i, change := range txn.Changes {
			nodes[i] = change.Node
		}
		t.replace(nodes)
	}
	return errAgain
}

// followWatch sets the watch before it reads, so that every change is in the reading or has an event.
func (t *TreeCache) followWatch(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	kind := zk.WatchPersistent
	if t.recursive {
		kind = zk.WatchRecursive
	}
	events, err := t.root.client.Watch(ctx, t.root.path, kind)
	if err != nil {
		return err
	}
	all, err := t.scan(ctx)
	if err != nil {
		return err
	}
	t.replace(all)
	for {
		paths, missed := changedPaths(events)
		if missed {
			return errAgain
		}
		nodes, err := t.root.read(ctx, paths)
		if err != nil {
			return err
		}
		t.reconcile(paths, nodes)
	}
}

// changedPaths waits for an event and adds those that are ready too.
func changedPaths(events <-chan zk.Event) (paths []string, missed bool) {
	changed := map[string]bool{}
	for event, open := <-events; open && event.Type != zk.EventMissed; {
		if event.Type != zk.EventSession {
			changed[event.Path] = true
		}
		if len(changed) < maxEventBatch {
			select {
			case event, open = <-events:
				continue
			default:
			}
		}
		return slices.Collect(maps.Keys(changed)), false
	}
	return nil, true
}

// scan reads the subtree, with one pipeline for each level.
func (t *TreeCache) scan(ctx context.Context) ([]zk.Node, error) {
	var all []zk.Node
	for level := []string{t.root.path}; len(level) > 0; {
		nodes, err := t.root.read(ctx, level)
		if err != nil {
			return nil, err
		}
		all, level = append(all, nodes...), nil
		lists := map[string]*zk.Future[zk.ChildList]{}
		for _, node := range nodes {
			if t.recursive && node.Stat.NumChildren > 0 {
				lists[node.Path] = t.root.client.Async().Children(ctx, node.Path, nil)
			}
		}
		for parent, list := range lists {
			children, err := list.Wait()
			if err != nil && !invisible(err) {
				return nil, err
			}
			level = append(level, place{path: parent}.paths(children.Names)...)
		}
	}
	return all, nil
}
