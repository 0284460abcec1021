package tree

import (
	"math/bits"
	"unsafe"

	"github.com/cespare/xxhash/v2"
)

// ID names a node for as long as it exists, and may then be reused. IDs differ
// between replicas, so nothing observable may depend on their values.
type ID uint32

// Root is the ID of "/". No node has ID 0.
const Root ID = 1

// Meta is the part of a node's Stat that the tree's user maintains, in the form
// that Apache stores.
type Meta struct {
	Czxid, Mzxid, Pzxid, Ctime, Mtime int64
	// Owner is 0, a session, or the marker of a container or TTL node.
	Owner int64
	// Creates counts the children ever created.
	Version, Creates, Aversion int32
}

// Node heads one allocation that goes on with the path and then the data. It
// holds no pointer, so the garbage collector never scans it.
//
// A *Node from a live Tree is good until the next write, which may change it in
// place or replace it. Never copy a Node by value.
type Node struct {
	czxid, mzxid, pzxid, ctime, mtime, owner int64
	version, creates, aversion               int32
	numChildren                              int32
	acl                                      uint32
	generation                               uint32
	content                                  uint32 // hash of path and data
	pathLen                                  uint32
	dataLen                                  int32 // -1 is null
	tail                                     [4]byte
}

const headerSize = int(unsafe.Offsetof(Node{}.tail))

func allocate(size int) []byte {
	return make([]byte, max(size, int(unsafe.Sizeof(Node{}))))
}

func newNode(path string, data []byte) *Node {
	n := (*Node)(unsafe.Pointer(unsafe.SliceData(allocate(headerSize + len(path) + len(data)))))
	n.pathLen, n.dataLen = uint32(len(path)), storedLen(data)
	copy(n.body(), path)
	n.fill(data)
	return n
}

func storedLen(data []byte) int32 {
	if data == nil {
		return -1
	}
	return int32(len(data))
}

// fill overwrites the data with as many bytes.
func (n *Node) fill(data []byte) {
	body := n.body()
	copy(body[n.pathLen:], data)
	n.content = uint32(xxhash.Sum64(body))
}

// withData returns a copy of n that holds other data.
func (n *Node) withData(data []byte) *Node {
	c := newNode(n.Path(), data)
	c.setMeta(n.Meta())
	c.numChildren, c.acl = n.numChildren, n.acl
	return c
}

func (n *Node) size() int { return int(n.pathLen) + n.DataLen() }

func (n *Node) body() []byte { return unsafe.Slice(&n.tail[0], n.size()) }

// Path never changes, so it may be kept, but it keeps the node's data in memory too.
func (n *Node) Path() string { return unsafe.String(&n.tail[0], n.pathLen) }

// Data aliases the node. It is nil for null data.
func (n *Node) Data() []byte {
	if n.dataLen < 0 {
		return nil
	}
	return n.body()[n.pathLen:]
}

// DataLen is 0 for null data.
func (n *Node) DataLen() int { return int(max(n.dataLen, 0)) }

// NumChildren counts the direct children.
func (n *Node) NumChildren() int32 { return n.numChildren }

// Owner is Meta().Owner.
func (n *Node) Owner() int64 { return n.owner }

// Meta returns a copy of the metadata.
func (n *Node) Meta() Meta {
	return Meta{
		Czxid: n.czxid, Mzxid: n.mzxid, Pzxid: n.pzxid, Ctime: n.ctime, Mtime: n.mtime,
		Owner: n.owner, Version: n.version, Creates: n.creates, Aversion: n.aversion,
	}
}

func (n *Node) setMeta(m Meta) {
	n.czxid, n.mzxid, n.pzxid, n.ctime, n.mtime = m.Czxid, m.Mzxid, m.Pzxid, m.Ctime, m.Mtime
	n.owner, n.version, n.creates, n.aversion = m.Owner, m.Version, m.Creates, m.Aversion
}

// nameOffset is where the name starts in the path of a child of n.
func (n *Node) nameOffset() int {
	if n.pathLen == 1 {
		return 1
	}
	return int(n.pathLen) + 1
}

// hash is n's term in the digest. It leaves out the number of children, which
// the other nodes' paths imply.
func (n *Node) hash(acl *ACL) uint64 {
	h := Mix(acl.hash, pair(n.content, uint32(n.dataLen)))
	h = Mix(h, uint64(n.czxid))
	h = Mix(h, uint64(n.mzxid))
	h = Mix(h, uint64(n.pzxid))
	h = Mix(h, uint64(n.ctime))
	h = Mix(h, uint64(n.mtime))
	h = Mix(h, uint64(n.owner))
	h = Mix(h, pair(uint32(n.version), uint32(n.creates)))
	return Mix(h, uint64(uint32(n.aversion)))
}

func pair(high, low uint32) uint64 { return uint64(high)<<32 | uint64(low) }

// Mix folds v into the hash h. Digests are compared between servers and stored
// in snapshots, so it must never change.
func Mix(h, v uint64) uint64 {
	high, low := bits.Mul64(h^v^0xA0761D6478BD642F, 0x9E3779B97F4A7C15)
	return high ^ low
}
