package bench

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"example.com/warren/internal/proto"
)

// FanOut times, again and again, one write to the first leaf until every
// connection has heard of it. Each such round is one request of the result.
// Setting the watches anew is outside its latency, but inside its rate and CPU time.
func (t *Tree) FanOut(ctx context.Context, load Load) (Result, error) {
	if err := load.validate(); err != nil {
		return Result{}, err
	}
	load.Connections, load.Depth = load.Connections+1, 1 // and the writer
	c, err := t.gather(ctx, load)
	if err != nil {
		return Result{}, err
	}
	defer c.close()
	for warm := clock() + load.Warmup; clock() < warm; {
		if _, err := c.fanOutOnce(ctx); err != nil {
			return Result{}, err
		}
	}
	var latency Histogram
	start, cpu := clock(), load.cpu()
	for latency.Count() == 0 || clock() < start+load.Duration {
		took, err := c.fanOutOnce(ctx)
		if err != nil {
			return Result{}, err
		}
		latency.Record(took)
	}
	result := Summarize(&latency, latency.Count(), clock()-start, load.cpu()-cpu)
	result.Elections = c.elections()
	return result, nil
}

func (c *crowd) fanOutOnce(ctx context.Context) (time.Duration, error) {
	var wroteAt time.Duration
	heardAt := make([]time.Duration, len(c.sessions))
	var unarmed sync.WaitGroup
	unarmed.Add(len(c.sessions) - 1)
	err := c.each(ctx, func(_ context.Context, n int, s *session) error {
		if n == 0 {
			unarmed.Wait()
			wroteAt = clock()
			return s.call(request{op: proto.OpSetData})
		}
		err := s.call(request{op: proto.OpGetData, watch: true})
		unarmed.Done()
		for err == nil && s.watching > 0 {
			heardAt[n], err = s.exchange(clock())
		}
		return err
	})
	return slices.Max(heardAt) - wroteAt, err
}

// WatchAll sets one watch on every leaf, calls held, and fires them all by
// writing each leaf. It measures the setting and the firing.
func (t *Tree) WatchAll(ctx context.Context, load Load, held func()) (set, fire Result, err error) {
	c, err := t.gather(ctx, load)
	if err != nil {
		return set, fire, err
	}
	defer c.close()
	if set, err = c.sweep(ctx, request{op: proto.OpGetData, watch: true}, t.shape.Nodes); err != nil {
		return set, fire, err
	}
	held()
	if fire, err = c.sweep(ctx, request{op: proto.OpSetData}, t.shape.Nodes); err != nil {
		return set, fire, err
	}
	for _, s := range c.sessions {
		if s.watching > 0 {
			return set, fire, fmt.Errorf("%s: %w: %d watches did not fire", s.server, ErrWrongReply, s.watching)
		}
	}
	return set, fire, nil
}
