// Package wire is a raw ZooKeeper client for tests. It sends exactly what it is told: no pings, no
// retries, no checks of its own. A Conn is for one goroutine.
package wire

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"example.com/warren/internal/proto"
)

const (
	defaultTimeout = time.Minute
	maxReply       = 256 << 20
)

// ErrExpired is a handshake's answer that the session is gone.
var ErrExpired = errors.New("session expired")

// Conn is a connection to a server.
type Conn struct {
	net.Conn
	// Session is the answer to the handshake.
	Session proto.ConnectResponse
	// LastZxid is the highest zxid of any reply.
	LastZxid int64
	// Timeout bounds each read and write. It starts at a minute.
	Timeout time.Duration

	reader *bufio.Reader
	xid    int32
	events []Event
}

// Reply is a frame from the server: a reply or a notification.
type Reply struct {
	proto.ReplyHeader
	Body []byte
}

// Event is a notification.
type Event struct {
	Type  proto.EventType
	State int32
	Path  string
	Zxid  int64
}

// Decoder reads the body.
func (r Reply) Decoder() *proto.Decoder {
	d := proto.NewDecoder(r.Body)
	return &d
}

// Event reads a frame whose Xid is proto.XidEvent.
func (r Reply) Event() (Event, error) {
	d := r.Decoder()
	e := Event{Type: proto.EventType(d.Int()), State: d.Int(), Path: d.Text(), Zxid: r.Zxid}
	return e, d.Err()
}

// Wrap takes over a connection, such as one with TLS, before its handshake.
func Wrap(conn net.Conn) *Conn {
	return &Conn{Conn: conn, Timeout: defaultTimeout, reader: bufio.NewReader(conn)}
}

// Dial connects without a handshake.
func Dial(addr string) (*Conn, error) {
	conn, err := net.DialTimeout("tcp", addr, defaultTimeout)
	if err != nil {
		return nil, err
	}
	return Wrap(conn), nil
}

// Open starts a new session.
func Open(addr string, sessionTimeout time.Duration) (*Conn, error) {
	return Connect(addr, NewSession(sessionTimeout))
}

// NewSession is the handshake that asks for a new session.
func NewSession(timeout time.Duration) proto.ConnectRequest {
	return proto.ConnectRequest{
		TimeoutMs: int32(timeout.Milliseconds()), Password: make([]byte, proto.PasswordSize), HasReadOnly: true,
	}
}

// Resumption is the handshake that moves c's session to a new connection.
func (c *Conn) Resumption() proto.ConnectRequest {
	s := c.Session
	return proto.ConnectRequest{
		LastZxid: c.LastZxid, TimeoutMs: s.TimeoutMs, Session: s.Session, Password: s.Password[:], HasReadOnly: true,
	}
}

