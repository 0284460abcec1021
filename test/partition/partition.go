// Package partition puts a loopback proxy on each link between the servers of
// an ensemble, so that a test can silence any of them in either direction.
package partition

import (
	"fmt"
	"net"
	"strings"
	"sync"
	"testing"

	"example.com/warren/test/harness"
)

type direction struct{ from, to int }

// Network holds back the bytes of a blocked direction, and its close, until
// Heal. As on a real network, they may then arrive very late.
type Network struct {
	t       testing.TB
	running sync.WaitGroup

	mu      sync.Mutex
	changed *sync.Cond
	blocked map[direction]bool
}

// New returns a network that ends with the test. Call it before the ensemble is made.
func New(t testing.TB) *Network {
	n := &Network{t: t, blocked: map[direction]bool{}}
	n.changed = sync.NewCond(&n.mu)
	t.Cleanup(func() {
		n.Heal()
		n.running.Wait()
	})
	return n
}

// MemberConfig is for harness.Options. It has m reach each peer through a proxy of its own.
func (n *Network) MemberConfig(m *harness.Member) (lines []string) {
	for _, peer := range m.Peers() {
		if peer == m {
			continue
		}
		listener, err := net.Listen("tcp", harness.NewPort(n.t).Addr())
		harness.Must(n.t, err)
		n.t.Cleanup(func() { listener.Close() })
		n.running.Go(func() { n.accept(listener, m, peer) })
		spec := strings.Replace(peer.ServerSpec(), peer.PeerAddr, listener.Addr().String(), 1)
		lines = append(lines, fmt.Sprintf("server.%d=%s", peer.ID, spec))
	}
	return lines
}

// Block silences what one member sends to another.
func (n *Network) Block(from, to *harness.Member) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.blocked[direction{from.ID, to.ID}] = true
}

// Isolate silences both directions between m and each of its peers.
func (n *Network) Isolate(m *harness.Member) {
	for _, peer := range m.Peers() {
		n.Block(m, peer)
		n.Block(peer, m)
	}
}

// Heal opens every direction.
func (n *Network) Heal() {
	n.mu.Lock()
	defer n.mu.Unlock()
	clear(n.blocked)
	n.changed.Broadcast()
}

func (n *Network) accept(listener net.Listener, from, to *harness.Member) {
	for {
		near, err := listener.Accept()
		if err != nil {
			return
		}
		far, err := net.Dial("tcp", to.PeerAddr)
		if err != nil {
			near.Close()
			continue
		}
		n.running.Go(func() { n.pump(near, far, direction{from.ID, to.ID}) })
		n.running.Go(func() { n.pump(far, near, direction{to.ID, from.ID}) })
	}
}

func (n *Network) pump(from, to net.Conn, d direction) {
	defer to.Close()
	buffer := make([]byte, 32<<10)
	for {
		size, err := from.Read(buffer)
		n.mu.Lock()
		for n.blocked[d] {
			n.changed.Wait()
		}
		n.mu.Unlock()
		if err != nil {
			return
		}
		if _, err := to.Write(buffer[:size]); err != nil {
			return
		}
	}
}
