package main

import (
	"context"
	"errors"
	"sync"
	"time"

	"example.com/warren/internal/bench"
	"example.com/warren/zk"
	"example.com/warren/zk/recipes"
)

const lockClients = 8

// contest counts the turns that clients get at one lock.
type contest struct {
	from, until time.Time

	mu    sync.Mutex
	token int64
	turns int64
	waits bench.Histogram
}

// handOvers has several clients take and at once release one lock. A latency is one client's wait for it.
func handOvers(ctx context.Context, s *service, duration time.Duration) (bench.Result, error) {
	locks := make([]*recipes.Lock, lockClients)
	for n := range locks {
		client, err := zk.Connect(ctx, s.addrs[n%len(s.addrs)])
		if err != nil {
			return bench.Result{}, err
		}
		defer client.Close()
		locks[n] = recipes.NewLock(client, "/lock")
	}
	from := time.Now().Add(s.plan.warmup)
	c := contest{from: from, until: from.Add(duration)}
	ctx, stop := context.WithTimeout(ctx, s.plan.warmup+duration+time.Minute)
	defer stop()
	failures := make([]error, len(locks))
	var wg sync.WaitGroup
	for n, lock := range locks {
		wg.Go(func() {
			for failures[n] == nil && time.Now().Before(c.until) {
				failures[n] = c.takeTurn(ctx, lock)
			}
		})
	}
	time.Sleep(time.Until(from))
	cpu := s.cpu()
	wg.Wait()
	return bench.Summarize(&c.waits, c.turns, duration, s.cpu()-cpu), errors.Join(failures...)
}

func (c *contest) takeTurn(ctx context.Context, lock *recipes.Lock) error {
	asked := time.Now()
	hold, err := lock.Acquire(ctx)
	if err != nil {
		return err
	}
	return errors.Join(c.count(asked, hold.Token()), hold.Release(ctx))
}

func (c *contest) count(asked time.Time, token int64) error {
	now := time.Now()
	c.mu.Lock()
	defer c.mu.Unlock()
	if token <= c.token {
		return errors.New("the lock was granted out of turn")
	}
	c.token = token
	if now.After(c.from) {
		c.waits.Record(now.Sub(asked))
		if now.Before(c.until) {
			c.turns++
		}
	}
	return nil
}
