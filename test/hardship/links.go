//go:build linux

package main

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"example.com/warren/test/harness"
	"example.com/warren/zk"
)

var linkRows = []row{
	{name: "fetch", title: "A follower fetches 20 MB over 10 Mbit/s with a 50 ms round trip", mustBe: "22 s (the link needs 16)", run: fetch},
	{
		name: "saturate", title: "Writers on a follower saturate 40 Mbit/s with a 20 ms round trip", mustBe: "At least Apache's", run: saturate,
		beats: func(warren, apache float64) bool { return warren >= apache },
	},
	{
		name: "farleader", title: "The leader is killed, with a 600 ms round trip; until the next write", mustBe: "Under Apache", run: farLeader,
		beats: func(warren, apache float64) bool { return warren < apache },
	},
}

// fetch replaces a follower's disk, and waits until it serves.
func fetch(t *trial) (outcome, error) {
	e, network, err := t.startLinked(shape{})
	if err != nil {
		return outcome{}, err
	}
	leader, followers, err := roles(e)
	if err != nil {
		return outcome{}, err
	}
	client, err := t.connect(leader)
	if err != nil {
		return outcome{}, err
	}
	late := followers[0]
	if err := late.Wipe(); err != nil {
		return outcome{}, err
	}
	chunks := t.scaled(200)
	if err := t.fill(client, chunks); err != nil {
		return outcome{}, err
	}
	slow := shape{bitsPerSecond: 10e6, roundTrip: 50 * time.Millisecond}
	network.shape.Store(&slow)
	if err := late.Start(); err != nil {
		return outcome{}, err
	}
	needed := time.Duration(float64(8*chunks*chunk) / slow.bitsPerSecond * float64(time.Second))
	bound := needed*5/4 + 2*time.Second
	took, serves := t.await(3*bound, func() bool { return late.Mode() == "follower" })
	if !serves {
		return outcome{text: "Not after " + seconds(took)}, nil
	}
	return outcome{text: seconds(took), met: took <= bound}, nil
}

// saturate keeps more writes in flight than the link carries in a second, and counts their data.
func saturate(t *trial) (outcome, error) {
	const warmup, duration = 5 * time.Second, 20 * time.Second
	// The link is long from the start: for 10 s, BBR sizes its window by the shortest round trip that it has seen.
	e, _, err := t.startLinked(shape{bitsPerSecond: 40e6, roundTrip: 20 * time.Millisecond})
	if err != nil {
		return outcome{}, err
	}
	_, followers, err := roles(e)
	if err != nil {
		return outcome{}, err
	}
	clients := make([]*zk.Client, t.scaled(64))
	for i := range clients {
		if clients[i], err = t.connect(followers[0]); err != nil {
			return outcome{}, err
		}
	}
	start := time.Now().Add(warmup)
	ctx, cancel := context.WithDeadline(t.ctx, start.Add(duration))
	defer cancel()
	var writers sync.WaitGroup
	var written atomic.Int64
	for _, client := range clients {
		writers.Go(func() {
			for {
				if _, err := write(ctx, client, noise(chunk)); err != nil {
					return
				}
				if time.Now().After(start) {
					written.Add(chunk)
				}
			}
		})
	}
	writers.Wait()
	rate := float64(8*written.Load()) / duration.Seconds() / 1e6
	return outcome{text: fmt.Sprintf("%.1f Mbit/s", rate), met: rate > 0, figure: rate}, nil
}

// farLeader gives the median of three kills.
func farLeader(t *trial) (outcome, error) {
	e, network, err := t.startLinked(shape{})
	if err != nil {
		return outcome{}, err
	}
	network.shape.Store(&shape{roundTrip: 600 * time.Millisecond})
	pauses := make([]time.Duration, 3)
	for i := range pauses {
		if pauses[i], err = t.killLeader(e); err != nil {
			return outcome{}, err
		}
	}
	slices.Sort(pauses)
	return outcome{text: fmt.Sprintf("%s (%s to %s)", seconds(pauses[1]), seconds(pauses[0]), seconds(pauses[2])), met: true, figure: pauses[1].Seconds()}, nil
}

// killLeader returns how long it is until a client of the others has written again.
func (t *trial) killLeader(e *harness.Ensemble) (time.Duration, error) {
	if err := e.Start(); err != nil {
		return 0, err
	}
	leader, followers, err := roles(e)
	if err != nil {
		return 0, err
	}
	client, err := t.connect(followers...)
	if err != nil {
		return 0, err
	}
	if _, err := write(t.ctx, client, nil); err != nil {
		return 0, err
	}
	leader.Kill()
	start := time.Now()
	_, err = write(t.ctx, client, nil)
	return time.Since(start), err
}
