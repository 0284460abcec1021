//go:build faults

package recipes_test

import (
	"testing"

	"example.com/warren/test/harness"
)

func TestExamplesWhileTheLeaderIsKilled(t *testing.T) {
	ensemble := harness.StartWarren(t, harness.Options{Members: 3})
	killLeaderDuringExamples(t, ensemble.Addrs(), func() func() {
		leader := must(ensemble.Leader())
		leader.Kill()
		return func() { check(leader.Restart()) }
	})
}
