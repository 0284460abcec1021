package recipes

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"time"

	"example.com/warren/zk"
)

// maxBackoff bounds the random pause that spreads out callers who have collided.
const maxBackoff = 200 * time.Millisecond

// Counter is a shared int64, kept in its node as decimal text. A missing or empty node is 0.
type Counter struct{ node place }

// NewCounter returns the counter at path.
func NewCounter(client *zk.Client, path string, options ...Option) *Counter {
	return &Counter{newPlace(client, path, options)}
}

// Get returns the value, with every Add that completed before the call.
func (c *Counter) Get(ctx context.Context) (int64, error) {
	if err := c.node.sync(ctx); err != nil {
		return 0, err
	}
	value, _, err := c.read(ctx)
	if errors.Is(err, zk.ErrNoNode) {
		return 0, nil
	}
	return value, err
}

// Add adds delta exactly once and returns the new value. It refuses to overflow.
// If the context or the session ends first, delta may or may not have been added.
func (c *Counter) Add(ctx context.Context, delta int64) (int64, error) {
	for backoff := time.Millisecond; ; backoff = min(2*backoff, maxBackoff) {
		sum, err := c.tryAdd(ctx, delta)
		switch {
		case err == nil:
			return sum, nil
		case errors.Is(err, zk.ErrNoNode):
			err = c.node.retry(ctx, func() error { return c.node.ensure(ctx) })
		case errors.Is(err, zk.ErrBadVersion):
			err = c.node.pause(ctx, rand.N(backoff))
		}
		if err != nil {
			return 0, err
		}
	}
}

func (c *Counter) tryAdd(ctx context.Context, delta int64) (int64, error) {
	value, version, err := c.read(ctx)
	if err != nil {
		return 0, err
	}
	sum := value + delta
	if (sum < value) != (delta < 0) {
		return 0, c.node.failure(fmt.Errorf("adding %d to %d: %w", delta, value, strconv.ErrRange))
	}
	return sum, c.node.commit(ctx, zk.SetOp(c.node.path, strconv.AppendInt(nil, sum, 10), version))
}

func (c *Counter) read(ctx context.Context) (value int64, version int32, err error) {
	var node zk.Node
	err = c.node.retry(ctx, func() (err error) {
		node, err = c.node.client.Get(ctx, c.node.path)
		return err
	})
	if text := bytes.TrimSpace(node.Data); err == nil && len(text) > 0 {
		if value, err = strconv.ParseInt(string(text), 10, 64); err != nil {
			return 0, 0, c.node.failure(fmt.Errorf("a counter's node must hold a decimal int64: %w", errors.Unwrap(err)))
		}
	}
	return value, node.Stat.Version, err
}
