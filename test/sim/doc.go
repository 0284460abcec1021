// Package sim runs a whole ensemble and its clients in one goroutine, from a
// seed, on a fake clock, network and disk, and checks the history. The servers
// are the real replica, server, state and store packages.
//
// It is all tests, because only a test can make crypto/rand repeat.
// docs/guarantees.md has the commands.
package sim
