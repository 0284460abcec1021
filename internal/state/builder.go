package state

import (
	"fmt"
	"math"

	"example.com/warren/internal/proto"
	"example.com/warren/internal/tree"
)

// Builder makes a State from stored nodes and sessions.
type Builder struct {
	s       *State
	owned   []tree.ID // the ephemerals, whose sessions may come later
	aclWire []byte
	err     error
}

// NewBuilder starts from the built-in nodes.
func NewBuilder() *Builder { return &Builder{s: New()} }

// AddNode copies a node whose parent is there already, or replaces a built-in
// one. It ignores NumChildren. As in Apache's files, an empty path is the root
// and an empty ACL is open to all.
func (b *Builder) AddNode(n Node) error {
	if n.Path == "" {
		n.Path = "/"
	}
	if len(n.ACL) == 0 {
		n.ACL = proto.OpenACL()
	}
	b.aclWire = proto.AppendACLs(b.aclWire[:0], n.ACL)
	return b.add(n.Path, n.Data, b.s.tree.ACLFor(b.aclWire), n.meta())
}

func (b *Builder) add(path string, data []byte, acl *tree.ACL, meta tree.Meta) error {
	t := b.s.tree
	id, existing := t.Find(path)
	parentID, parent := b.s.findParent(path)
	var problem string
	switch {
	case !proto.ValidPath(path):
		problem = "is not a valid path"
	case builtIn(path) && meta.Owner != 0:
		problem = "is built in, so it must be persistent"
	case builtIn(path):
		t.SetData(id, data, meta)
		t.SetACL(id, acl, meta)
		return nil
	case existing != nil:
		problem = "appears twice"
	case parent == nil:
		problem = "has no parent"
	case ephemeral(parent.Owner()):
		problem = "is the child of an ephemeral node"
	}
	if problem != "" {
		return fmt.Errorf("node %.200q %s", path, problem)
	}
	id, _ = t.Insert(parentID, path, data, acl, meta)
	if reapable(parent.Owner()) {
		b.s.reschedule(parentID)
	}
	if reapable(meta.Owner) {
		b.s.reschedule(id)
	} else if meta.Owner != 0 {
		b.owned = append(b.owned, id)
	}
	return nil
}

// AddSession adds a session, or replaces the one with its id. Finish reports an id that is reserved.
func (b *Builder) AddSession(session Session) {
	if !ephemeral(session.ID) {
		b.err = fmt.Errorf("session id %#x is reserved for marking the kind of a node", uint64(session.ID))
		return
	}
	b.s.putSession(session)
	b.s.lastSerial = max(b.s.lastSerial, session.ID&serialMask)
}

// Finish recounts the quotas and, as Apache does at start, deletes ephemerals
// whose sessions are missing. The first Apply opens a new epoch. The Builder
// must not be used again.
func (b *Builder) Finish(zxid int64) (*State, error) {
	if zxid < 0 || zxid>>32 == math.MaxInt32 {
		return nil, fmt.Errorf("zxid %#x leaves no room for another epoch", uint64(zxid))
	}
	if b.err != nil {
		return nil, b.err
	}
	s := b.s
	s.RaiseZxid(zxid)
	for _, id := range b.claimEphemerals() {
		parent, _ := s.findParent(s.tree.Node(id).Path())
		s.remove(parent, id)
		s.discardPending()
		s.reschedule(parent)
	}
	s.recountAll()
	return s, nil
}

// claimEphemerals gives each to its session and returns those that have none.
func (b *Builder) claimEphemerals() (orphans []tree.ID) {
	for _, id := range b.owned {
		if n := b.s.tree.Node(id); b.s.sessions[n.Owner()] != nil {
			b.s.addEphemeral(n.Owner(), id, n.Path())
		} else {
			orphans = append(orphans, id)
		}
	}
	return orphans
}
