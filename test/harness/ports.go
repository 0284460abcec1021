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
		if p, free := ClaimPort(firstPort + (start+i)%portCount); free {
			return p, nil
		}
	}
	return nil, errors.New("no free port on loopback")
}

// ClaimPort claims one particular port, if it is free.
func ClaimPort(number int) (p *Port, free bool) {
	p = &Port{Number: number}
	var err error
	if p.claim, err = net.ListenPacket("udp", p.Addr()); err != nil {
		return nil, false
	}
	// A dial, because a child forked meanwhile would keep a trial listener open until its exec.
	if conn, err := net.Dial("tcp", p.Addr()); err == nil {
		conn.Close()
		p.Release()
		return nil, false
	}
	return p, true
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
