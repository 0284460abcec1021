package web

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"example.com/warren/internal/server"
	"example.com/warren/internal/state"
	"example.com/warren/internal/watch"
	"example.com/warren/zk"
)

// The most that one answer lists. It counts the rest, which a filter can reach.
const (
	maxSessionRows = 200
	maxLockRows    = 50
	maxTicketRows  = 20
	// maxPathRows is for each session in the list, and maxPathRowsAlone for one that is asked for by id.
	maxPathRows      = 5
	maxPathRowsAlone = 1000
)

type sessionQuery struct {
	// Filter is part of a session's id, its address or one of its paths.
	Filter string
	ID     *hexID
}

// some is the first rows of a list, and its length.
type some[T any] struct {
	Rows  []T `json:"rows,omitempty"`
	Total int `json:"total"`
}

func (s *some[T]) add(limit int, row func() T) {
	if s.Total++; s.Total <= limit {
		s.Rows = append(s.Rows, row())
	}
}

type who struct {
	ID hexID `json:"id"`
	// Address is known only for this server's clients.
	Address string `json:"address,omitempty"`
}

type sessionRow struct {
	who
	TimeoutMs  int32         `json:"timeout"`
	Own        bool          `json:"own,omitempty"`
	Ephemerals some[pathRow] `json:"ephemerals"`
	Watches    some[pathRow] `json:"watches"`
}

type pathRow struct {
	Path  string   `json:"path"`
	Kinds []string `json:"kinds,omitempty"`
}

type lockRow struct {
	Path    string          `json:"path"`
	Tickets some[ticketRow] `json:"tickets"`
}

type ticketRow struct {
	who
	Path  string `json:"path"`
	Holds bool   `json:"holds"`
}

func (s *surveyed) who() who {
	if s.conn == nil {
		return who{ID: hexID(s.id)}
	}
	return who{hexID(s.id), s.conn.Remote.String()}
}

func (g *guarded) row() pathRow {
	row := pathRow{Path: g.path}
	for i, kind := range []string{"data", "children", "persistent", "recursive"} {
		if g.modes&(watch.Data<<i) != 0 {
			row.Kinds = append(row.Kinds, kind)
		}
	}
	return row
}

// viewer is someone who asks about sessions. What it may not see is in no row or count, and matches no filter.
type viewer struct {
	*state.Caller
	sessionQuery
}

func (p *Page) listSessions(_ context.Context, client *zk.Client, query sessionQuery) (any, error) {
	srv := p.opts.Network.Server
	connections, own := srv.Connections(), client.Session().ID
	i := slices.IndexFunc(connections, func(c server.ConnInfo) bool { return c.Session == own })
	if i < 0 || own == 0 {
		return nil, errUnavailable
	}
	v, all := viewer{&connections[i].Caller, query}, p.surveyor.current(srv)
	return map[string]any{"sessions": v.sessions(all), "locks": v.locks(all)}, nil
}

func (v viewer) matchesSession(s *surveyed) bool {
	return strings.Contains("0x"+strconv.FormatUint(uint64(s.id), 16), v.Filter) || strings.Contains(s.who().Address, v.Filter)
}

func (v viewer) sessions(all *survey) (rows some[sessionRow]) {
	limit := maxPathRows
	if v.ID != nil {
		limit = maxPathRowsAlone
	}
	for _, s := range all.sessions {
		if v.ID != nil && *v.ID != hexID(s.id) {
			continue
		}
		filter := v.Filter
		if v.matchesSession(s) {
			filter = ""
		}
		row := sessionRow{
			who: s.who(), TimeoutMs: s.timeoutMs, Own: s.id == v.Session,
			Ephemerals: v.paths(s.ephemerals, filter, limit), Watches: v.paths(s.watches, filter, limit),
		}
		if filter == "" || row.Ephemerals.Total+row.Watches.Total > 0 {
			rows.add(maxSessionRows, func() sessionRow { return row })
		}
	}
	return rows
}

func (v viewer) paths(paths []guarded, filter string, limit int) (rows some[pathRow]) {
	for i := range paths {
		if g := &paths[i]; strings.Contains(g.path, filter) && g.visibleTo(v.Caller) {
			rows.add(limit, g.row)
		}
	}
	return rows
}

func (v viewer) locks(all *survey) (rows some[lockRow]) {
	for _, l := range all.locks {
		row, wanted := lockRow{Path: l.path}, false
		for _, t := range l.tickets {
			if t.visibleTo(v.Caller) {
				wanted = wanted || (v.ID == nil || *v.ID == hexID(t.owner.id)) && (strings.Contains(t.path, v.Filter) || v.matchesSession(t.owner))
				row.Tickets.add(maxTicketRows, func() ticketRow { return ticketRow{t.owner.who(), t.path, t.holds} })
			}
		}
		if wanted {
			rows.add(maxLockRows, func() lockRow { return row })
		}
	}
	return rows
}
