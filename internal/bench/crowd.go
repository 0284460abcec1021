package bench

import (
	"context"
	"fmt"
	"sync"
	"time"

	"example.com/warren/internal/proto"
)

// dialers keeps connecting within the listen backlog, which is 50 in Apache.
const dialers = 32

// crowd is the sessions of one workload.
type crowd struct {
	load     Load
	sessions []*session
}

// work is what the nth session does.
type work func(ctx context.Context, n int, s *session) error

func (t *Tree) gather(ctx context.Context, load Load) (*crowd, error) {
	if err := load.validate(); err != nil {
		return nil, err
	}
	c := &crowd{load: load, sessions: make([]*session, load.Connections)}
	for n := range c.sessions {
		c.sessions[n] = newSession(t, load, n)
	}
	turns := make(chan struct{}, dialers)
	err := c.each(ctx, func(ctx context.Context, _ int, s *session) error {
		turns <- struct{}{}
		defer func() { <-turns }()
		if err := s.connect(ctx); err != nil {
			return err
		}
		// The tree may have been built through another server.
		err := s.call(request{op: proto.OpSync, level: levelRoot})
		s.firstZxid = s.zxid
		return err
	})
	if err != nil {
		c.close()
		return nil, err
	}
	return c, nil
}

func (c *crowd) close() {
	var wg sync.WaitGroup
	for _, s := range c.sessions {
		wg.Go(s.close)
	}
	wg.Wait()
}

// each runs do on all sessions at once. The first error stops the others.
func (c *crowd) each(ctx context.Context, do work) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	var wg sync.WaitGroup
	for n, s := range c.sessions {
		wg.Go(func() {
			if err := do(ctx, n, s); err != nil {
				stop(fmt.Errorf("%s: %w", s.server, err))
			}
		})
	}
	wg.Wait()
	return context.Cause(ctx)
}

// sweep makes r once for each node below count, and measures it all.
func (c *crowd) sweep(ctx context.Context, r request, count int) (Result, error) {
	start, cpu := clock(), c.load.cpu()
	c.measure(start, forever)
	err := c.each(ctx, func(ctx context.Context, n int, s *session) error {
		return s.pump(ctx, s.stride(r, n, len(c.sessions), count))
	})
	return c.result(clock()-start, c.load.cpu()-cpu), err
}

// stride gives r for the nodes first, first+step and so on below count.
func (s *session) stride(r request, first, step, count int) func() (request, bool) {
	return func() (request, bool) {
		if first >= count {
			return r, false
		}
		r.node = uint32(first)
		first += step
		if r.op == proto.OpCreate && r.level == levelLeaf {
			s.leaves = first - step + 1
		}
		return r, true
	}
}

// timed runs do through the warm-up and the duration, and measures the latter.
// It calls begin, if set, when the warm-up is over.
func (c *crowd) timed(ctx context.Context, begin func(), do work) (Result, error) {
	start := clock() + c.load.Warmup
	c.measure(start, start+c.load.Duration)
	var cpuBefore time.Duration
	begun := make(chan struct{})
	timer := time.AfterFunc(c.load.Warmup, func() {
		defer close(begun)
		cpuBefore = c.load.cpu()
		if begin != nil {
			begin()
		}
	})
	err := c.each(ctx, do)
	cpuAfter := c.load.cpu()
	if timer.Stop() {
		cpuBefore = cpuAfter
	} else {
		<-begun
	}
	return c.result(min(c.load.Duration, clock()-start), cpuAfter-cpuBefore), err
}

func (c *crowd) measure(from, until time.Duration) {
	for _, s := range c.sessions {
		s.measureFrom, s.stopAt, s.answered, s.latency = from, until, 0, Histogram{}
	}
}

func (c *crowd) result(elapsed, cpu time.Duration) Result {
	var latency Histogram
	var answered int64
	for _, s := range c.sessions {
		latency.Merge(&s.latency)
		answered += s.answered
	}
	r := Summarize(&latency, answered, elapsed, cpu)
	if answered > 0 {
		r.CPUPerRequest = cpu / time.Duration(latency.Count()) // cpu covers the late replies too
	}
	r.Elections = c.elections()
	return r
}

func (c *crowd) elections() int {
	most := 0
	for _, s := range c.sessions {
		most = max(most, int(s.zxid>>32-s.firstZxid>>32))
	}
	return most
}
