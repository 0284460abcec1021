package server

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"log/slog"
	"math"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"example.com/warren/internal/machine"
	"example.com/warren/internal/proto"
	"example.com/warren/internal/state"
	"example.com/warren/test/wire"
)

const timeout = 12 * time.Second

var (
	ping         = wire.Build(proto.OpPing)
	closeSession = wire.Build(proto.OpCloseSession)
	megabyte     = make([]byte, 1_000_000)
	// aliceOnly needs a caller that has signed in.
	aliceOnly = []proto.ACL{{Perms: proto.PermAll, Scheme: "auth"}}
	asAlice   = wire.Auth("digest", "alice:secret")
)

func create(path string) wire.Request { return wire.Create(path, nil, proto.ModePersistent) }

func set(path, data string) wire.Request { return wire.SetData(path, []byte(data)) }

// rig runs a Server in one goroutine. It is the server's clock and log.
type rig struct {
	t       testing.TB
	server  *Server
	state   *state.State
	shared  machine.Shared
	now     time.Duration
	clients []*client
	jobs    []func()
	// While stalled, what is submitted stays in unapplied.
	unapplied []byte
	stalled   bool
	// These count the calls of Stage.
	uncarried, carried int
	log                bytes.Buffer
}

func newRig(t testing.TB, adjust ...func(*Options)) *rig {
	r := &rig{t: t, state: state.New(), now: time.Hour}
	opts := Options{
		ServerID: 1, MinTimeout: 4 * time.Second, MaxTimeout: 40 * time.Second, MaxFrame: proto.DefaultMaxFrame,
		HistoryBytes: 4 << 20, Flags: state.AllowTTL, Clock: r, Logger: slog.New(slog.NewTextHandler(&r.log, nil)),
	}
	for _, f := range adjust {
		f(&opts)
	}
	r.server = New(opts, &r.shared, r)
	r.replace()
	r.server.SetServing(true)
	t.Cleanup(func() {
		r.server.DropConnections()
		r.settle()
	})
	return r
}

func (r *rig) Now() time.Duration {
	r.now++
	return r.now
}

func (r *rig) WallMs() int64          { return 1_700_000_000_000 + r.now.Milliseconds() }
func (r *rig) Submit(commands []byte) { r.unapplied = append(r.unapplied, commands...) }
func (r *rig) Backlog() int           { return len(r.unapplied) }

// Stage holds the commands back until its errand is run, as a sleeping core would.
func (r *rig) Stage(commands []byte) (errand func()) {
	r.Submit(commands)
	r.uncarried++
	return func() { r.uncarried, r.carried = r.uncarried-1, r.carried+1 }
}

type sink struct{ *Server }

func (sink) Reconfig(*state.Caller, []byte, bool) proto.Code { return proto.ReconfigDisabled }

func (r *rig) replace() {
	r.shared.Lock()
	r.server.Begin()
	r.shared.Set(r.state, state.Rules)
	r.server.Replaced()
	r.shared.Unlock()
	r.server.Flush()
}

// apply runs what has been submitted so far, even while stalled.
func (r *rig) apply() {
	batch := r.unapplied
	r.unapplied = nil
	r.shared.Lock()
	defer r.server.Flush()
	defer r.shared.Unlock() // A test may fail while a transaction stands aside.
	r.server.Begin()
	r.state.Apply(1, r.WallMs(), state.Rules, batch, sink{r.server})
}

// settle does everything that can happen without time passing.
func (r *rig) settle() {
	for busy := true; busy; {
		busy = false
		for _, c := range r.clients {
			busy = c.step() || busy
		}
		jobs := r.jobs
		r.jobs = nil
		for _, job := range jobs {
			job()
			busy = true
		}
		if len(r.unapplied) > 0 && !r.stalled && r.uncarried == 0 {
			r.apply()
			busy = true
		}
	}
}

func (r *rig) stall(stalled bool) {
	r.stalled = stalled
	r.settle()
}

func (r *rig) pass(d time.Duration) {
	for end := r.now + d; r.now < end; {
		r.now += 100 * time.Millisecond
		r.server.Tick()
		r.settle()
	}
}

func (r *rig) renewals(c *client) uint64 {
	session, _ := r.state.Session(c.session.Session)
	return session.Renewals
}

func (r *rig) expire(c *client) {
	r.Submit(state.AppendExpire(nil, c.session.Session, 1, r.renewals(c)))
	r.settle()
}

// logged checks that since the last call there was one line for each of the causes.
func (r *rig) logged(causes ...string) {
	r.t.Helper()
	lines := slices.Collect(strings.Lines(r.log.String()))
	if !slices.EqualFunc(lines, causes, strings.Contains) {
		r.t.Fatalf("the log has %q, want a line for each of %q", lines, causes)
	}
	r.log.Reset()
}

// client is the far end of a connection, and its Socket.
type client struct {
	rig     *rig
	conn    *Conn
	session proto.ConnectResponse
	xid     int32

	unsent          []byte
	offered, paused bool
	// room is how many more bytes the client will read.
	room           int
	later, inbox   []byte
	closed, reaped bool
	deaf           bool
}

func (c *client) TryWrite(b []byte) int {
	n := min(len(b), c.room)
	c.inbox, c.room = append(c.inbox, b[:n]...), c.room-n
	return n
}

