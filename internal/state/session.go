package state

import (
	"crypto/subtle"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/cespare/xxhash/v2"

	"example.com/warren/internal/proto"
	"example.com/warren/internal/tree"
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
	// The session's term in the digest is weight * (Renewals+1), so a renewal is one addition.
	weight     uint64
	ephemerals map[tree.ID]struct{}
}

// serialMask covers a session id below the server's byte.
const serialMask = 1<<56 - 1

// Session reports whether the session is live.
func (s *State) Session(id int64) (Session, bool) {
	if ss := s.sessions[id]; ss != nil {
		return ss.Session, true
	}
	return Session{}, false
}

// Sessions yields the live sessions in any order, under the caller's lock.
func (s *State) Sessions() iter.Seq[Session] {
	return func(yield func(Session) bool) {
		for _, ss := range s.sessions {
			if !yield(ss.Session) {
				return
			}
		}
	}
}

// Ephemerals returns the sorted paths of a session's nodes.
func (s *State) Ephemerals(id int64) []string {
	paths := s.ephemeralPaths(id, "")
	for i, path := range paths {
		paths[i] = strings.Clone(path)
	}
	return paths
}

// ephemeralPaths returns sorted paths that alias their nodes.
func (s *State) ephemeralPaths(id int64, prefix string) []string {
	var paths []string
	if ss := s.sessions[id]; ss != nil {
		for node := range ss.ephemerals {
			if path := s.tree.Node(node).Path(); strings.HasPrefix(path, prefix) {
				paths = append(paths, path)
			}
		}
	}
	slices.Sort(paths)
	return paths
}

// DropSessions ends every session under one zxid, for a restore. The next Apply
// opens a new epoch whatever its term.
func (s *State) DropSessions() {
	if len(s.sessions) > 0 {
		s.takeZxid()
	}
	for _, id := range slices.Sorted(maps.Keys(s.sessions)) {
		s.endSession(s.sessions[id])
	}
	s.epochSpent = true
}

// putSession adds a session or replaces its fields.
func (s *State) putSession(fields Session) {
	ss := s.sessions[fields.ID]
	if ss == nil {
		ss = &session{}
		s.sessions[fields.ID] = ss
	}
	s.sessionDigest -= ss.hash()
	h := tree.Mix(xxhash.Sum64(fields.Password[:]), uint64(fields.ID))
	ss.Session, ss.weight = fields, tree.Mix(tree.Mix(h, uint64(fields.TimeoutMs)), fields.Owner)|1
	s.sessionDigest += ss.hash()
}

func (ss *session) hash() uint64 { return ss.weight * (ss.Renewals + 1) }

// nextSessionID has Apache's layout: the server's byte, 40 bits of clock and a
// counter. The low 56 bits only rise, even if the clock goes back.
func (s *State) nextSessionID(serverID uint64) int64 {
	top := int64(min(byte(serverID), 0xFE)) << 56 // 0xFF marks TTL nodes.
	for {
		s.lastSerial = max(s.lastSerial+1, s.timeMs<<16&serialMask) & serialMask
		if id := top | s.lastSerial; s.lastSerial != 0 && s.sessions[id] == nil {
			return id
		}
	}
}

func (s *State) open(fields Session, serverID uint64, lastZxid int64) {
	r := Result{Kind: Open, Conn: fields.Owner, Op: proto.OpCreateSession, Code: proto.ConnectionLoss}
	if lastZxid <= s.zxid {
		s.takeZxid()
		fields.ID = s.nextSessionID(serverID)
		s.putSession(fields)
		r.Session, r.Code = fields.ID, proto.OK
	}
	s.done(r)
}

func (s *State) resume(conn, expectOwner uint64, id int64, timeoutMs int32, password []byte, lastZxid int64) {
	r := Result{Kind: Resume, Conn: conn, Session: id}
	switch fields, live := s.Session(id); {
	case lastZxid > s.zxid:
		r.Code = proto.ConnectionLoss
	case subtle.ConstantTimeCompare(password, fields.Password[:]) != 1 || !live:
		r.Code = proto.SessionExpired
	case fields.Owner != expectOwner:
		r.Code = proto.SessionMoved
	default:
		r.PreviousOwner = fields.Owner
		fields.Owner, fields.TimeoutMs = conn, timeoutMs
		fields.Renewals++
		s.putSession(fields)
	}
	s.done(r)
}

// renew is the session check of every request and keep-alive.
func (s *State) renew(id int64, conn uint64) proto.Code {
	ss := s.sessions[id]
	if ss == nil {
		return proto.SessionExpired
	}
	if ss.Owner != conn {
		return proto.SessionMoved
	}
	ss.Renewals++
	s.sessionDigest += ss.weight
	return proto.OK
}

func (s *State) expire(id int64, term, renewals uint64) {
	ss := s.sessions[id]
	if ss == nil || term != s.term || renewals != ss.Renewals {
		return
	}
	s.takeZxid()
	s.endSession(ss)
	s.done(Result{Kind: Expire, Session: id, Op: proto.OpCloseSession, PreviousOwner: ss.Owner})
}

// endSession deletes the session's nodes in path order.
func (s *State) endSession(ss *session) {
	for _, path := range s.ephemeralPaths(ss.ID, "") {
		id, _ := s.tree.Find(path)
		s.removeNow(id)
	}
	s.sessionDigest -= ss.hash()
	delete(s.sessions, ss.ID)
}

func (s *State) addEphemeral(owner int64, id tree.ID, path string) {
	ss := s.sessions[owner]
	if ss.ephemerals == nil {
		ss.ephemerals = map[tree.ID]struct{}{}
	}
	ss.ephemerals[id] = struct{}{}
	s.ephemerals++
	s.ephemeralBytes += len(path)
}

func (s *State) dropEphemeral(owner int64, id tree.ID, path string) {
	delete(s.sessions[owner].ephemerals, id)
	s.ephemerals--
	s.ephemeralBytes -= len(path)
}
