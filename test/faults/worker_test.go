//go:build faults

package faults

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"example.com/warren/test/harness"
	"example.com/warren/zk"
	"example.com/warren/zk/recipes"
)

const sessionTimeout = 6 * time.Second

var registers = []string{"/r0", "/r1", "/r2"}

func patient(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), harness.Patience)
	t.Cleanup(cancel)
	return ctx
}

// connect gives a client that is not recorded and does not expire.
func connect(t *testing.T, hosts string) *zk.Client {
	t.Helper()
	c, err := zk.Connect(patient(t), hosts, zk.SessionTimeout(2*harness.Patience))
	must(t, err)
	t.Cleanup(func() { c.Detach() })
	return c
}

func ensure(t *testing.T, c *zk.Client, path string, data []byte) {
	t.Helper()
	ctx := patient(t)
	harness.Eventually(t, "the creation of "+path, func() bool {
		_, err := c.Create(ctx, path, data)
		return err == nil || errors.Is(err, zk.ErrNodeExists)
	})
}

// worker is one recorded client, with a new session whenever it has lost one.
type worker struct {
	*round
	name, hosts string
	random      *rand.Rand
	serial      int
	writes      atomic.Int64
}

func (w *worker) dial(ctx context.Context, network, addr string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, network, addr)
	if err != nil {
		return nil, err
	}
	return w.history.Tap(conn, w.name, addr, w.now), nil
}

func (w *worker) run(ctx context.Context) {
	for ctx.Err() == nil {
		c, err := zk.New(w.hosts, zk.SessionTimeout(sessionTimeout), zk.Dialer(w.dial))
		if err != nil {
			w.t.Error(err)
			return
		}
		var locking sync.WaitGroup
		locking.Go(func() { w.contend(ctx, c) })
		watcher := c.NewWatcher(func(zk.Event) {})
		for announced := false; ctx.Err() == nil && c.WaitConnected(ctx) == nil; time.Sleep(10 * time.Millisecond) {
			if !announced { // The node's end will tell when the session expired.
				_, err := c.Create(ctx, fmt.Sprint("/alive/", c.Session().ID), nil, zk.Ephemeral)
				announced = err == nil || errors.Is(err, zk.ErrNodeExists)
			}
			w.step(ctx, c, watcher)
		}
		_ = c.Close() // If this fails, the session expires.
		locking.Wait()
	}
}

func (w *worker) unique() []byte {
	w.serial++
	return fmt.Appendf(nil, "%s.%d", w.name, w.serial)
}

// step ignores the outcomes: the history has them all.
func (w *worker) step(ctx context.Context, c *zk.Client, watcher *zk.Watcher) {
	register, item := registers[w.random.IntN(len(registers))], fmt.Sprint("/items/", w.random.IntN(4))
	switch async := c.Async(); w.random.IntN(8) {
	case 0:
		async.Set(ctx, register, w.unique(), zk.AnyVersion, nil)
		async.Get(ctx, register, nil, watcher)
		if _, err := c.Set(ctx, register, w.unique(), zk.AnyVersion); err == nil {
			w.writes.Add(1)
		}
	case 1:
		if node, err := c.Get(ctx, register); err == nil {
			_, _ = c.Set(ctx, register, w.unique(), node.Stat.Version)
		}
	case 2:
		async.Sync(ctx, "/", nil)
		_, _ = c.Get(ctx, register, watcher)
	case 3:
		_, _ = c.Create(ctx, item, w.unique(), zk.Ephemeral)
	case 4:
		_, _ = c.Multi(ctx, zk.CreateOp(item, w.unique()), zk.SetOp(register, w.unique(), zk.AnyVersion))
	case 5:
		_ = c.Delete(ctx, item, zk.AnyVersion)
	case 6:
		_, _ = c.Children(ctx, "/items", watcher)
	case 7:
		_, _ = c.Exists(ctx, item, watcher)
	}
}

// contend takes the lock again and again, and records for how long it believed in it.
func (w *worker) contend(ctx context.Context, c *zk.Client) {
	for lock := recipes.NewLock(c, "/lock"); ctx.Err() == nil && c.Err() == nil; {
		hold, err := lock.Acquire(ctx)
		if err != nil {
			continue
		}
		w.holds.Add(1)
		from := w.now()
		to := from
		for at := from; at-from < 100*time.Millisecond && hold.Context().Err() == nil; at = w.now() {
			to = at
			time.Sleep(10 * time.Millisecond)
		}
		if to > from {
			w.history.Held("/lock", w.name, from, to)
		}
		_ = hold.Release(ctx) // It goes on in the background.
	}
}
