package recipes

import (
	"context"
	"maps"
	"slices"
	"sync"

	"example.com/warren/internal/proto"
	"example.com/warren/zk"
)

// TreeCache keeps a copy of a subtree in memory. While disconnected it serves what it last saw.
//
// On Warren it follows the change feed: every state that it shows is one that the
// subtree had. On Apache it watches and reads again, so it may skip changes or
// show part of a transaction, but it catches up.
//
// Nodes that the client may not read are left out; one that it could once read may
// stay as last seen. In a node's Stat, Cversion, NumChildren and Pzxid may be out
// of date. Data is shared: do not change it.
type TreeCache struct {
	root      place
	recursive bool
	onChange  func([]zk.Change)
	stop      context.CancelCauseFunc
	loaded    chan struct{}
	done      chan struct{} // Closed once err is set.
	err       error

	// mu guards the maps. Only the goroutine of run writes them, so it reads without the lock.
	mu       sync.RWMutex
	nodes    map[string]zk.Node
	children map[string]map[string]struct{}
}

// NewTreeCache loads the subtree at path, which need not exist, and follows it
// until Close or the end of the session. The context bounds only the loading.
//
// If onChange is not nil, it is called after each update of the cache, one call at
// a time, starting with the loaded nodes. It may read the cache, but must not close it.
func NewTreeCache(ctx context.Context, client *zk.Client, path string, onChange func([]zk.Change)) (*TreeCache, error) {
	return startCache(ctx, place{client: client, path: path}, true, onChange)
}

func startCache(ctx context.Context, root place, recursive bool, onChange func([]zk.Change)) (*TreeCache, error) {
	life, stop := context.WithCancelCause(context.WithoutCancel(ctx))
	t := &TreeCache{
		root: root, recursive: recursive, onChange: onChange, stop: stop,
		loaded: make(chan struct{}), done: make(chan struct{}),
		nodes: map[string]zk.Node{}, children: map[string]map[string]struct{}{},
	}
	go func() {
		defer close(t.done)
		stop(t.run(life))
		t.err = context.Cause(life)
	}()
	select {
	case <-t.loaded:
		return t, nil
	case <-t.done:
		return nil, t.err
	case <-ctx.Done():
		t.Close()
		return nil, root.failure(ctx.Err())
	}
}

// Get returns the node at a full path, and whether there is one.
func (t *TreeCache) Get(path string) (zk.Node, bool) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	node, ok := t.nodes[path]
	return node, ok
}

// Children returns the names of a node's children, sorted.
func (t *TreeCache) Children(path string) []string {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return slices.Sorted(maps.Keys(t.children[path]))
}

// Snapshot returns every node, by path, as the cache has them at one instant.
func (t *TreeCache) Snapshot() map[string]zk.Node {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return maps.Clone(t.nodes)
}

// Done is closed when the cache has stopped following the subtree.
func (t *TreeCache) Done() <-chan struct{} { return t.done }

// Err is nil until Done is closed, and then says why: [context.Canceled] after Close.
func (t *TreeCache) Err() error {
	if !closed(t.done) {
		return nil
	}
	return t.err
}

// Close stops the cache and waits for the last call of onChange.
func (t *TreeCache) Close() {
	t.stop(nil)
	<-t.done
}

// apply makes changes visible all at once.
func (t *TreeCache) apply(changes []zk.Change) {
	t.mu.Lock()
	applied := changes[:0]
	for _, change := range changes {
		// A node is unknown if the client could not read it until now.
		switch _, known := t.nodes[change.Path]; {
		case change.Type != zk.ChangeDeleted:
			if t.putLocked(change.Node); !known {
				change.Type = zk.ChangeCreated
			}
		case known:
			t.removeLocked(change.Path)
		default:
			continue
		}
		applied = append(applied, change)
	}
	t.mu.Unlock()
	if t.onChange != nil && len(applied) > 0 {
		t.onChange(applied)
	}
	if !closed(t.loaded) {
		close(t.loaded)
	}
}

func (t *TreeCache) putLocked(node zk.Node) {
	t.nodes[node.Path] = node
	if node.Path == t.root.path {
		return
	}
	parent, name := proto.SplitPath(node.Path)
	if t.children[parent] == nil {
		t.children[parent] = map[string]struct{}{}
	}
	t.children[parent][name] = struct{}{}
}

func (t *TreeCache) removeLocked(path string) {
	delete(t.nodes, path)
	parent, name := proto.SplitPath(path)
	if delete(t.children[parent], name); len(t.children[parent]) == 0 {
		delete(t.children, parent)
	}
}

// reconcile applies the difference between the cache's nodes at paths and those just
// read there. Deletes come first, children before parents; then the rest, parents first.
func (t *TreeCache) reconcile(paths []string, read []zk.Node) {
	fresh := make(map[string]zk.Node, len(read))
	for _, node := range read {
		fresh[node.Path] = node
	}
	var changes []zk.Change
	slices.Sort(paths)
	for _, path := range slices.Backward(paths) {
		old, had := t.nodes[path]
		if node, has := fresh[path]; had && (!has || node.Stat.Czxid != old.Stat.Czxid) {
			changes = append(changes, zk.Change{Type: zk.ChangeDeleted, Node: zk.Node{Path: path, Stat: old.Stat}})
		}
	}
	for _, path := range slices.Sorted(maps.Keys(fresh)) {
		node := fresh[path]
		switch old, had := t.nodes[path]; {
		case !had || node.Stat.Czxid != old.Stat.Czxid:
			changes = append(changes, zk.Change{Type: zk.ChangeCreated, Node: node})
		case node.Stat.Mzxid != old.Stat.Mzxid:
			changes = append(changes, zk.Change{Type: zk.ChangeData, Node: node})
		case node.Stat.Aversion != old.Stat.Aversion:
			changes = append(changes, zk.Change{Type: zk.ChangeACL, Node: node})
		}
	}
	t.apply(changes)
}

func (t *TreeCache) replace(all []zk.Node) { t.reconcile(slices.Collect(maps.Keys(t.nodes)), all) }
