package shell

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"example.com/warren/internal/proto"
	"example.com/warren/zk"
)

// A quota is a pair of ordinary nodes, under the path's copy in /zookeeper/quota.
const (
	limitsNode = "/zookeeper_limits"
	usageNode  = "/zookeeper_stats"
)

var quotaKeys = map[string]string{"n": "count", "b": "bytes", "N": "countHardLimit", "B": "byteHardLimit"}

// amounts is the content of either node. -1 means no limit.
type amounts map[string]int64

func parseAmounts(data []byte) amounts {
	parsed := amounts{"count": -1, "bytes": -1}
	for pair := range strings.FieldsFuncSeq(string(data), func(r rune) bool { return r == ',' || r == ';' }) {
		key, text, _ := strings.Cut(strings.TrimSuffix(pair, "="), "=")
		if value, err := strconv.ParseInt(text, 10, 64); err == nil {
			parsed[key] = value
		}
	}
	return parsed
}

func (a amounts) String() string {
	text, separator := fmt.Sprintf("count=%d,bytes=%d", a["count"], a["bytes"]), "=;"
	for _, key := range slices.Sorted(maps.Keys(a)) {
		if key != "count" && key != "bytes" {
			text, separator = fmt.Sprintf("%s%s%s=%d", text, separator, key, a[key]), ";"
		}
	}
	return text
}

// quotaFlag returns the one limit that the command names, or "".
func quotaFlag(args arguments) (chosen string, err error) {
	for flag := range quotaKeys {
		if args.has(flag) && chosen != "" {
			return "", refusal("give only one of -n, -b, -N and -B at a time")
		} else if args.has(flag) {
			chosen = flag
		}
	}
	if path := args.words[0]; !proto.ValidPath(path) {
		return "", refusal(pathProblem(path))
	} else if path == "/" {
		return "", refusal("the root cannot have a quota")
	}
	return chosen, nil
}

func (s *shell) readQuota(ctx context.Context, path string) (limits, usage amounts, err error) {
	limitsRead, err := s.client.Get(ctx, proto.QuotaPath+path+limitsNode)
	if err != nil {
		return nil, nil, err
	}
	usageRead, err := s.client.Get(ctx, proto.QuotaPath+path+usageNode)
	return parseAmounts(limitsRead.Data), parseAmounts(usageRead.Data), err
}

func (s *shell) listQuota(ctx context.Context, args arguments) error {
	path := args.words[0]
	if _, err := quotaFlag(args); err != nil {
		return err
	}
	if !s.out.json {
		s.note("absolute path is %s", proto.QuotaPath+path+limitsNode)
	}
	limits, usage, err := s.readQuota(ctx, path)
	if errors.Is(err, zk.ErrNoNode) {
		s.note("quota for %s does not exist.", path)
		return nil
	} else if err != nil {
		return err
	}
	s.out.result(fields{"path": path, "limits": limits, "usage": usage},
		"Output quota for %[1]s %[2]s\nOutput stat for %[1]s %[3]s\n", path, limits, usage)
	return nil
}

func (s *shell) setQuota(ctx context.Context, args arguments) error {
	path := args.words[0]
	flag, err := quotaFlag(args)
	if err != nil {
		return err
	}
	value, err := strconv.ParseInt(args.flags[flag], 10, 64)
	measure := quotaKeys[strings.ToLower(flag)]
	switch {
	case err != nil:
		return usageOf("setquota")
	case proto.Within(path, proto.QuotaPath):
		return refusal("cannot set a quota under the path: " + proto.QuotaPath)
	case measure == "count" && value <= 0:
		return refusal("the num quota must be greater than zero")
	case value < 0:
		return refusal("the bytes quota must be greater than or equal to zero")
	}
	if err := s.checkQuotaPlace(ctx, path); err != nil {
		return err
	}
	err = s.changeLimit(ctx, path, quotaKeys[flag], value)
	if errors.Is(err, zk.ErrNoNode) {
		err = s.createQuota(ctx, path, quotaKeys[flag], value)
	}
	if err != nil {
		return err
	}
	limits, usage, err := s.readQuota(ctx, path)
	if err != nil {
		return err
	}
	s.out.result(fields{"path": path, "limits": limits, "usage": usage}, "%s%s",
		overQuota("count", usage, limits["count"], limits.limit("countHardLimit")),
		overQuota("bytes", usage, limits["bytes"], limits.limit("byteHardLimit")))
	return nil
}

