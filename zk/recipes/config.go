package recipes

import (
	"context"
	"fmt"
	"sync"

	"example.com/warren/zk"
)

// Config is a value decoded from a node and kept up to date. A bad edit, the
// node's deletion or a lost connection leaves the last good value in force.
type Config[T any] struct {
	cache *TreeCache

	mu      sync.Mutex
	value   T
	changed chan struct{}
	problem error // Why the node does not give value.
}

// NewConfig reads the node at path and follows it until Close or the end of the
// session. It fails if the node is missing or unreadable, with [zk.ErrNoNode], or
// if decode refuses it. The context bounds only this first reading.
func NewConfig[T any](ctx context.Context, client *zk.Client, path string, decode func([]byte) (T, error)) (*Config[T], error) {
	node := place{client: client, path: path}
	missing := node.failure(fmt.Errorf("%w, or the client may not read it", zk.ErrNoNode))
	c := &Config[T]{changed: make(chan struct{}), problem: missing}
	var err error
	c.cache, err = startCache(ctx, node, false, func(changes []zk.Change) {
		var value T
		problem := missing
		if last := changes[len(changes)-1]; last.Type != zk.ChangeDeleted {
			if value, problem = decode(last.Data); problem != nil {
				problem = node.failure(fmt.Errorf("version %d does not decode: %w", last.Stat.Version, problem))
			}
		}
		c.update(value, problem)
	})
	if err != nil {
		return nil, err
	}
	if err := c.Err(); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

func (c *Config[T]) update(value T, problem error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.problem = problem; problem == nil {
		c.value = value
	}
	close(c.changed)
	c.changed = make(chan struct{})
}

// Get returns the last good value.
func (c *Config[T]) Get() T {
	value, _ := c.Observe()
	return value
}

// Observe returns the last good value, and a channel that is closed at the node's next change, good or bad.
func (c *Config[T]) Observe() (T, <-chan struct{}) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.value, c.changed
}

// Err says why the value is not the node's: it is deleted, it does not decode, or
// Done is closed. It is nil again after a good edit.
func (c *Config[T]) Err() error {
	if err := c.cache.Err(); err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.problem
}

// Done is closed when the node is no longer followed.
func (c *Config[T]) Done() <-chan struct{} { return c.cache.Done() }

// Close stops following the node.
func (c *Config[T]) Close() { c.cache.Close() }
