package proto

const (
	// DefaultMaxFrame is the default of jute.maxbuffer, the bound on a request frame.
	DefaultMaxFrame = 1<<20 - 1
	// PasswordSize is fixed: the C client reads the handshake into a buffer made for it.
	PasswordSize = 16
	// StatSize is the length of an encoded Stat.
	StatSize = 68
	// ReplyHeaderSize is the length of an encoded ReplyHeader.
	ReplyHeaderSize = 16

	stateConnected = 3
)

// Stat is a node's metadata as clients see it.
type Stat struct {
	Czxid, Mzxid, Ctime, Mtime  int64
	Version, Cversion, Aversion int32
	EphemeralOwner              int64
	DataLength, NumChildren     int32
	Pzxid                       int64
}

// AppendStat appends s.
func AppendStat(b []byte, s *Stat) []byte {
	b = AppendLong(AppendLong(AppendLong(AppendLong(b, s.Czxid), s.Mzxid), s.Ctime), s.Mtime)
	b = AppendInt(AppendInt(AppendInt(b, s.Version), s.Cversion), s.Aversion)
	b = AppendLong(b, s.EphemeralOwner)
	return AppendLong(AppendInt(AppendInt(b, s.DataLength), s.NumChildren), s.Pzxid)
}

// Stat reads a Stat.
func (d *Decoder) Stat() Stat {
	return Stat{
		Czxid: d.Long(), Mzxid: d.Long(), Ctime: d.Long(), Mtime: d.Long(),
		Version: d.Int(), Cversion: d.Int(), Aversion: d.Int(), EphemeralOwner: d.Long(),
		DataLength: d.Int(), NumChildren: d.Int(), Pzxid: d.Long(),
	}
}

// Perm is a set of permissions.
type Perm int32

// The permissions.
const (
	PermRead Perm = 1 << iota
	PermWrite
	PermCreate
	PermDelete
	PermAdmin
	PermAll Perm = 31
)

// Identity is who a connection has proved to be, under one scheme.
type Identity struct{ Scheme, ID string }

// ACL grants permissions to the identities that match Scheme and ID.
type ACL struct {
	Perms      Perm
	Scheme, ID string
}

// OpenACL returns the list that lets anyone do anything.
func OpenACL() []ACL { return []ACL{{Perms: PermAll, Scheme: "world", ID: "anyone"}} }

// AppendACLs appends a vector of entries.
func AppendACLs(b []byte, acl []ACL) []byte {
	b = AppendInt(b, int32(len(acl)))
	for _, a := range acl {
		b = AppendString(AppendString(AppendInt(b, int32(a.Perms)), a.Scheme), a.ID)
	}
	return b
}

// ACLs reads a vector of entries into new memory. Null gives nil.
func (d *Decoder) ACLs() []ACL {
	n := d.Count(12)
	if n < 0 {
		return nil
	}
	acl := make([]ACL, n)
	for i := range acl {
		acl[i] = ACL{Perms: Perm(d.Int()), Scheme: d.Text(), ID: d.Text()}
	}
	return acl
}

// ConnectRequest is a connection's first frame.
type ConnectRequest struct {
	LastZxid  int64
	TimeoutMs int32
	Session   int64
	Password  []byte
	ReadOnly  bool
	// HasReadOnly is false for clients that leave the last byte out.
	HasReadOnly bool
}

// AppendFrame appends r as a whole frame.
func (r *ConnectRequest) AppendFrame(b []byte) []byte {
	b, start := BeginFrame(b)
	b = AppendInt(AppendLong(AppendInt(b, 0), r.LastZxid), r.TimeoutMs)
	b = AppendBuffer(AppendLong(b, r.Session), r.Password)
	if r.HasReadOnly {
		b = AppendBool(b, r.ReadOnly)
	}
	return EndFrame(b, start)
}

// ConnectRequest reads a handshake. Its password aliases the input.
func (d *Decoder) ConnectRequest() ConnectRequest {
	d.Int() // Apache does not check the protocol version either.
	r := ConnectRequest{LastZxid: d.Long(), TimeoutMs: d.Int(), Session: d.Long(), Password: d.Buffer()}
	r.HasReadOnly = len(d.rest) > 0
	r.ReadOnly = r.HasReadOnly && d.Bool()
	return r
}

// ConnectResponse answers a ConnectRequest. A zero Session means expired.
type ConnectResponse struct {
	TimeoutMs int32
	Session   int64
	Password  [PasswordSize]byte
	ReadOnly  bool
	// HasReadOnly must echo the request's.
	HasReadOnly bool
}

// AppendFrame appends r as a whole frame.
func (r *ConnectResponse) AppendFrame(b []byte) []byte {
	b, start := BeginFrame(b)
	b = AppendBuffer(AppendLong(AppendInt(AppendInt(b, 0), r.TimeoutMs), r.Session), r.Password[:])
	if r.HasReadOnly {
		b = AppendBool(b, r.ReadOnly)
	}
	return EndFrame(b, start)
}

// ConnectResponse reads the answer to a handshake.
func (d *Decoder) ConnectResponse() ConnectResponse {
	d.Int()
	r := ConnectResponse{TimeoutMs: d.Int(), Session: d.Long()}
	copy(r.Password[:], d.Buffer())
	r.HasReadOnly = len(d.rest) > 0
	r.ReadOnly = r.HasReadOnly && d.Bool()
	return r
}

// BeginRequest appends a frame's length and a request header. Append the body, then call EndFrame.
func BeginRequest(b []byte, xid int32, op Op) (out []byte, start int) {
	b, start = BeginFrame(b)
	return AppendInt(AppendInt(b, xid), int32(op)), start
}

// ReplyHeader opens every frame from the server after the handshake.
type ReplyHeader struct {
	Xid  int32
	Zxid int64
	Code Code
}

// BeginReply appends a frame's length and h. Append the body, then call EndFrame.
func BeginReply(b []byte, h ReplyHeader) (out []byte, start int) {
	b, start = BeginFrame(b)
	return AppendInt(AppendLong(AppendInt(b, h.Xid), h.Zxid), int32(h.Code)), start
}

// ReplyHeader reads a reply's header.
func (d *Decoder) ReplyHeader() ReplyHeader {
	return ReplyHeader{Xid: d.Int(), Zxid: d.Long(), Code: Code(d.Int())}
}

// AppendEventFrame appends a whole notification.
func AppendEventFrame(b []byte, zxid int64, event EventType, path string) []byte {
	b, start := BeginReply(b, ReplyHeader{Xid: XidEvent, Zxid: zxid})
	return EndFrame(AppendString(AppendInt(AppendInt(b, int32(event)), stateConnected), path), start)
}

// MultiHeader precedes each entry of a multi, in both directions.
type MultiHeader struct {
	Op   Op
	Done bool
	Code Code
}

// AppendMultiHeader appends the header of an entry. Requests use code -1.
func AppendMultiHeader(b []byte, op Op, code Code) []byte {
	return AppendInt(AppendBool(AppendInt(b, int32(op)), false), int32(code))
}

// AppendMultiEnd appends the marker after the last entry.
func AppendMultiEnd(b []byte) []byte { return AppendInt(AppendBool(AppendInt(b, -1), true), -1) }

// MultiHeader reads the header of an entry, or the end marker.
func (d *Decoder) MultiHeader() MultiHeader {
	return MultiHeader{Op: Op(d.Int()), Done: d.Bool(), Code: Code(d.Int())}
}
