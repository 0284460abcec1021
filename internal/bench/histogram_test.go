package bench

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

func TestQuantilesAreWithinOnePercent(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var halves [2]Histogram
	exact := make([]time.Duration, 10_000)
	for i := range exact {
		exact[i] = time.Duration(math.Exp2(random.Float64() * rangeBits))
		halves[i%2].Record(exact[i])
	}
	slices.Sort(exact)
	h := &halves[0]
	h.Merge(&halves[1])
	for rank, want := range exact {
		q := (float64(rank) + 0.5) / float64(len(exact))
		if got := h.Quantile(q); (got - want).Abs() > want/100 {
			t.Fatalf("quantile %v is %v, want %v", q, got, want)
		}
	}
	if h.Max() != slices.Max(exact) || h.Count() != int64(len(exact)) {
		t.Errorf("max %v and count %d", h.Max(), h.Count())
	}
}

func TestHistogramEdges(t *testing.T) {
	var h Histogram
	if got := h.Quantile(0.5); got != 0 {
		t.Errorf("the median of nothing is %v", got)
	}
	h.Record(-1)
	h.Record(time.Hour)
	if low, high := h.Quantile(0), h.Quantile(0.99); low != 0 || high != time.Hour {
		t.Errorf("quantiles from %v to %v", low, high)
	}
}
