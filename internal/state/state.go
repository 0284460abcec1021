// Package state is the replicated state machine: znodes, sessions, ACLs and quotas.
//
// Apply reads no clock, disk or setting, and no input makes it fail. Replicas
// that apply the same entries give the same results, so nothing observable
// depends on map order or on tree IDs.
//
// Invariant: every ephemeral node has a live session. Ending a session deletes
// its nodes at the same zxid, so no reader sees an orphan.
//
// The caller holds a read-write lock. Apply, FinishReconfig, SetConfig, Due,
// Subtree, Freeze, RaiseZxid and DropSessions need it for writing. The other
// methods change nothing.
package state

import (
	"math"
	"slices"
	"unsafe"

	"example.com/warren/internal/proto"
	"example.com/warren/internal/tree"
)

// State is one replica's copy of everything that the log decides.
type State struct {
	tree *tree.Tree
	position
	sessions       map[int64]*session
	sessionDigest  uint64
	ephemerals     int
	ephemeralBytes int // of their paths
	due, unused    dueQueue
	quotaRoot      tree.ID

	// What the running Apply works with. Keeping it here spares allocations.
	sink      Sink
	timeMs    int64
	caller    Caller
	result    Result
	pending   []effect
	reply     []byte
	path      []byte
	quotaPath []byte
	aclWire   []byte
	verdicts  map[question]bool // on long ACLs, for this caller
	recounted int               // nodes that the running multi has walked for quotas
}

// position is the state outside the nodes and sessions.
type position struct {
	zxid int64
	term uint64
	// epochSpent makes the next Apply open an epoch whatever its term.
	epochSpent bool
	// lastSerial is the last session id without its top byte.
	lastSerial int64
}

// Counts are the totals that monitoring shows.
type Counts struct {
	// Nodes counts the root once. Apache counts it twice.
	Nodes, Ephemerals, Sessions int
	// DataBytes is the length of all paths and data.
	DataBytes int64
}

var readOnlyACL = []proto.ACL{{Perms: proto.PermRead, Scheme: schemeWorld, ID: anyone}}

// New returns the built-in nodes at zxid 0.
func New() *State {
	t := tree.New()
	open := t.ACL(t.Node(tree.Root))
	system, _ := t.Insert(tree.Root, proto.SystemPath, []byte{}, open, tree.Meta{})
	t.Insert(system, proto.QuotaPath, []byte{}, open, tree.Meta{})
	t.Insert(system, proto.ConfigPath, []byte{}, t.ACLFor(proto.AppendACLs(nil, readOnlyACL)), tree.Meta{Aversion: -1})
	s := &State{sessions: map[int64]*session{}, verdicts: map[question]bool{}}
	s.setTree(t)
	return s
}

func (s *State) setTree(t *tree.Tree) {
	s.tree = t
	s.quotaRoot, _ = t.Find(proto.QuotaPath)
}

var builtIns = []string{"/", proto.SystemPath, proto.QuotaPath, proto.ConfigPath}

func builtIn(path string) bool { return slices.Contains(builtIns, path) }

// Zxid is the last one taken.
func (s *State) Zxid() int64 { return s.zxid }

// Digest is a hash of the nodes, the sessions and the zxid. It takes constant time.
func (s *State) Digest() uint64 {
	return tree.Mix(tree.Mix(s.tree.Digest(), s.sessionDigest), uint64(s.zxid))
}

// Counts takes constant time.
func (s *State) Counts() Counts {
	return Counts{Nodes: s.tree.Len(), Ephemerals: s.ephemerals, Sessions: len(s.sessions), DataBytes: s.tree.Bytes()}
}

// RaiseZxid lifts the zxid to at least the given one, for a restore. The next
// Apply opens a new epoch whatever its term.
func (s *State) RaiseZxid(zxid int64) {
	s.zxid = max(s.zxid, zxid)
	s.epochSpent = true
}

func (s *State) openEpoch() { s.zxid = (s.zxid>>32 + 1) << 32 }

func (s *State) takeZxid() {
	if uint32(s.zxid) == math.MaxUint32 {
		s.openEpoch()
	}
	s.zxid++
}

// borrow reads b as a string without copying. It is good until b changes.
func borrow(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }
