package tree

import (
	"github.com/cespare/xxhash/v2"

	"example.com/warren/internal/proto"
)

// ACL is a list that all the nodes that have it share. Its exported fields never change.
type ACL struct {
	Entries []proto.ACL
	// Wire is Entries as proto.AppendACLs encodes them.
	Wire string

	hash   uint64
	number uint32
	users  int // nodes of the live tree
}

// ACLFor returns the list with the given encoding, which must be well formed. The
// tree remembers a list only while a node has it.
func (t *Tree) ACLFor(wire []byte) *ACL {
	if acl := t.aclsByWire[string(wire)]; acl != nil {
		return acl
	}
	d := proto.NewDecoder(wire)
	return &ACL{Entries: d.ACLs(), Wire: string(wire), hash: xxhash.Sum64(wire)}
}

func (t *Tree) acquire(acl *ACL) uint32 {
	if acl.users == 0 {
		if known := t.aclsByWire[acl.Wire]; known != nil {
			acl = known
		} else {
			acl.number = t.aclNumbers.take()
			t.aclsByWire[acl.Wire] = acl
			t.acls.set(acl.number, acl, t.generation)
		}
	}
	acl.users++
	return acl.number
}

func (t *Tree) release(number uint32) {
	acl := t.acls.get(number)
	if acl.users--; acl.users == 0 {
		delete(t.aclsByWire, acl.Wire)
		t.acls.set(number, nil, t.generation)
		t.aclNumbers.giveBack(number)
	}
}
