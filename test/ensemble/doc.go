// Package ensemble tests real processes of Warren as one service. The tests
// assert on conditions and never on pauses, and tolerate an election at any time.
package ensemble
