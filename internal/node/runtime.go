package node

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// Go's default lets the heap double between collections. That wastes memory on
// a large tree, whose nodes cost little to scan, and collects too often on a small one.
const (
	minHeadroom     = 32 << 20
	headroomPercent = 12
)

// A sync and a snapshot each keep one of Go's processors. Without another, no
// write could gather during a sync, and each would need its own.
const minProcessors = 3

// TuneRuntime fits the process's scheduler and garbage collector to a server, unless
// GOMAXPROCS or GOGC is set. Call it once, after the start, whose garbage it frees.
func TuneRuntime() {
	if os.Getenv("GOMAXPROCS") == "" && runtime.GOMAXPROCS(0) < minProcessors {
		runtime.GOMAXPROCS(minProcessors)
	}
	if os.Getenv("GOGC") == "" {
		debug.FreeOSMemory()
		retune(0)
	}
}

func retune(percent int) {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	wanted := max(headroomPercent, int(100*minHeadroom/max(live[0].Value.Uint64(), 4<<20)))
	if wanted > percent+percent/8 || wanted < percent-percent/8 {
		percent = wanted
		debug.SetGCPercent(percent)
	}
	runtime.AddCleanup(new([32]byte), retune, percent) // Runs after the next collection.
}
