//go:build faults

package tail

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"testing"

	"example.com/warren/test/harness"
	"example.com/warren/zk"
)

// Killing each member in turn kills the command's server and the leader at least once each.
func TestEveryChangeOnceWhileServersAreKilled(t *testing.T) {
	const changes, batch = 100_000, 1000
	ctx, cancel := context.WithTimeout(t.Context(), 3*harness.Patience)
	defer cancel()
	ensemble := harness.StartWarren(t, harness.Options{Members: 3})
	c, err := zk.Connect(ctx, ensemble.ConnectString())
	harness.Must(t, err)
	defer c.Close()
	node, err := c.Create(ctx, "/n", nil)
	harness.Must(t, err)

	binary, err := harness.WarrenBinary()
	harness.Must(t, err)
	command := exec.CommandContext(ctx, binary, "watch", "--server", ensemble.ConnectString(), "--json", "--after", fmt.Sprint(node.Stat.Czxid), "/n")
	command.Stderr = os.Stderr
	out, err := command.StdoutPipe()
	harness.Must(t, err)
	harness.Must(t, command.Start())
	printed := make(chan error, 1)
	go func() { printed <- expectVersions(bufio.NewScanner(out), changes) }()

	for version, kills := int32(0), int32(0); version < changes; {
		var last *zk.Future[zk.Stat]
		for v := version; v < min(version+batch, changes); v++ {
			last = c.Async().Set(ctx, "/n", fmt.Append(nil, v+1), v, nil)
		}
		if version >= (kills+1)*changes/7 {
			harness.Must(t, ensemble.Members[kills%3].Restart())
			kills++
		}
		<-last.Done()
		if node, err = c.Get(ctx, "/n"); !errors.Is(err, zk.ErrConnectionLoss) {
			harness.Must(t, err)
			version = node.Stat.Version
		}
	}
	harness.Must(t, <-printed)
	harness.Must(t, command.Process.Signal(os.Interrupt))
	harness.Must(t, command.Wait())
}

func expectVersions(lines *bufio.Scanner, count int32) error {
	for want := int32(1); want <= count; want++ {
		var change jsonChange
		if !lines.Scan() || json.Unmarshal(lines.Bytes(), &change) != nil || change.Stat.Version != want || change.Data != fmt.Sprint(want) {
			return fmt.Errorf("line %d is %q", want, lines.Text())
		}
	}
	return nil
}
