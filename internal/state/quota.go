package state

import (
	"strconv"
	"strings"

	"example.com/warren/internal/proto"
	"example.com/warren/internal/tree"
)

// The quota on /p is two nodes under /zookeeper/quota/p, and they are its only
// record, so undoing the tree undoes the quotas too.
//
// Invariant: where both exist, the stats node holds the exact usage of the nodes
// whose nearest quota that is. The nodes under /zookeeper/quota are never counted.
const (
	limitsName = "/zookeeper_limits"
	statsName  = "/zookeeper_stats"
	// maxQuotaText is how much of a limits node is read, on each write under it.
	maxQuotaText = 1024
)

type usage struct{ count, bytes int64 }

// quotaNode finds a node in the quota directory of path. An empty name gives the directory.
func (s *State) quotaNode(path, name string) (tree.ID, *tree.Node) {
	s.quotaPath = append(append(append(s.quotaPath[:0], proto.QuotaPath...), path...), name...)
	return s.tree.Find(borrow(s.quotaPath))
}

// quotaOver returns the nearest of path and its ancestors that has a quota, or "".
func (s *State) quotaOver(path string) (quota string) {
	if s.tree.Node(s.quotaRoot).NumChildren() == 0 || proto.Within(path, proto.QuotaPath) {
		return ""
	}
	for end := 2; end <= len(path); end++ {
		if end < len(path) && path[end] != '/' {
			continue
		}
		if _, directory := s.quotaNode(path[:end], ""); directory == nil {
			break
		}
		if _, limits := s.quotaNode(path[:end], limitsName); limits != nil {
			quota = path[:end]
		}
	}
	return quota
}

// quotaValue reads one key of text such as "count=-1,bytes=5=;countHardLimit=2".
// A key that is missing or has no number gives -1, which means no limit.
func quotaValue(text []byte, key string) int64 {
	value := int64(-1)
	text = text[:min(len(text), maxQuotaText)]
	for field := range strings.FieldsFuncSeq(borrow(text), func(r rune) bool { return r == ',' || r == ';' }) {
		if name, rest, _ := strings.Cut(field, "="); strings.TrimSpace(name) == key {
			digits, _, _ := strings.Cut(rest, "=")
			if v, err := strconv.ParseInt(strings.TrimSpace(digits), 10, 64); err == nil {
				value = v
			}
		}
	}
	return value
}

func usageIn(stats *tree.Node) usage {
	return usage{quotaValue(stats.Data(), "count"), quotaValue(stats.Data(), "bytes")}
}

// withinQuota is false if the write would pass a hard limit.
func (s *State) withinQuota(quota string, added usage) bool {
	if quota == "" || s.caller.Flags&EnforceQuota == 0 || added == (usage{}) {
		return true
	}
	_, limits := s.quotaNode(quota, limitsName)
	_, stats := s.quotaNode(quota, statsName)
	if stats == nil {
		return true
	}
	within := func(total int64, softKey, hardKey string) bool {
		if hard := quotaValue(limits.Data(), hardKey); hard >= 0 {
			return total <= hard
		}
		if soft := quotaValue(limits.Data(), softKey); soft >= 0 && total > soft {
			s.sink.QuotaExceeded(strings.Clone(quota))
		}
		return true
	}
	used := usageIn(stats)
	return (added.count == 0 || within(used.count+added.count, "count", "countHardLimit")) &&
		(added.bytes == 0 || within(used.bytes+added.bytes, "bytes", "byteHardLimit"))
}

func (s *State) charge(quota string, added usage) {
	if quota == "" || added == (usage{}) {
		return
	}
	if id, stats := s.quotaNode(quota, statsName); stats != nil {
		used := usageIn(stats)
		s.writeStats(id, usage{used.count + added.count, used.bytes + added.bytes})
	}
}

// writeStats changes no version and makes no event, as in Apache.
func (s *State) writeStats(id tree.ID, used usage) {
	text := strconv.AppendInt(append(make([]byte, 0, 64), "count="...), used.count, 10)
	text = strconv.AppendInt(append(text, ",bytes="...), used.bytes, 10)
	s.tree.SetData(id, text, s.tree.Node(id).Meta())
}

// followQuotaNode keeps the invariant when a client writes a limits or stats node.
func (s *State) followQuotaNode(e *effect) {
	if !proto.Within(e.Path, proto.QuotaPath) {
		return
	}
	rest := e.Path[len(proto.QuotaPath):]
	if quota, ok := strings.CutSuffix(rest, statsName); ok {
		s.recount(quota)
	} else if quota, ok := strings.CutSuffix(rest, limitsName); ok && e.Type != DataChanged {
		s.recount(quota)
		parent, _ := proto.SplitPath(quota)
		s.recount(s.quotaOver(parent)) // It has lost or regained these nodes.
	}
}

// recount walks the nodes of a quota. A quota on the root has no effect.
func (s *State) recount(quota string) {
	statsID, stats := s.quotaNode(quota, statsName)
	if quota == "" || stats == nil {
		return
	}
	var used usage
	if top, n := s.tree.Find(quota); n != nil {
		s.tree.Walk(top, func(id tree.ID, n *tree.Node) tree.Step {
			if proto.Within(n.Path(), proto.QuotaPath) {
				return tree.SkipChildren
			}
			if _, nested := s.quotaNode(n.Path(), limitsName); nested != nil && id != top {
				return tree.SkipChildren
			}
			s.recounted++
			used.count++
			used.bytes += int64(n.DataLen())
			return tree.Descend
		})
	}
	s.writeStats(statsID, used)
}

func (s *State) recountAll() {
	var quotas []string
	s.tree.Walk(s.quotaRoot, func(_ tree.ID, n *tree.Node) tree.Step {
		if quota, ok := strings.CutSuffix(n.Path()[len(proto.QuotaPath):], statsName); ok {
			quotas = append(quotas, quota)
		}
		return tree.Descend
	})
	for _, quota := range quotas {
		s.recount(quota)
	}
}
