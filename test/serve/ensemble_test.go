package serve

import (
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"example.com/warren/test/harness"
	"example.com/warren/test/wire"
)

// reserveEnsemblePorts claims the client and peer ports of a local ensemble of three.
func reserveEnsemblePorts(t *testing.T) (clients []*harness.Port) {
	const peerOffset = 707
	harness.Eventually(t, "six free ports", func() bool {
		clients = []*harness.Port{harness.NewPort(t)}
		for _, offset := range []int{1, 2, peerOffset, peerOffset + 1, peerOffset + 2} {
			port, free := harness.ClaimPort(clients[0].Number + offset)
			if !free {
				return false
			}
			t.Cleanup(port.Release)
			clients = append(clients, port)
		}
		return true
	})
	return clients[:3]
}

var memberLine = regexp.MustCompile(`server \d: \S+, process (\d+), (.+)`)

func TestLocalEnsemble(t *testing.T) {
	dir, ports := t.TempDir(), reserveEnsemblePorts(t)
	first := serve(t, dir, "--local-ensemble=3", portFlag(ports[0]), "--data-dir=data", "--data-log-dir=log")
	first.await("point any ZooKeeper client at " + ports[0].Addr() + "," + ports[1].Addr() + "," + ports[2].Addr())
	for _, port := range ports {
		do(t, port.Addr(), create("/"+strconv.Itoa(port.Number)))
	}
	if logs := filesIn(t, dir, "log", "server-?", "warren"); len(logs) != 3 {
		t.Fatalf("dataLogDir holds %q", logs)
	}

	member := memberLine.FindStringSubmatch(first.output())
	pid, err := strconv.Atoi(member[1])
	harness.Must(t, err)
	harness.Must(t, syscall.Kill(pid, syscall.SIGKILL))
	first.await("Server 1 has stopped. To bring it back: warren serve " + member[2])
	do(t, ports[1].Addr(), create("/meanwhile"))
	back := serve(t, dir, member[2])
	do(t, ports[0].Addr(), wire.Exists("/meanwhile", false))
	back.stopsCleanlyOn(syscall.SIGTERM)
	first.stopsCleanlyOn(syscall.SIGTERM)
	if listening(ports[1].Addr()) || listening(ports[2].Addr()) {
		t.Fatal("a member outlived a clean stop")
	}

	// The members must not take these for their own.
	t.Setenv("WARREN_CLIENT_PORT", strconv.Itoa(ports[0].Number))
	t.Setenv("WARREN_DATA_DIR", filepath.Join(dir, "data"))
	t.Setenv("WARREN_DATA_LOG_DIR", filepath.Join(dir, "log"))
	second := serve(t, dir, "--local-ensemble=3")
	for _, port := range ports {
		harness.Eventually(t, "a member", func() bool { return listening(port.Addr()) || !second.Running() })
	}
	if !second.Running() {
		t.Fatal("the ensemble did not start again")
	}
	do(t, ports[2].Addr(), wire.Exists("/meanwhile", false))
	harness.Must(t, second.cmd.Process.Kill()) // The parent alone, not its group.
	harness.Eventually(t, "every member to stop", func() bool { return strings.Count(second.output(), "msg=stopped") == len(ports) })
}

func TestLocalEnsembleStopsIfAMemberCannotStart(t *testing.T) {
	ports := reserveEnsemblePorts(t)
	serve(t, t.TempDir(), portFlag(ports[1])).await("is serving")
	r := serve(t, t.TempDir(), "--local-ensemble=3", portFlag(ports[0]))
	if r.status() != 1 || listening(ports[0].Addr()) || listening(ports[2].Addr()) {
		t.Fatalf("it ended with status %d, or left a member running", r.status())
	}
	r.await("server 2 failed")
}
