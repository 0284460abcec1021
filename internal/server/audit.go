package server

import (
	"cmp"
	"fmt"
	"os"
	"os/user"
	"strconv"
	"strings"
	"sync"
	"time"

	"example.com/warren/internal/proto"
	"example.com/warren/internal/state"
)

// auditTrail gathers lines while the state is locked. They are written before the replies go out.
type auditTrail struct {
	lines []byte
	// ephemerals were deleted by the command being applied.
	ephemerals []string
}

// auditLine appends a line in Apache's shape: tab-separated pairs, empty ones left out.
func auditLine(b []byte, timeMs int64, pairs ...string) []byte {
	b = append(time.UnixMilli(timeMs).UTC().AppendFormat(b, "2006-01-02T15:04:05.000Z"), " audit"...)
	separator := " "
	for i := 0; i < len(pairs); i += 2 {
		if quoted := strconv.QuoteToGraphic(pairs[i+1]); pairs[i+1] != "" {
			// Escaping keeps a tab or newline in a user's text from forging a field.
			b = fmt.Appendf(b, "%s%s=%s", separator, pairs[i], quoted[1:len(quoted)-1])
			separator = "\t"
		}
	}
	return append(b, '\n')
}

// AuditServer records serverStart or serverStop.
func (s *Server) AuditServer(operation, result string) {
	if s.opts.Audit != nil {
		s.applying.audit.lines = auditLine(s.applying.audit.lines, s.opts.Clock.WallMs(),
			"user", serverUser(), "operation", operation, "result", result)
		s.writeAudit()
	}
}

var serverUser = sync.OnceValue(func() string {
	if u, err := user.Current(); err == nil {
		return u.Username
	}
	return strconv.Itoa(os.Getuid())
})

func (s *Server) writeAudit() {
	if trail := &s.applying.audit; len(trail.lines) > 0 {
		if _, err := s.opts.Audit.Write(trail.lines); err != nil {
			s.warnings.Warn("cannot write the audit log", "err", err)
		}
		trail.lines = emptied(trail.lines)
	}
}

func (s *Server) auditDeletion(change *state.Change) {
	if s.opts.Audit != nil && change.Stat.EphemeralOwner != 0 {
		s.applying.audit.ephemerals = append(s.applying.audit.ephemerals, strings.Clone(change.Path))
	}
}

func (s *Server) auditSessionEnd(result *state.Result) {
	trail := &s.applying.audit
	if len(trail.ephemerals) == 0 {
		return
	}
	// A server without a role is replaying what it has recorded before.
	if (result.Kind == state.Expire || result.Op == proto.OpCloseSession) && s.leaderless.Load() == 0 {
		for _, path := range trail.ephemerals {
			trail.lines = auditLine(trail.lines, s.opts.Clock.WallMs(), "session", sessionName(result.Session), "user", serverUser(),
				"operation", "ephemeralZNodeDeletionOnSessionCloseOrExpire", "znode", path, "result", "success")
		}
	}
	trail.ephemerals = nil
}

// auditEntry is one operation of a request.
type auditEntry struct{ operation, path, nodeType, acl string }

// auditRequest takes the sender from the log, so that hanging up does not escape the record.
func (s *Server) auditRequest(result *state.Result) {
	if result.Kind != state.Request || !s.issued(result.Conn) {
		return
	}
	session, identities := result.Session, result.Identities
	if c := s.conn(result.Conn); c != nil && result.Op == proto.OpReconfig {
		c.mu.Lock()
		session, identities = c.caller.Session, c.caller.Identities
		c.mu.Unlock()
	}
	entries, succeeded := auditEntries(result)
	outcome := "failure"
	if succeeded {
		outcome = "success"
	}
	users, ip := make([]string, len(identities)), ""
	for i, identity := range identities {
		if users[i] = userOf(identity); identity.Scheme == "ip" {
			ip = identity.ID
		}
	}
	for _, e := range entries {
		if e.operation != "" {
			s.applying.audit.lines = auditLine(s.applying.audit.lines, s.opts.Clock.WallMs(),
				"session", sessionName(session), "user", strings.Join(users, ","), "ip", ip,
				"operation", e.operation, "znode", e.path, "znode_type", e.nodeType, "acl", e.acl, "result", outcome)
		}
	}
}

func auditEntries(result *state.Result) (entries []auditEntry, succeeded bool) {
	request, reply := proto.NewDecoder(result.Request), proto.NewDecoder(result.Body)
	if result.Op != proto.OpMulti {
		return []auditEntry{readAuditEntry(result.Op, &request, &reply)}, result.Code == proto.OK
	}
	for {
		asked, answered := request.MultiHeader(), reply.MultiHeader()
		if reply.Err() != nil || !answered.Done && answered.Op == proto.OpError {
			return []auditEntry{{operation: "multiOperation"}}, false
		}
		if answered.Done {
			return entries, true
		}
		entries = append(entries, readAuditEntry(asked.Op, &request, &reply))
		if answered.Op == proto.OpCreate2 || answered.Op == proto.OpSetData {
			reply.Stat()
		}
	}
}

var nodeTypes = map[proto.CreateMode]string{
	proto.ModePersistent: "persistent", proto.ModeEphemeral: "ephemeral", proto.ModeSequential: "persistent_sequential",
	proto.ModeEphemeralSequential: "ephemeral_sequential", proto.ModeContainer: "container",
	proto.ModeTTL: "persistent_with_ttl", proto.ModeSequentialTTL: "persistent_sequential_with_ttl",
}

// readAuditEntry consumes one operation of the request, and the path in its reply if it has one.
func readAuditEntry(op proto.Op, request, reply *proto.Decoder) auditEntry {
	e := auditEntry{path: request.Text()}
	switch op {
	case proto.OpCreate, proto.OpCreate2, proto.OpCreateContainer, proto.OpCreateTTL:
		request.Buffer()
		request.ACLs()
		e.operation, e.nodeType, e.path = "create", nodeTypes[proto.CreateMode(request.Int())], cmp.Or(reply.Text(), e.path)
		if op == proto.OpCreateTTL {
			request.Long()
		}
		return e
	case proto.OpSetData:
		request.Buffer()
		e.operation = "setData"
	case proto.OpSetACL:
		e.operation, e.acl = "setAcl", auditACL(request.ACLs())
	case proto.OpDelete, proto.OpDeleteTree:
		e.operation = op.String()
	case proto.OpReconfig:
		e.operation, e.path = "reconfig", proto.ConfigPath
	}
	request.Int()
	return e
}

func auditACL(acl []proto.ACL) string {
	texts := make([]string, len(acl))
	for i, a := range acl {
		perms := ""
		for j, perm := range []proto.Perm{proto.PermCreate, proto.PermDelete, proto.PermRead, proto.PermWrite, proto.PermAdmin} {
			if a.Perms&perm != 0 {
				perms += "cdrwa"[j : j+1]
			}
		}
		texts[i] = a.Scheme + ":" + userOf(proto.Identity{Scheme: a.Scheme, ID: a.ID}) + ":" + perms
	}
	return strings.Join(texts, ",")
}