func (c *client) WriteLater(b []byte)     { c.later = b }
func (c *client) Resume()                 { c.paused, c.offered = false, false }
func (c *client) Deaf(time.Duration) bool { return c.deaf }
func (c *client) Then(work func())        { c.rig.jobs = append(c.rig.jobs, work) }
func (c *client) Close()                  { c.closed = true }

func (c *client) Go(work func()) (started bool) {
	if !c.reaped {
		c.rig.jobs = append(c.rig.jobs, work)
	}
	return !c.reaped
}

func (c *client) step() (busy bool) {
	switch {
	case c.reaped:
		return false
	case c.closed:
		c.reaped = true
		c.conn.Closed()
	case len(c.later) > 0 && c.room > 0:
		if c.later = c.later[c.TryWrite(c.later):]; len(c.later) == 0 {
			c.conn.Written()
		}
	case !c.offered && !c.paused:
		c.offered = true
		used, paused := c.conn.Input(c.unsent)
		c.unsent, c.paused = c.unsent[used:], paused && c.offered
	default:
		return false
	}
	return true
}

// dialFrom returns nil if the server refuses.
func (r *rig) dialFrom(ip string) *client {
	c := &client{rig: r, room: math.MaxInt}
	if c.conn = r.server.Accept(c, netip.AddrPortFrom(netip.MustParseAddr(ip), 40000)); c.conn == nil {
		return nil
	}
	r.clients = append(r.clients, c)
	return c
}

func (r *rig) dial() *client { return r.dialFrom("127.0.0.1") }

// greet leaves session zero if no answer comes.
func (r *rig) greet(hello proto.ConnectRequest) *client {
	c := r.dial()
	c.write(hello.AppendFrame(nil))
	c.takeSession()
	return c
}

func (c *client) takeSession() {
	if frame := c.frame(); frame != nil {
		d := proto.NewDecoder(frame)
		c.session = d.ConnectResponse()
	}
}

// open starts a session and makes the requests, which must succeed.
func (r *rig) open(requests ...wire.Request) *client {
	r.t.Helper()
	c := r.greet(wire.NewSession(timeout))
	if c.session.Session == 0 {
		r.t.Fatal("no session was granted")
	}
	for _, request := range requests {
		c.do(request)
	}
	return c
}

func (c *client) resumption() proto.ConnectRequest {
	return (&wire.Conn{Session: c.session}).Resumption()
}

func (c *client) hangUp() {
	c.closed = true
	c.rig.settle()
}

func (c *client) write(b []byte) {
	c.unsent, c.offered = append(c.unsent, b...), false
	c.rig.settle()
}

func (c *client) encode(requests ...wire.Request) (b []byte) {
	for _, request := range requests {
		c.xid++
		frame, start := proto.BeginRequest(b, c.xid, request.Op)
		b = proto.EndFrame(append(frame, request.Body...), start)
	}
	return b
}

// send writes the requests in one piece.
func (c *client) send(requests ...wire.Request) { c.write(c.encode(requests...)) }

func (c *client) frame() []byte {
	if len(c.inbox) < 4 || len(c.inbox) < 4+int(binary.BigEndian.Uint32(c.inbox)) {
		return nil
	}
	end := 4 + binary.BigEndian.Uint32(c.inbox)
	frame := c.inbox[4:end]
	c.inbox = c.inbox[end:]
	return frame
}

func (c *client) replies() (replies []wire.Reply) {
	for frame := c.frame(); frame != nil; frame = c.frame() {
		d := proto.NewDecoder(frame)
		replies = append(replies, wire.Reply{ReplyHeader: d.ReplyHeader(), Body: d.Rest()})
	}
	return replies
}

// hears checks all that has come since the last call, such as "OK, changed /a, closed".
func (c *client) hears(want string) []wire.Reply {
	c.rig.t.Helper()
	replies, heard := c.replies(), []string{}
	for _, reply := range replies {
		heard = append(heard, describe(reply))
	}
	if c.closed {
		heard = append(heard, "closed")
	}
	if got := strings.Join(heard, ", "); got != want {
		c.rig.t.Fatalf("heard %.500q, want %q; log: %s", got, want, &c.rig.log)
	}
	return replies
}

// gets is send, then hears.
func (c *client) gets(want string, requests ...wire.Request) []wire.Reply {
	c.rig.t.Helper()
	c.send(requests...)
	return c.hears(want)
}

func (c *client) do(request wire.Request) wire.Reply {
	c.rig.t.Helper()
	return c.gets("OK", request)[0]
}

var (
	eventNames  = []string{1: "created", "deleted", "changed", "children"}
	changeSigns = []string{1: "+", "-", "=", "@"}
	frameNames  = []string{1: "txn", "listing", "progress", "end"}
)

func describe(reply wire.Reply) string {
	switch d := reply.Decoder(); {
	case reply.Xid == proto.XidEvent:
		event, _ := reply.Event()
		return eventNames[event.Type] + " " + event.Path
	case reply.Xid == proto.XidFeed && reply.Code == proto.OK:
		text := frameNames[d.FeedHeader().Kind]
		for _, change := range d.Changes() {
			text += fmt.Sprintf(" %s%s", changeSigns[change.Type], change.Path)
		}
		return text
	}
	return reply.Code.String()
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s is %v, want %v", what, got, want)
	}
}
