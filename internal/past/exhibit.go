package past

import (
	"context"
	"fmt"
	"math"
	"net"
	"net/netip"
	"time"

	"example.com/warren/internal/machine"
	"example.com/warren/internal/proto"
	"example.com/warren/internal/server"
	"example.com/warren/internal/state"
)

// ExhibitHost is the address that an Exhibit answers to.
const ExhibitHost = "past:2181"

// Exhibit serves a state to read-only clients in this process. It is a real server
// that never gets a leader, so nothing is written, expired or reaped. It checks no
// ACL, as its clients can read the files.
type Exhibit struct{ network server.Network }

// NewExhibit uses the state until Close.
func NewExhibit(st *state.State) *Exhibit {
	shared, clock := &machine.Shared{}, &exhibitClock{start: time.Now()}
	s := server.New(server.Options{
		MinTimeout: time.Second, MaxTimeout: math.MaxInt32 * time.Millisecond, MaxFrame: proto.DefaultMaxFrame,
		ReadOnlyMode: true, Flags: state.Super, Clock: clock,
	}, shared, noLog{})
	shared.Lock()
	shared.Set(st, state.Rules)
	s.Replaced()
	shared.Unlock()
	clock.start = clock.start.Add(-time.Hour) // A server turns read-only after a while without a leader.
	return &Exhibit{server.Network{Server: s}}
}

// Dial is a client's dialer.
func (e *Exhibit) Dial(_ context.Context, _, address string) (net.Conn, error) {
	if address != ExhibitHost {
		return nil, fmt.Errorf("this shell shows the past, and cannot connect to %s", address)
	}
	near, far := net.Pipe()
	e.network.Serve(far, netip.AddrPortFrom(netip.IPv6Loopback(), 0), server.Port{Plain: true})
	return near, nil
}

// Close ends the connections.
func (e *Exhibit) Close() { e.network.Close() }

type exhibitClock struct{ start time.Time }

func (c *exhibitClock) Now() time.Duration { return time.Since(c.start) }
func (*exhibitClock) WallMs() int64        { return time.Now().UnixMilli() }

type noLog struct{}

func (noLog) Submit([]byte)       {}
func (noLog) Stage([]byte) func() { return func() {} }
func (noLog) Backlog() int        { return 0 }