func (a amounts) limit(key string) int64 {
	if value, set := a[key]; set {
		return value
	}
	return -1
}

func overQuota(measure string, usage amounts, limits ...int64) string {
	if !slices.ContainsFunc(limits, func(limit int64) bool { return limit >= 0 && limit < usage[measure] }) {
		return ""
	}
	return fmt.Sprintf("[Warning]: the %[1]s quota you create is less than the existing %[1]s:%[2]d\n", measure, usage[measure])
}

// checkQuotaPlace requires that the node exists and that no quota would lie inside another.
func (s *shell) checkQuotaPlace(ctx context.Context, path string) error {
	if _, err := s.existing(ctx, path); errors.Is(err, zk.ErrNoNode) {
		return refusal(path + " does not exist.")
	} else if err != nil && !errors.Is(err, zk.ErrNoAuth) {
		return err
	}
	below, err := s.subtree(ctx, proto.QuotaPath+path)
	if err != nil && !errors.Is(err, zk.ErrNoNode) {
		return err
	}
	for _, node := range below {
		if child, isLimits := strings.CutSuffix(node[len(proto.QuotaPath):], limitsNode); isLimits && child != path {
			return refusef("%s has a child %s which has a quota", path, child)
		}
	}
	for parent, _ := proto.SplitPath(path); parent != "/"; parent, _ = proto.SplitPath(parent) {
		if stat, err := s.client.Exists(ctx, proto.QuotaPath+parent+limitsNode); err != nil {
			return err
		} else if stat != nil {
			return refusef("%s has a parent %s which has a quota", path, parent)
		}
	}
	return nil
}

func (s *shell) changeLimit(ctx context.Context, path, key string, value int64) error {
	node, err := s.client.Get(ctx, proto.QuotaPath+path+limitsNode)
	if err != nil {
		return err
	}
	limits := parseAmounts(node.Data)
	limits[key] = value
	_, err = s.client.Set(ctx, proto.QuotaPath+path+limitsNode, []byte(limits.String()), node.Stat.Version)
	return err
}

func (s *shell) createQuota(ctx context.Context, path, key string, value int64) error {
	holder := proto.QuotaPath
	for name := range strings.SplitSeq(path[1:], "/") {
		holder += "/" + name
		if _, err := s.client.Create(ctx, holder, nil); err != nil && !errors.Is(err, zk.ErrNodeExists) {
			return err
		}
	}
	limits := amounts{}
	for _, each := range quotaKeys {
		limits[each] = -1
	}
	limits[key] = value
	_, err := s.client.Multi(ctx,
		zk.CreateOp(holder+limitsNode, []byte(limits.String())),
		zk.CreateOp(holder+usageNode, []byte(amounts{}.String())))
	return err
}

func (s *shell) deleteQuota(ctx context.Context, args arguments) error {
	path := args.words[0]
	flag, err := quotaFlag(args)
	if err != nil {
		return err
	}
	if flag != "" {
		err = s.changeLimit(ctx, path, quotaKeys[flag], -1)
	} else {
		err = s.removeQuota(ctx, proto.QuotaPath+path)
	}
	if errors.Is(err, zk.ErrNoNode) {
		s.out.result(fields{"path": path, "limits": nil}, "Quota does not exist for %s\n", path)
		return nil
	}
	return err
}

// removeQuota also removes the parents that it leaves empty.
func (s *shell) removeQuota(ctx context.Context, holder string) error {
	if err := s.client.Delete(ctx, holder+limitsNode, zk.AnyVersion); err != nil {
		return err
	}
	for node := holder + usageNode; node != proto.QuotaPath; node, _ = proto.SplitPath(node) {
		if err := s.client.Delete(ctx, node, zk.AnyVersion); errors.Is(err, zk.ErrNotEmpty) {
			break
		} else if err != nil && !errors.Is(err, zk.ErrNoNode) {
			return err
		}
	}
	return nil
}
