package netio

import (
	"log/slog"
	"sync"
	"time"
)

// ThrottledLog keeps strangers from flooding the log. Past PerSecond lines it
// counts, and the next line says how many were left out.
type ThrottledLog struct {
	Log       *slog.Logger
	PerSecond int

	mu             sync.Mutex
	since          time.Time
	lines, skipped int
}

// Warn logs a line unless there have been too many.
func (t *ThrottledLog) Warn(msg string, args ...any) {
	t.mu.Lock()
	if time.Since(t.since) >= time.Second {
		t.since, t.lines = time.Now(), 0
	}
	if t.lines++; t.lines > t.PerSecond {
		t.skipped++
		t.mu.Unlock()
		return
	}
	if t.skipped > 0 {
		args, t.skipped = append(args, "linesLeftOut", t.skipped), 0
	}
	t.mu.Unlock()
	t.Log.Warn(msg, args...)
}
