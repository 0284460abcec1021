package main

import (
	"context"
	"errors"
	"time"

	"example.com/warren/internal/bench"
)

type workload func(context.Context, *service, time.Duration) (bench.Result, error)

func mix(connections, depth int, writeShare float64) workload {
	return func(ctx context.Context, s *service, duration time.Duration) (bench.Result, error) {
		load := s.load(connections, depth, writeShare)
		load.Duration = duration
		return s.tree.Mix(ctx, load)
	}
}

// loneWriter writes through a follower if there is one, as most clients do.
// Left to chance, one contender might get its leader and the other not.
func loneWriter(ctx context.Context, s *service, duration time.Duration) (result bench.Result, err error) {
	load := s.load(1, 1, 1)
	load.Duration = duration
	if len(s.addrs) > 1 {
		if _, load.Servers, err = s.roles(); err != nil {
			return result, err
		}
	}
	return s.tree.Mix(ctx, load)
}

func fanOut(ctx context.Context, s *service, duration time.Duration) (bench.Result, error) {
	load := s.load(1000, 1, 0)
	load.Duration = duration
	return s.tree.FanOut(ctx, load)
}

func creates(ctx context.Context, s *service, duration time.Duration) (bench.Result, error) {
	tree, err := bench.NewTree(bench.Shape{Nodes: 1_000_000, ValueSize: valueSize})
	if err != nil {
		return bench.Result{}, err
	}
	load := s.pipelined(1)
	load.Duration = duration
	result, err := tree.Grow(ctx, load)
	return result, errors.Join(err, tree.Remove(ctx, load))
}

// run gives the load to etcd's driver under that name, and for any other server to ours.
func (s *service) run(ctx context.Context, name string, load bench.Load, ours func(context.Context, bench.Load) (bench.Result, error)) (bench.Result, error) {
	if s.name == etcd {
		return s.driveEtcd(ctx, name, load)
	}
	return ours(ctx, load)
}

func (s *service) waiting(clients int, duration time.Duration) bench.Load {
	load := s.load(clients, 1, 1)
	load.Duration = duration
	return load
}

func ephemerals(ctx context.Context, s *service, duration time.Duration) (bench.Result, error) {
	return s.run(ctx, "ephemerals", s.waiting(64, duration), s.tree.Ephemerals)
}

func multis(ctx context.Context, s *service, duration time.Duration) (bench.Result, error) {
	return s.run(ctx, "multis", s.waiting(64, duration), s.tree.Multis)
}

func handOvers(ctx context.Context, s *service, duration time.Duration) (bench.Result, error) {
	return s.run(ctx, "locks", s.waiting(8, duration), contendForLock)
}

func storm(ctx context.Context, s *service, duration time.Duration) (bench.Result, error) {
	return s.run(ctx, "storm", s.waiting(1000, duration), s.tree.Storm)
}

// paced has a rate that is meant to be within reach of every contender, so that it times stalls and not a backlog.
func paced(ctx context.Context, s *service, duration time.Duration) (bench.Result, error) {
	load := s.load(64, 256, 0.1)
	load.Rate, load.Warmup, load.Duration = 2000, duration/10, duration
	return s.run(ctx, "paced", load, s.tree.Pace)
}

// sessions has each speak once in a third of its timeout, as Apache's client does.
// By default the warm-up is that long, so that what is measured is not each session's first word.
func sessions(ctx context.Context, s *service, duration time.Duration) (bench.Result, error) {
	load := s.load(10_000, 1, 0.1)
	load.Rate = load.Connections / int(load.SessionTimeout.Seconds()/3)
	load.Warmup, load.Duration = duration*5/4, duration/2
	return s.run(ctx, "sessions", load, s.tree.Idle)
}

// idle has no request. Its cost is that of one server for one second.
func idle(ctx context.Context, s *service, duration time.Duration) (bench.Result, error) {
	start, before := time.Now(), s.used()
	select {
	case <-ctx.Done():
	case <-time.After(duration / 2):
	}
	return bench.Result{Cost: s.used().Per(before, time.Since(start).Seconds()*float64(len(s.addrs)))}, ctx.Err()
}
