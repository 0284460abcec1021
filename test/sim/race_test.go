//go:build race

package sim

// The race detector makes a run ten times slower, and one goroutine gives it little to find.
const fixedSeeds, sessions = 40, 1000
