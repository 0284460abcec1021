package admin

import (
	"context"
	"math"
	"slices"
	"sync"
	"time"

	"example.com/warren/internal/server"
)

const (
	sampleInterval = time.Second
	keptSamples    = 300
	// quantileSamples is how many samples pass before the start of the quantiles' window moves up.
	quantileSamples = 60
)

// Sample is one second of this server's requests, for the page's charts.
type Sample struct {
	AtMs   int64 `json:"at"`
	Reads  Rate  `json:"reads"`
	Writes Rate  `json:"writes"`
}

// Rate describes the requests of one kind. A second without any has no latency.
type Rate struct {
	PerSecond float64 `json:"rate"`
	MeanMs    float64 `json:"mean,omitempty"`
	P99Ms     float64 `json:"p99,omitempty"`
}

// History samples the counters that the server keeps anyway, and so costs a request nothing.
type History struct {
	Source *Source

	mu      sync.Mutex
	samples []Sample
	// Quantiles count from windowStart, which nextStart replaces.
	windowStart, nextStart latencies
}

// Run samples until ctx ends.
func (h *History) Run(ctx context.Context) {
	ticker := time.NewTicker(sampleInterval)
	defer ticker.Stop()
	before, beforeAt := &latencies{}, time.Now()
	for count := 1; ; count++ {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		now, at := h.Source.latencies(new(h.Source.Server.Traffic())), time.Now()
		sample := Sample{
			AtMs:   at.UnixMilli(),
			Reads:  rateOf(&now[readLatency], &before[readLatency], at.Sub(beforeAt)),
			Writes: rateOf(&now[writeLatency], &before[writeLatency], at.Sub(beforeAt)),
		}
		h.mu.Lock()
		h.samples = append(h.samples[max(len(h.samples)+1-keptSamples, 0):], sample)
		if count%quantileSamples == 0 {
			h.windowStart, h.nextStart = h.nextStart, *now
		}
		h.mu.Unlock()
		before, beforeAt = now, at
	}
}

func rateOf(now, before *server.Latency, elapsed time.Duration) Rate {
	added := server.Summary{Count: now.Count - before.Count, Sum: now.Sum - before.Sum}
	if added.Count == 0 {
		return Rate{}
	}
	return Rate{
		PerSecond: math.Round(10*float64(added.Count)/elapsed.Seconds()) / 10,
		MeanMs:    millis(mean(added)), P99Ms: quantile(now, before, 0.99),
	}
}

func (h *History) window() *latencies {
	h.mu.Lock()
	defer h.mu.Unlock()
	return new(h.windowStart)
}

// Overview is what the page shows of the ensemble. It names no node or session.
type Overview struct {
	Ensemble
	Figures map[string]any `json:"figures"`
	Samples []Sample       `json:"samples"`
}

// Overview has the last five minutes of samples.
func (h *History) Overview() Overview {
	overview := Overview{Ensemble: h.Source.Ensemble(), Figures: fieldsOf(h.Source.monitor())}
	h.mu.Lock()
	defer h.mu.Unlock()
	overview.Samples = slices.Clone(h.samples)
	return overview
}
