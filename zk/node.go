package zk

import (
	"crypto/sha1"
	"encoding/base64"

	"example.com/warren/internal/proto"
)

// AnyVersion matches every version of a node.
const AnyVersion int32 = -1

// Stat is a node's metadata.
type Stat struct {
	Czxid          int64 `json:"czxid"`    // The transaction that created the node.
	Mzxid          int64 `json:"mzxid"`    // The transaction that last set its data.
	Ctime          int64 `json:"ctime"`    // Milliseconds since 1970.
	Mtime          int64 `json:"mtime"`    // Milliseconds since 1970.
	Version        int32 `json:"version"`  // Counts changes of the data.
	Cversion       int32 `json:"cversion"` // Counts changes of the children.
	Aversion       int32 `json:"aversion"` // Counts changes of the ACL.
	EphemeralOwner int64 `json:"ephemeralOwner"`
	DataLength     int32 `json:"dataLength"`
	NumChildren    int32 `json:"numChildren"`
	Pzxid          int64 `json:"pzxid"` // The transaction that last changed its children.
}

// Node is a node as a call found or left it. Only reads fill in Data, which is
// nil for null data and otherwise belongs to the caller.
type Node struct {
	Path string
	Data []byte
	Stat Stat
}

// ChildList holds the names of a node's children, in no order, and the node's own Stat.
type ChildList struct {
	Names []string
	Stat  Stat
}

// NodeACL holds a node's access control list and its Stat.
type NodeACL struct {
	ACL  []ACL
	Stat Stat
}

// Perm is a set of permissions.
type Perm int32

// The permissions. Create and delete concern a node's children.
const (
	PermRead Perm = 1 << iota
	PermWrite
	PermCreate
	PermDelete
	PermAdmin
	PermAll = PermRead | PermWrite | PermCreate | PermDelete | PermAdmin
)

// ACL grants permissions to the identities that match Scheme and ID.
type ACL struct {
	Perms      Perm
	Scheme, ID string
}

// Identity is who a connection has proved to be, under one scheme.
type Identity struct{ Scheme, ID string }

// WorldACL grants perms to everyone.
func WorldACL(perms Perm) ACL { return ACL{perms, "world", "anyone"} }

// CreatorACL grants perms to the authenticated identities of whoever sets it.
func CreatorACL(perms Perm) ACL { return ACL{perms, "auth", ""} }

// DigestACL grants perms to clients that give this user and password to [DigestAuth].
func DigestACL(perms Perm, user, password string) ACL {
	sum := sha1.Sum([]byte(user + ":" + password))
	return ACL{perms, "digest", user + ":" + base64.StdEncoding.EncodeToString(sum[:])}
}

func appendACLs(b []byte, acl []ACL) []byte {
	wire := make([]proto.ACL, len(acl))
	for i, a := range acl {
		wire[i] = proto.ACL{Perms: proto.Perm(a.Perms), Scheme: a.Scheme, ID: a.ID}
	}
	return proto.AppendACLs(b, wire)
}

func decodeNodeACL(d *proto.Decoder) (NodeACL, error) {
	var acl []ACL
	for _, a := range d.ACLs() {
		acl = append(acl, ACL{Perm(a.Perms), a.Scheme, a.ID})
	}
	return NodeACL{acl, Stat(d.Stat())}, nil
}
