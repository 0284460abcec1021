package server

import (
	"net"
	"net/netip"
	"sync/atomic"
	"testing"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// The applier may be in the middle of a flush when the network closes.
func TestClosedNetworkStartsNoGoroutine(t *testing.T) {
	n := &Network{Server: newRig(t).server}
	near, far := net.Pipe()
	defer far.Close()
	n.Serve(near, netip.MustParseAddrPort("127.0.0.1:1"), Port{Plain: true})
	socket := n.Server.conns.all()[0].socket
	n.Close()
	var ran atomic.Bool
	socket.Go(func() { ran.Store(true) })
	n.running.Wait()
	equal(t, "work after the close", ran.Load(), false)
}

func TestASocketWithNoPollerRunsItsErrand(t *testing.T) {
	n := &Network{Server: newRig(t).server}
	near, far := net.Pipe()
	defer far.Close()
	n.Serve(near, netip.MustParseAddrPort("127.0.0.1:1"), Port{Plain: true})
	var ran atomic.Bool
	n.Server.conns.all()[0].socket.Then(func() { ran.Store(true) })
	n.Close()
	equal(t, "the errand's having run", ran.Load(), true)
}
