//go:build linux

package main

import (
	"encoding/binary"
	"fmt"
	"net/netip"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"example.com/warren/test/harness"
)

// network carries the packets between members over links of a chosen rate and
// delay, so that the kernel's TCP meets them as it would a real link. Clients stay on loopback.
//
// Every member listens at ownAddress, and member A knows member B as 10.9.A.B. That
// is routed to a tun device, from which each packet returns with its two addresses
// swapped. It then arrives at ownAddress, with its checksums intact, and so does its answer.
type network struct {
	tun   *os.File
	shape atomic.Pointer[shape]
	// listener gives the member that listens on a port.
	listener sync.Map
}

const ownAddress = "10.9.0.1"

// shape holds for each direction of each link. A rate of 0 is no limit.
type shape struct {
	bitsPerSecond float64
	roundTrip     time.Duration
}

// A link drops the packets that would wait longer than maxQueueing, or beyond maxPackets.
const maxQueueing, maxPackets = 100 * time.Millisecond, 1 << 16

// startLinked starts three members on a network of the given shape.
func (t *trial) startLinked(initial shape) (*harness.Ensemble, *network, error) {
	n := &network{}
	n.shape.Store(&initial)
	if err := n.open(); err != nil {
		return nil, nil, fmt.Errorf("make a tun device: %w", err)
	}
	var running sync.WaitGroup
	running.Go(n.route)
	t.cleanup(func() {
		n.tun.Close()
		running.Wait()
	})
	// Apache gives a follower initLimit to catch up.
	e, err := t.start(harness.Options{Members: 3, MemberConfig: n.memberConfig, Config: []string{"initLimit=300"}})
	return e, n, err
}

func (n *network) open() error {
	const device = "links"
	request, err := unix.NewIfreq(device)
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_TUN | unix.IFF_NO_PI)
	fd, err := unix.Open("/dev/net/tun", unix.O_RDWR|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	err = unix.IoctlIfreq(fd, unix.TUNSETIFF, request)
	n.tun = os.NewFile(uintptr(fd), device)
	if err == nil {
		err = ip("address", "add", ownAddress+"/16", "dev", device)
	}
	if err == nil {
		err = ip("link", "set", device, "up", "txqueuelen", "10000")
	}
	if err != nil {
		n.tun.Close()
	}
	return err
}

func (n *network) memberConfig(m *harness.Member) (lines []string) {
	for _, addr := range []string{m.PeerAddr, m.ElectionAddr} {
		n.listener.Store(netip.MustParseAddrPort(addr).Port(), byte(m.ID))
	}
	for _, peer := range m.Peers() {
		host := fmt.Sprintf("10.9.%d.%d", m.ID, peer.ID)
		if peer == m {
			host = ownAddress
		}
		lines = append(lines, fmt.Sprintf("server.%d=%s", peer.ID, strings.Replace(peer.ServerSpec(), "127.0.0.1", host, 1)))
	}
	return lines
}

type packet struct {
	bytes []byte
	due   time.Time
}

// link is one direction between two members.
type link struct {
	inFlight chan packet
	idleAt   time.Time
}

// route runs until the device is closed.
func (n *network) route() {
	var delivering sync.WaitGroup
	defer delivering.Wait()
	links := map[[2]byte]*link{}
	for {
		p := make([]byte, 1500)
		size, err := n.tun.Read(p)
		if err != nil {
			break
		}
		ends, ok := n.reflect(p[:size])
		if !ok {
			continue
		}
		l := links[ends]
		if l == nil {
			l = &link{inFlight: make(chan packet, maxPackets)}
			links[ends] = l
			delivering.Go(func() { n.deliver(l) })
		}
		l.send(p[:size], n.shape.Load())
	}
	for _, l := range links {
		close(l.inFlight)
	}
}

// reflect swaps the addresses of a TCP packet, and says from which member to which it goes.
func (n *network) reflect(p []byte) (ends [2]byte, ok bool) {
	const plainIPv4, protocol, source, destination, destinationPort, shortest = 0x45, 9, 12, 16, 22, 40
	if len(p) < shortest || p[0] != plainIPv4 || p[protocol] != unix.IPPROTO_TCP {
		return ends, false
	}
	from, to := [4]byte(p[source:]), [4]byte(p[destination:])
	copy(p[source:], to[:])
	copy(p[destination:], from[:])
	dialer, listener := to[2], to[3]
	if member, _ := n.listener.Load(binary.BigEndian.Uint16(p[destinationPort:])); member == listener {
		return [2]byte{dialer, listener}, true
	}
	return [2]byte{listener, dialer}, true
}

func (l *link) send(p []byte, s *shape) {
	now := time.Now()
	queueing := max(l.idleAt.Sub(now), 0)
	if queueing > maxQueueing || len(l.inFlight) == cap(l.inFlight) {
		return
	}
	l.idleAt = now.Add(queueing)
	if s.bitsPerSecond > 0 {
		l.idleAt = l.idleAt.Add(time.Duration(float64(8*len(p)) / s.bitsPerSecond * float64(time.Second)))
	}
	l.inFlight <- packet{p, l.idleAt.Add(s.roundTrip / 2)}
}

func (n *network) deliver(l *link) {
	for p := range l.inFlight {
		time.Sleep(time.Until(p.due))
		_, _ = n.tun.Write(p.bytes) // Links lose packets.
	}
}
