//go:build !race

package sim

const fixedSeeds, sessions = 400, 10_000
