package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"slices"
	"time"

	"example.com/warren/internal/bench"
)

// loadRow is a row that one timed load measures.
type loadRow struct {
	name, title string
	setup
	// target is the least ratio to Apache, or 0 for none.
	target float64
	// byLatency compares median latencies instead of rates.
	byLatency bool
	scale     bool
	measure   workload
}

type workload func(context.Context, *service, time.Duration) (bench.Result, error)

var (
	tunedOne, tunedThree = setup{1, true}, setup{3, true}
	stockOne, stockThree = setup{1, false}, setup{3, false}
)

var loadRows = []loadRow{
	{name: "reads1", title: "Pipelined reads", setup: tunedOne, target: 10, measure: mix(32, 64, 0)},
	{name: "mixed1", title: "Pipelined, 10% writes", setup: tunedOne, target: 8, measure: mix(32, 64, 0.1)},
	{name: "mixed3", title: "Pipelined, 10% writes", setup: tunedThree, target: 5, measure: mix(32, 64, 0.1)},
	{name: "writes1", title: "Pipelined writes", setup: tunedOne, target: 6, measure: mix(32, 64, 1)},
	{name: "writes3", title: "Pipelined writes", setup: tunedThree, target: 6, measure: mix(32, 64, 1)},
	{name: "readers1", title: "64 clients, one read at a time", setup: tunedOne, target: 1.2, measure: mix(64, 1, 0)},
	{name: "writers1", title: "64 clients, one write at a time", setup: tunedOne, target: 1.5, measure: mix(64, 1, 1)},
	{name: "writers3", title: "64 clients, one write at a time", setup: tunedThree, target: 2, measure: mix(64, 1, 1)},
	{name: "latency1", title: "One client's write, median", setup: tunedOne, target: 1.6, byLatency: true, measure: loneWriter},
	{name: "latency3", title: "One client's write, median", setup: tunedThree, target: 1.6, byLatency: true, measure: loneWriter},
	{name: "fanout1", title: "One write until 1,000 watchers have heard", setup: stockOne, target: 1.4, byLatency: true, measure: fanOut},
	{name: "creates1", title: "Pipelined creates", setup: tunedOne, scale: true, measure: creates},
	{name: "locks1", title: "Lock hand-overs among 8 clients", setup: tunedOne, scale: true, measure: handOvers},
	{name: "locks3", title: "Lock hand-overs among 8 clients", setup: tunedThree, scale: true, measure: handOvers},
}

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

func (p *plan) runLoads(ctx context.Context, r *results) (err error) {
	lines := map[string]*comparison{}
	for _, row := range loadRows {
		if p.wants(row.name) {
			unit := perSecond
			if row.byLatency {
				unit = seconds
			}
			lines[row.name] = r.addComparison(row.title, row.servers, unit, row.target)
		}
	}
	for _, group := range []setup{tunedOne, tunedThree, stockOne} {
		rows := slices.DeleteFunc(slices.Clone(loadRows), func(row loadRow) bool { return row.setup != group || !p.wants(row.name) })
		if len(rows) == 0 {
			continue
		}
		names := p.contenders
		if group.servers > 1 || rows[0].scale {
			names = p.realServers()
		}
		err = errors.Join(err, p.compare(ctx, names, group, func(services []*service) error {
			for _, s := range services {
				if err := s.prepare(ctx, rows); err != nil {
					return fmt.Errorf("preparing %s: %w", s.name, err)
				}
			}
			for round := range p.rounds {
				for _, row := range rows {
					if err := inTurn(services, round, func(s *service) error { return row.run(ctx, s, lines[row.name]) }); err != nil {
						return fmt.Errorf("%s: %w", row.name, err)
					}
				}
			}
			return nil
		}))
	}
	return err
}

// prepare creates the nodes, and warms a server with the loads that it is about
// to get: Apache compiles its code, and Warren fills its history.
func (s *service) prepare(ctx context.Context, rows []loadRow) error {
	if _, err := s.fill(ctx, bench.Shape{Nodes: standardNodes, ValueSize: valueSize}); err != nil {
		return err
	}
	if s.name == echo || s.plan.firstWarmup <= 0 {
		return nil
	}
	total := s.plan.firstWarmup * time.Duration(min(len(s.addrs), 2))
	log.Printf("warming %s for %v", s.name, total)
	// A full pipeline runs the shared code often enough for it to be compiled.
	if _, err := mix(32, 64, 0.3)(ctx, s, total/2); err != nil {
		return err
	}
	for _, row := range rows {
		if _, err := row.measure(ctx, s, total/2/time.Duration(len(rows))); err != nil {
			return err
		}
	}
	return nil
}

func (row loadRow) run(ctx context.Context, s *service, line *comparison) error {
	duration := s.plan.duration
	if s.name == echo {
		if row.scale {
			return nil
		}
		duration /= 2
	}
	result, err := row.measure(ctx, s, duration)
	if err != nil {
		return err
	}
	value := result.Rate
	if row.byLatency {
		value = result.Median.Seconds()
	}
	line.add(s.name, value, result)
	return nil
}

// inTurn measures each service once, on a quiet machine. Another goes first in each round.
func inTurn(services []*service, round int, measure func(*service) error) error {
	for n := range services {
		s := services[(n+round)%len(services)]
		settle(services)
		if err := measure(s); err != nil {
			return fmt.Errorf("%s: %w", s.name, err)
		}
	}
	return nil
}
