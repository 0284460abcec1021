package bench

import (
	"math"
	"math/bits"
	"time"
)

const (
	// Each power of two is cut into 1<<stepBits buckets, so a quantile is within 1%.
	stepBits = 6
	// Durations from 1<<rangeBits ns (18 minutes) up share the last bucket.
	rangeBits = 40
)

// Histogram counts durations in fixed memory. Its zero value is empty.
type Histogram struct {
	total  int64
	max    time.Duration
	counts [(rangeBits - stepBits + 1) << stepBits]int64
}

// Record counts d.
func (h *Histogram) Record(d time.Duration) {
	v := uint64(min(max(d, 0), 1<<rangeBits-1))
	shift := max(bits.Len64(v)-stepBits-1, 0)
	h.counts[shift<<stepBits+int(v>>shift)]++
	h.total++
	h.max = max(h.max, d)
}

// Merge adds other's counts.
func (h *Histogram) Merge(other *Histogram) {
	for i, n := range &other.counts {
		h.counts[i] += n
	}
	h.total += other.total
	h.max = max(h.max, other.max)
}

// Count is the number of durations recorded.
func (h *Histogram) Count() int64 { return h.total }

// Max is the longest duration, exactly.
func (h *Histogram) Max() time.Duration { return h.max }

// Quantile is the duration that the share q of all do not exceed, or 0 if there are none.
func (h *Histogram) Quantile(q float64) time.Duration {
	rank := max(int64(math.Ceil(q*float64(h.total))), 1)
	if rank >= h.total {
		return h.max
	}
	i := 0
	for ; rank > h.counts[i]; i++ {
		rank -= h.counts[i]
	}
	shift := max(i>>stepBits-1, 0)
	low := time.Duration(i-shift<<stepBits) << shift
	return min(low+1<<shift/2, h.max)
}
