//go:build faults

package faults

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"example.com/warren/test/harness"
)

// Servers 1 and 2 listen on 0.0.0.0, which only a private network makes harmless. Server 3 listens on its name.
func TestPeerChangesItsAddressUnderOneName(t *testing.T) {
	inNamespaces(t, func() {
		hosts := filepath.Join(t.TempDir(), "hosts")
		place := func(third string) {
			must(t, os.WriteFile(hosts, []byte("127.0.0.11 s1.test\n127.0.0.12 s2.test\n"+third+" s3.test\n"), 0o600))
		}
		place("127.0.0.13")
		must(t, unix.Mount(hosts, "/etc/hosts", "", unix.MS_BIND, ""))
		e := harness.StartWarren(t, harness.Options{Members: 3, MemberConfig: func(m *harness.Member) (lines []string) {
			for _, peer := range m.Peers() {
				host := fmt.Sprintf("s%d.test", peer.ID)
				if peer == m && m.ID != 3 {
					host = "0.0.0.0"
				}
				lines = append(lines, fmt.Sprintf("server.%d=%s", peer.ID, strings.Replace(peer.ServerSpec(), "127.0.0.1", host, 1)))
			}
			return lines
		}})
		e.Members[2].Kill()
		place("127.0.0.23")
		must(t, e.Start())
		e.Members[0].Kill()
		ensure(t, connect(t, e.Members[2].Addr), "/moved", nil)
	})
}
