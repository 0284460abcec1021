package harness

import (
	"errors"
	"math/rand/v2"
	"net"
	"strconv"
	"testing"
)

// Ports come from below the range that kernels give to outgoing connections (32768 and up), so
// that nothing takes one while its server is down.
const firstPort, portCount = 12000, 20000

// Port is a loopback TCP port that no other user of this package, in any process, is given until
// Release. The claim is a UDP socket of the same number, so it ends with the process.
type Port struct {
	Number int
	claim  net.PacketConn
}

// ReservePort claims a port that nothing listens on.
func ReservePort() (*Port, error) {
	start := rand.IntN(portCount)
	for i := range portCount {
		p := &Port{Number: firstPort + (start+i)%portCount}
		claim, err := net.ListenPacket("udp", p.Addr())
		if err != nil {
			continue
		}
		// A dial, because a child forked meanwhile would keep a trial listener open until its exec.
		if conn, err := net.Dial("tcp", p.Addr()); err == nil {
			conn.Close()
			claim.Close()
			continue
		}
		p.claim = claim
		return p, nil
	}
	return nil, errors.New("no free port on loopback")
}

// NewPort reserves a port until the test ends.
func NewPort(t testing.TB) *Port {
	t.Helper()
	p, err := ReservePort()
	Must(t, err)
	t.Cleanup(p.Release)
	return p
}

// Addr is the port as host:port.
func (p *Port) Addr() string { return "127.0.0.1:" + strconv.Itoa(p.Number) }

// Release gives the port up.
func (p *Port) Release() { p.claim.Close() }
