package proto

// The change feed's records. docs/extensions.md describes them.

// XidFeed marks a pushed frame of a feed. Its header's zxid means nothing, and
// its header's code is OK except in a FeedEnd frame.
const XidFeed int32 = -2000

// FeedFrameTarget is the size past which a server continues in another frame.
const FeedFrameTarget = 256 << 10

// FeedStart says where a feed begins.
type FeedStart int32

// The starting points.
const (
	StartNow FeedStart = iota
	StartAfter
	StartListing
)

// Subscribe is the body of OpSubscribe. The reply is a long: the zxid after
// which the changes start. It precedes every frame of the feed.
type Subscribe struct {
	Feed      int32 // Chosen by the client, unique on its connection.
	Path      string
	Recursive bool
	Start     FeedStart
	AfterZxid int64 // For StartAfter only.
	// Window is the first credit. The server sends while credit is positive, and
	// charges each frame the value of its length prefix.
	Window int32
}

// AppendSubscribe appends s.
func AppendSubscribe(b []byte, s *Subscribe) []byte {
	b = AppendBool(AppendString(AppendInt(b, s.Feed), s.Path), s.Recursive)
	return AppendInt(AppendLong(AppendInt(b, int32(s.Start)), s.AfterZxid), s.Window)
}

// Subscribe reads the body of OpSubscribe into new memory.
func (d *Decoder) Subscribe() Subscribe {
	return Subscribe{
		Feed: d.Int(), Path: d.Text(), Recursive: d.Bool(),
		Start: FeedStart(d.Int()), AfterZxid: d.Long(), Window: d.Int(),
	}
}

// FeedCredit is the body of OpFeedCredit. That of OpUnsubscribe is the feed's
// id alone. Both get an empty OK, even for a feed that has ended.
type FeedCredit struct{ Feed, Bytes int32 }

// AppendFeedCredit appends c.
func AppendFeedCredit(b []byte, c FeedCredit) []byte { return AppendInt(AppendInt(b, c.Feed), c.Bytes) }

// FeedCredit reads the body of OpFeedCredit.
func (d *Decoder) FeedCredit() FeedCredit { return FeedCredit{Feed: d.Int(), Bytes: d.Int()} }

// FeedKind says what a pushed frame holds.
type FeedKind int32

// The kinds of frame.
const (
	// FeedChanges holds changes of the one transaction Zxid.
	FeedChanges FeedKind = iota + 1
	// FeedListing holds nodes as they were at Zxid, as ChangeCreated, parents
	// first. A listing with no node is still one frame.
	FeedListing
	// FeedProgress says that everything up to Zxid has been sent.
	FeedProgress
	// FeedEnd closes the feed for the reason in the header. It needs no credit.
	FeedEnd
)

// FeedHeader opens the body of a pushed frame. A vector of Change follows.
type FeedHeader struct {
	Feed int32
	Kind FeedKind
	Zxid int64
	// Last is false while more frames of the same transaction or listing follow.
	Last bool
}

// ChangeType says what happened to a node.
type ChangeType int32

// The changes.
const (
	ChangeCreated ChangeType = iota + 1
	ChangeDeleted
	ChangeData
	ChangeACL
)

// Change is a node just after one operation. A delete has null data and the node's last Stat.
type Change struct {
	Type ChangeType
	Path string
	Data []byte
	Stat Stat
}

const minChangeSize = 12 + StatSize

// Size is the length of c once encoded.
func (c *Change) Size() int { return minChangeSize + len(c.Path) + len(c.Data) }

// AppendFeedFrame appends a whole pushed frame.
func AppendFeedFrame(b []byte, code Code, h FeedHeader, changes []Change) []byte {
	b, start := BeginReply(b, ReplyHeader{Xid: XidFeed, Zxid: -1, Code: code})
	b = AppendBool(AppendLong(AppendInt(AppendInt(b, h.Feed), int32(h.Kind)), h.Zxid), h.Last)
	b = AppendInt(b, int32(len(changes)))
	for i := range changes {
		c := &changes[i]
		b = AppendStat(AppendBuffer(AppendString(AppendInt(b, int32(c.Type)), c.Path), c.Data), &c.Stat)
	}
	return EndFrame(b, start)
}

// FeedHeader reads what follows the reply header of a pushed frame.
func (d *Decoder) FeedHeader() FeedHeader {
	return FeedHeader{Feed: d.Int(), Kind: FeedKind(d.Int()), Zxid: d.Long(), Last: d.Bool()}
}

// Changes reads the vector after a FeedHeader. Their data aliases the input.
func (d *Decoder) Changes() []Change {
	changes := make([]Change, max(d.Count(minChangeSize), 0))
	for i := range changes {
		changes[i] = Change{Type: ChangeType(d.Int()), Path: d.Text(), Data: d.Buffer(), Stat: d.Stat()}
	}
	return changes
}