// Connect dials and shakes hands.
func Connect(addr string, hello proto.ConnectRequest) (*Conn, error) {
	c, err := Dial(addr)
	if err != nil {
		return nil, err
	}
	if err := c.Handshake(hello); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// Handshake sends hello and sets Session. It returns ErrExpired if the server says so.
func (c *Conn) Handshake(hello proto.ConnectRequest) error {
	if err := c.WriteRaw(hello.AppendFrame(nil)); err != nil {
		return err
	}
	frame, err := c.ReadFrame()
	if err != nil {
		return fmt.Errorf("handshake: %w", err)
	}
	d := proto.NewDecoder(frame)
	c.Session, c.LastZxid = d.ConnectResponse(), hello.LastZxid
	if d.Err() == nil && c.Session.TimeoutMs <= 0 {
		return ErrExpired
	}
	return d.Err()
}

// WriteRaw writes bytes as they are.
func (c *Conn) WriteRaw(b []byte) error {
	if err := c.SetWriteDeadline(time.Now().Add(c.Timeout)); err != nil {
		return err
	}
	_, err := c.Write(b)
	return err
}

// ReadFrame returns the next frame without its length.
func (c *Conn) ReadFrame() ([]byte, error) {
	if err := c.SetReadDeadline(time.Now().Add(c.Timeout)); err != nil {
		return nil, err
	}
	var size uint32
	if err := binary.Read(c.reader, binary.BigEndian, &size); err != nil {
		return nil, err
	}
	if size > maxReply {
		return nil, fmt.Errorf("a frame of %d bytes: is this a ZooKeeper port?", size)
	}
	frame := make([]byte, size)
	_, err := io.ReadFull(c.reader, frame)
	return frame, err
}

// Send writes a request and returns its xid: the reserved one of its opcode, or else the next.
func (c *Conn) Send(r Request) (xid int32, err error) {
	switch r.Op {
	case proto.OpPing:
		xid = proto.XidPing
	case proto.OpAuth:
		xid = proto.XidAuth
	case proto.OpSetWatches, proto.OpSetWatches2:
		xid = proto.XidSetWatches
	default:
		c.xid++
		xid = c.xid
	}
	frame, start := proto.BeginRequest(nil, xid, r.Op)
	return xid, c.WriteRaw(proto.EndFrame(append(frame, r.Body...), start))
}

// Receive returns the next frame, be it a reply or a notification.
func (c *Conn) Receive() (Reply, error) {
	frame, err := c.ReadFrame()
	if err != nil {
		return Reply{}, err
	}
	d := proto.NewDecoder(frame)
	r := Reply{ReplyHeader: d.ReplyHeader(), Body: d.Rest()}
	if r.Xid != proto.XidEvent {
		c.LastZxid = max(c.LastZxid, r.Zxid)
	}
	return r, d.Err()
}

// Await returns the next reply, which must have that xid. Notifications before it are kept for
// TakeEvents and NextEvent.
func (c *Conn) Await(xid int32) (Reply, error) {
	for {
		r, err := c.Receive()
		if err != nil || r.Xid == xid {
			return r, err
		}
		if err := c.keepEvent(r); err != nil {
			return r, err
		}
	}
}

func (c *Conn) keepEvent(r Reply) error {
	if r.Xid != proto.XidEvent {
		return fmt.Errorf("unexpected reply %+v", r.ReplyHeader)
	}
	event, err := r.Event()
	c.events = append(c.events, event)
	return err
}

// Call is Send, then Await. The error is the connection's; the server's is the reply's Code.
func (c *Conn) Call(r Request) (Reply, error) {
	xid, err := c.Send(r)
	if err != nil {
		return Reply{}, err
	}
	return c.Await(xid)
}

// Do is Call with any code but OK as an error.
func (c *Conn) Do(r Request) (Reply, error) {
	reply, err := c.Call(r)
	if err == nil && reply.Code != proto.OK {
		err = fmt.Errorf("%v: %v", r.Op, reply.Code)
	}
	return reply, err
}

// TakeEvents returns and forgets the notifications that came before replies.
func (c *Conn) TakeEvents() []Event {
	events := c.events
	c.events = nil
	return events
}

// NextEvent returns the oldest notification not yet taken, waiting for one if need be.
func (c *Conn) NextEvent() (Event, error) {
	if len(c.events) == 0 {
		r, err := c.Receive()
		if err == nil {
			err = c.keepEvent(r)
		}
		if err != nil {
			return Event{}, err
		}
	}
	event := c.events[0]
	c.events = c.events[1:]
	return event, nil
}

// FourLetter sends a four-letter word and returns the answer.
func FourLetter(addr, word string) (string, error) {
	return FourLetterWithin(addr, word, defaultTimeout)
}

// FourLetterWithin is FourLetter with a time limit of the caller's.
func FourLetterWithin(addr, word string, limit time.Duration) (string, error) {
	conn, err := net.DialTimeout("tcp", addr, limit)
	if err != nil {
		return "", err
	}
	defer conn.Close()
	if err := conn.SetDeadline(time.Now().Add(limit)); err != nil {
		return "", err
	}
	if _, err := io.WriteString(conn, word); err != nil {
		return "", err
	}
	answer, err := io.ReadAll(conn)
	return string(answer), err
}
