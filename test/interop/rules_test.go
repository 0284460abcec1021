//go:build interop

package interop

import (
	"slices"
	"strings"
	"unicode/utf8"

	"example.com/warren/internal/proto"
	"example.com/warren/test/wire"
)

// Warren follows Apache 3.9 without its defects, but Debian has 3.8.0. Each rule here bridges one
// difference, where it can by getting 3.9's answer out of 3.8.0. See also watchKindOf.
// TestDeliberateDifferences covers what the rules keep out of the comparison.

// zxidIsNoWrite: a new leader's first zxid stands for no write, and whether a request that cannot
// be decoded takes a zxid depends on the version.
func zxidIsNoWrite(h proto.ReplyHeader) bool {
	return uint32(h.Zxid) == 0 || h.Code == proto.MarshallingError
}

// eventZxidIsRight: from 3.9 an event carries the zxid of its write.
func (s *side) eventZxidIsRight(zxid int64) bool {
	if s.apache {
		return zxid == -1
	}
	return s.settled < zxid && zxid <= s.lastZxid()
}

// withoutCreate2Stat: in a multi, 3.8.0 answers create2 as create.
func withoutCreate2Stat(part request, op proto.Op, body string) (proto.Op, string) {
	if op == proto.OpCreate2 && part.op == proto.OpCreate2 {
		body, _, _ = strings.Cut(body, " {created")
		return proto.OpCreate, body
	}
	return op, body
}

// sortExpandedIdentities: an auth entry becomes one entry per identity, in hash order in Apache.
func sortExpandedIdentities(acl []proto.ACL) []proto.ACL {
	for start, end := 0, 0; start < len(acl); start = end {
		for end < len(acl) && acl[end].Perms == acl[start].Perms && acl[end].Scheme == acl[start].Scheme {
			end++
		}
		if acl[start].Scheme == "digest" {
			slices.SortFunc(acl[start:end], func(a, b proto.ACL) int { return strings.Compare(a.ID, b.ID) })
		}
	}
	return acl
}

// exists: from 3.9.2 it needs READ, as getData does.
func (s *side) exists(session int, r request) {
	read := req(proto.OpGetData, r.fields[0], false)
	if s.apache && s.probe(session, read) == proto.NoAuth {
		s.pipeline(session, read)
		s.relabel(proto.OpGetData, proto.OpExists)
		return
	}
	s.pipeline(session, r)
}

// leaksInCatchUp: Apache's setWatches reports changes to nodes that the connection cannot read.
func (s *side) leaksInCatchUp(session int, event wire.Event) bool {
	return s.apache && s.probe(session, req(proto.OpGetData, event.Path, false)) == proto.NoAuth
}

// checkAndRemoveWatches: 3.8.0 cannot select watches by kind, and its checkWatches also finds those
// of other connections. Its removeWatches does not, so that gives the answer to both.
func (s *side) checkAndRemoveWatches(session int, path string, selector proto.WatchType) {
	if !s.apache {
		s.pipeline(session, req(proto.OpCheckWatches, path, selector), req(proto.OpRemoveWatches, path, selector))
		return
	}
	selects := map[watchKind][]proto.WatchType{
		oneShot:    {proto.WatchChildren, proto.WatchData, proto.WatchAny},
		persistent: {proto.WatchPersistent, proto.WatchAny},
		recursive:  {proto.WatchRecursive, proto.WatchAny},
	}
	if !slices.Contains(selects[watchKindOf(session, path)], selector) {
		path = "/never/watched"
	}
	s.pipeline(session, req(proto.OpRemoveWatches, path, min(selector, proto.WatchAny)))
	removal := s.lines[len(s.lines)-1]
	s.relabel(proto.OpRemoveWatches, proto.OpCheckWatches)
	s.lines = append(s.lines, removal)
}

func (s *side) relabel(from, to proto.Op) {
	last := &s.lines[len(s.lines)-1]
	*last = strings.Replace(*last, from.String(), to.String(), 1)
}

// comparable reports whether a request may be sent to both sides.
func (r request) comparable() bool {
	return !r.crashesApache() && !r.fillsContainer() && !r.garbledInEcho() && !slices.ContainsFunc(r.parts, func(part request) bool {
		return part.fillsContainer() || part.differsInMulti()
	})
}

// garbledInEcho: sync returns its path unchecked, and Apache garbles what is not 16-bit Unicode.
func (r request) garbledInEcho() bool {
	return r.op == proto.OpSync && strings.ContainsFunc(r.path(), func(c rune) bool { return c >= utf8.RuneError })
}

const containerMark = "-container"

// fillsContainer: a container that has had a child is reaped, at different moments on each side.
func (r request) fillsContainer() bool {
	if _, creates := r.createMode(); !creates {
		return false
	}
	_, rest, _ := strings.Cut(r.path(), containerMark)
	return strings.Contains(rest, "/")
}

// crashesApache: createTTL with a mode that has no TTL and a negative ttl is logged, and then
// fails to apply.
func (r request) crashesApache() bool {
	mode, _ := r.createMode()
	return r.op == proto.OpCreateTTL && mode < proto.ModeTTL && r.fields[4].(int64) < 0
}

// differsInMulti: 3.9 refuses a whole multi at once for a mode that is unknown or lacks its ttl, and
// lets the opcode alone make a container. 3.8.0 does neither.
func (r request) differsInMulti() bool {
	mode, _ := r.createMode()
	return r.op != proto.OpCreateTTL && (mode < 0 || mode > proto.ModeContainer) ||
		r.op == proto.OpCreateContainer && mode != proto.ModeContainer
}

func (r request) path() string {
	path, _ := r.fields[0].(string)
	return path
}

func (r request) createMode() (mode proto.CreateMode, creates bool) {
	if len(r.fields) > 3 {
		mode, creates = r.fields[3].(proto.CreateMode)
	}
	return mode, creates
}
