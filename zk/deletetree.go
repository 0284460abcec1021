package zk

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"example.com/warren/internal/proto"
)

const (
	maxTreeNodes = 1_000_000
	// deleteAttempts bounds the fallback's races with writers in the subtree.
	deleteAttempts = 10
	// A multi has a header for each entry and one at the end; a delete adds two ints to its path.
	multiHeaderSize = 9
	deleteEntrySize = multiHeaderSize + 8
)

// DeleteTree deletes a node that has the version, or [AnyVersion], and all below
// it in one transaction, and returns their number. If that is over maxNodes it
// deletes none and fails with [ErrTooManyNodes]; 0 means the most, 1,000,000.
//
// On Apache it reads the subtree and deletes it in one Multi. If that does not
// fit in a request, it deletes nothing and fails with [ErrUnsupported].
func (c *Client) DeleteTree(ctx context.Context, path string, version int32, maxNodes int) (int, error) {
	count, err := c.Async().DeleteTree(ctx, path, version, maxNodes, nil).Wait()
	if !errors.Is(err, ErrUnsupported) {
		return count, err
	}
	for attempt := 1; ; attempt++ {
		ops, err := c.planDeletes(ctx, path, version, treeLimit(maxNodes))
		if err != nil {
			return 0, err
		}
		if _, err = c.Multi(ctx, ops...); err == nil {
			return len(ops), nil
		}
		if raced := errors.Is(err, ErrNoNode) || errors.Is(err, ErrNotEmpty); !raced || attempt == deleteAttempts {
			return 0, err
		}
	}
}

// DeleteTree is [Client.DeleteTree] without the fallback, which could not keep
// its place in the order of calls: on Apache it fails with [ErrUnsupported].
func (a Async) DeleteTree(ctx context.Context, path string, version int32, maxNodes int, done func(int, error)) *Future[int] {
	r := a.c.versionRequest(proto.OpDeleteTree, path, version)
	r.feature, r.body = proto.FeatureDeleteTree, proto.AppendInt(r.body, int32(treeLimit(maxNodes)))
	return send(ctx, a.c, r, decodeCount, done)
}

func treeLimit(maxNodes int) int {
	if maxNodes <= 0 {
		return maxTreeNodes
	}
	return min(maxNodes, maxTreeNodes)
}

// planDeletes walks the subtree breadth first, and returns its deletes with children before parents.
func (c *Client) planDeletes(ctx context.Context, root string, version int32, maxNodes int) ([]Op, error) {
	paths, ops := []string{root}, []Op{DeleteOp(root, version)}
	size := requestHeaderSize + multiHeaderSize + deleteEntrySize + len(c.serverPath(root))
	for len(paths) > 0 {
		batch := paths[:min(len(paths), fallbackReads)]
		paths = paths[len(batch):]
		reads := make([]*Future[ChildList], len(batch))
		for i, path := range batch {
			reads[i] = c.Async().Children(ctx, path, nil)
		}
		for i, parent := range batch {
			// A node that is gone or unreadable is left for the Multi to judge.
			list, err := reads[i].Wait()
			if err != nil && !errors.Is(err, ErrNoAuth) && (parent == root || !errors.Is(err, ErrNoNode)) {
				return nil, err
			}
			for _, name := range list.Names {
				path := proto.JoinPath(parent, name)
				paths, ops = append(paths, path), append(ops, DeleteOp(path, AnyVersion))
				size += deleteEntrySize + len(c.chroot) + len(path)
			}
			if len(ops) > maxNodes {
				return nil, newError("deleteTree", root, ErrTooManyNodes)
			} else if size > c.maxRequest {
				return nil, newError("deleteTree", root, fmt.Errorf("%w, and the subtree is too large for one multi", unsupported(proto.FeatureDeleteTree)))
			}
		}
	}
	slices.Reverse(ops)
	return ops, nil
}
