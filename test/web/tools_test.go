//go:build interop

package web

import (
	"os/exec"
	"testing"

	"example.com/warren/warrentest"
)

const readers = `
import sys
hosts = sys.argv.pop()  # zktop parses the arguments when it is imported.
import zktop
from kazoo.client import KazooClient

client = KazooClient(hosts, timeout=60)
client.start(timeout=120)
print(client.server_version(), client.command(b"isro"))
servers = [zktop.ZKServer(host, i) for i, host in enumerate(hosts.split(","))]
print(sorted(s.mode for s in servers), {s.version for s in servers}, {s.node_count for s in servers})
print(sum(c.interest_ops == "1" and int(c.recved) >= 0 for s in servers for c in s.sessions))
client.stop()
`

func TestZktopAndKazooReadTheWords(t *testing.T) {
	server := warrentest.Start(t, warrentest.Members(3))
	out, err := exec.CommandContext(t.Context(), "/usr/bin/python3", "-c", readers, server.Hosts()).CombinedOutput()
	const want = "(3, 9, 5) rw\n['follower', 'follower', 'leader'] {'3.9.5'} {'5'}\n1\n"
	if err != nil || string(out) != want {
		t.Errorf("this needs Debian's zktop and python3-kazoo; got %v:\n%s", err, out)
	}
}
