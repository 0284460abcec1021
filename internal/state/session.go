package state

import (
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/cespare/xxhash/v2"

	"example.com/warren/internal/proto"
	"example.com/warren/internal/tree"
	"example.com/warren/internal/txn"
)

// Session is the replicated part of a client's session.
type Session struct {
	ID        int64
	TimeoutMs int32
	Password  [proto.PasswordSize]byte
	// Owner is the connection that may use the session, or 0 for an imported one.
	Owner uint64
	// Renewals rises with each resume, keep-alive and request.
	Renewals uint64
}

type session struct {
	Session
	// The session's term in the digest has weight * (Renewals+1), so a renewal is one addition.
	weight     uint64
	ephemerals []tree.ID  // in no order; a plain list is quick to copy
	pathBytes  int        // of the ephemerals
	numbering  *numbering // nil until it numbers a write
	place      int        // in the table's list
}

// sessionTable holds the live sessions, and which nodes each has.
type sessionTable struct {
	tree *tree.Tree
	byID map[int64]*session
	// listed has the same sessions, and is several times quicker to go through.
	listed []*session
	digest uint64
	// lastSerial is the last session id without its top byte.
	lastSerial     int64
	ephemerals     int
	ephemeralBytes int // of their paths
	// places holds, by ID, an ephemeral's position in its session's list.
	places []int32
}

// serialMask keeps the part of a session id below the server's byte.
const serialMask = 1<<56 - 1

// Session reports whether the session is live.
func (s *State) Session(id int64) (Session, bool) { return s.sessions.get(id) }

// Sessions yields the live sessions under the caller's lock. The order means nothing, but few change their place from call to call.
func (s *State) Sessions() iter.Seq[Session] {
	return func(yield func(Session) bool) {
		for _, ss := range s.sessions.listed {
			if !yield(ss.Session) {
				return
			}
		}
	}
}

// Ephemerals notes which nodes a session has. The result gives their sorted paths, and needs no lock.
func (s *State) Ephemerals(id int64) func() []string {
	sorted := s.sessions.ephemeralsLater(id, "")
	return func() []string {
		paths := sorted()
		for i, path := range paths {
			paths[i] = strings.Clone(path)
		}
		return paths
	}
}

// DropSessions ends every session under one zxid, for a restore. The next Apply
// opens a new epoch whatever its term.
func (s *State) DropSessions() {
	s.epochSpent = true
	if len(s.sessions.byID) == 0 {
		return
	}
	a := &s.executor
	a.start(0, txn.Discard{})
	a.begin(txn.Expire, proto.OpCloseSession, 0, 0)
	a.takeZxid()
	for _, id := range slices.Sorted(maps.Keys(s.sessions.byID)) {
		a.endSession(id)
	}
	a.draft.yield(proto.OK)
}

func (t *sessionTable) get(id int64) (Session, bool) {
	if ss := t.byID[id]; ss != nil {
		return ss.Session, true
	}
	return Session{}, false
}

// put adds a session or replaces its fields.
func (t *sessionTable) put(fields Session) {
	ss := t.byID[fields.ID]
	if ss == nil {
		ss = &session{place: len(t.listed)}
		t.byID[fields.ID], t.listed = ss, append(t.listed, ss)
	}
	t.digest -= ss.hash()
	h := tree.Mix(xxhash.Sum64(fields.Password[:]), uint64(fields.ID))
	ss.Session, ss.weight = fields, tree.Mix(tree.Mix(h, uint64(fields.TimeoutMs)), fields.Owner)|1
	t.digest += ss.hash()
}

func (ss *session) hash() uint64 { return ss.weight*(ss.Renewals+1) + ss.numbering.hash(ss.ID) }

// nextID has Apache's layout: the server's byte, 40 bits of clock and a
// counter. The low 56 bits only rise, even if the clock goes back.
func (t *sessionTable) nextID(serverID uint64, timeMs int64) int64 {
	top := int64(min(byte(serverID), 0xFE)) << 56 // 0xFF marks TTL nodes.
	for {
		t.lastSerial = max(t.lastSerial+1, timeMs<<16&serialMask) & serialMask
		if id := top | t.lastSerial; t.lastSerial != 0 && t.byID[id] == nil {
			return id
		}
	}
}

// renew is the session check of every request and keep-alive.
func (t *sessionTable) renew(id int64, conn uint64) proto.Code {
	ss := t.byID[id]
	if ss == nil {
		return proto.SessionExpired
	}
	if ss.Owner != conn {
		return proto.SessionMoved
	}
	ss.Renewals++
	t.digest += ss.weight
	return proto.OK
}

func (t *sessionTable) remove(id int64) {
	ss, last := t.byID[id], len(t.listed)-1
	t.digest -= ss.hash()
	moved := t.listed[last]
	t.listed[ss.place], moved.place = moved, ss.place
	t.listed = slices.Delete(t.listed, last, last+1)
	delete(t.byID, id)
}

func (t *sessionTable) addEphemeral(owner int64, id tree.ID, path string) {
	ss := t.byID[owner]
	if missing := int(id) + 1 - len(t.places); missing > 0 {
		t.places = append(t.places, make([]int32, missing)...)
	}
	t.places[id], ss.ephemerals = int32(len(ss.ephemerals)), append(ss.ephemerals, id)
	ss.pathBytes += len(path)
	t.ephemerals++
	t.ephemeralBytes += len(path)
}

func (t *sessionTable) dropEphemeral(owner int64, id tree.ID, path string) {
	ss := t.byID[owner]
	if last := len(ss.ephemerals) - 1; last >= 0 { // An ending session lists none.
		moved, place := ss.ephemerals[last], t.places[id]
		ss.ephemerals[place], t.places[moved] = moved, place
		ss.ephemerals = ss.ephemerals[:last]
	}
	ss.pathBytes -= len(path)
	t.ephemerals--
	t.ephemeralBytes -= len(path)
}
