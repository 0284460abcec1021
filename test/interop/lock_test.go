//go:build interop

package interop

import (
	"strings"
	"testing"

	"example.com/warren/test/harness"
)

func TestKazooLockExcludesWhileLeadersAreKilled(t *testing.T) {
	t.Parallel()
	const kills = 12
	e := harness.Start(t, subject, harness.Options{Members: 3})
	contenders := python(t, nil, append([]string{"testdata/contend.py"}, e.Addrs()...)...)
	awaitProgress := func() {
		contenders.send("")
		contenders.expect("progress")
	}
	awaitProgress()
	for range kills {
		leader := harness.Leader(t, e)
		leader.Kill()
		harness.Leader(t, e)
		harness.Must(t, leader.Restart())
		awaitProgress()
	}
	contenders.finish()
	printed := strings.Split(strings.TrimSpace(contenders.printed()), "\n")
	t.Log(printed[len(printed)-1], "across", kills, "kills")
}
