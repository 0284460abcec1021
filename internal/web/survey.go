package web

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"example.com/warren/internal/proto"
	"example.com/warren/internal/server"
	"example.com/warren/internal/state"
	"example.com/warren/internal/watch"
)

const (
	// A survey is shared by all tabs, and reused for this long for each session and path in it.
	// So the page takes a bounded share of a server, however many sessions that has.
	reusePerItem = 20 * time.Microsecond
	// lookupsPerLock bounds the work done while writes wait.
	lookupsPerLock = 1000
)

// survey is every session at about one moment, before any ACL is applied. It never changes.
type survey struct {
	sessions []*surveyed
	locks    []lock
}

type surveyed struct {
	id        int64
	timeoutMs int32
	// conn is nil for a session that is on another server, or on none.
	conn       *server.ConnInfo
	ephemerals []guarded
	watches    []guarded
}

// guarded is a path with the ACLs that decide who may know of it.
type guarded struct {
	path  string
	modes watch.Mode
	// acl is nil for a missing node. listing is that of the nearest node above it.
	acl, listing []proto.ACL
}

func (g *guarded) visibleTo(viewer *state.Caller) bool {
	return viewer.Allowed(g.acl, proto.PermRead) && viewer.Allowed(g.listing, proto.PermRead)
}

// lookUp walks down, so that a long path of missing nodes costs no more than the part that exists.
func (g *guarded) lookUp(st *state.State) {
	_, g.acl, _ = st.Lookup(g.path)
	parent, _ := proto.SplitPath("/" + strings.TrimPrefix(g.path, "/")) // A watch may be on any text.
	if _, acl, ok := st.Lookup(parent); ok {
		g.listing = acl
		return
	}
	_, g.listing, _ = st.Lookup("/")
	for end := 1; end < len(g.path); end++ {
		if g.path[end] == '/' {
			_, acl, ok := st.Lookup(g.path[:end])
			if !ok {
				return
			}
			g.listing = acl
		}
	}
}

type surveyor struct {
	mu      sync.Mutex
	last    *survey
	staleAt time.Time
}

func (s *surveyor) current(srv *server.Server) *survey {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !time.Now().Before(s.staleAt) {
		s.last, s.staleAt = takeSurvey(srv), time.Now()
		for _, session := range s.last.sessions {
			s.staleAt = s.staleAt.Add(reusePerItem * time.Duration(1+len(session.ephemerals)+len(session.watches)))
		}
	}
	return s.last
}

// forget frees a survey that no tab has asked for lately.
func (s *surveyor) forget() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if time.Now().After(s.staleAt) {
		s.last = nil
	}
}

func takeSurvey(srv *server.Server) *survey {
	byID := map[int64]*surveyed{}
	srv.View(func(st *state.State) {
		for session := range st.Sessions() {
			byID[session.ID] = &surveyed{id: session.ID, timeoutMs: session.TimeoutMs}
		}
	})
	for _, conn := range srv.Connections() {
		if s := byID[conn.Session]; s != nil {
			s.conn, s.watches = &conn, nil
			for _, w := range conn.Watches() {
				s.watches = append(s.watches, guarded{path: w.Path, modes: w.Modes})
			}
			slices.SortFunc(s.watches, func(a, b guarded) int { return strings.Compare(a.path, b.path) })
		}
	}
	for _, s := range byID {
		var paths []string
		srv.View(func(st *state.State) { paths = st.Ephemerals(s.id) })
		for _, path := range paths {
			s.ephemerals = append(s.ephemerals, guarded{path: path})
		}
		lookUpAll(srv, s.ephemerals)
		lookUpAll(srv, s.watches)
		// One that has gone meanwhile has no ACL left to protect it.
		s.ephemerals = slices.DeleteFunc(s.ephemerals, func(g guarded) bool { return g.acl == nil })
	}
	sessions := slices.SortedFunc(maps.Values(byID), func(a, b *surveyed) int { return cmp.Compare(a.id, b.id) })
	return &survey{sessions: sessions, locks: findLocks(sessions)}
}

func lookUpAll(srv *server.Server, paths []guarded) {
	for chunk := range slices.Chunk(paths, lookupsPerLock) {
		srv.View(func(st *state.State) {
			for i := range chunk {
				chunk[i].lookUp(st)
			}
		})
	}
}
