package shell

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"example.com/warren/internal/config"
	"example.com/warren/internal/member"
	"example.com/warren/zk"
)

func (s *shell) config(ctx context.Context, args arguments) error {
	node, err := s.client.GetConfig(ctx, s.watchers(args)...)
	if err != nil {
		return err
	}
	text := string(node.Data)
	if args.has("c") {
		text = clientConfig(text)
		node.Data = []byte(text)
	}
	s.out.result(nodeFields(node), "%s\n%s", text, statIfAsked(args, node.Stat))
	return nil
}

// clientConfig returns the version and the client addresses in a membership's text.
func clientConfig(text string) string {
	version, addresses := "", []string{}
	for line := range strings.FieldsSeq(text) {
		if value, isVersion := strings.CutPrefix(line, "version="); isVersion {
			version = value
		} else if m, err := member.Parse(line); err == nil && m.ClientAddr() != "" {
			addresses = append(addresses, m.ClientAddr())
		}
	}
	return version + " " + strings.Join(addresses, ",")
}

func (s *shell) reconfig(ctx context.Context, args arguments) error {
	change, err := memberChange(args)
	if err != nil {
		return err
	}
	version := int64(-1)
	if args.has("v") {
		if version, err = strconv.ParseInt(strings.TrimPrefix(args.flags["v"], "0x"), 16, 64); err != nil {
			return refusal("-v must be followed by a long (configuration version)")
		}
	}
	node, err := s.client.Reconfig(ctx, change, version)
	if err != nil {
		return err
	}
	s.out.result(nodeFields(node), "Committed new configuration:\n%s\n%s", node.Data, statIfAsked(args, node.Stat))
	return nil
}

func memberChange(args arguments) (change zk.MemberChange, err error) {
	whole, incremental := args.has("file") || args.has("members"), args.has("add") || args.has("remove")
	switch {
	case !whole && !incremental:
		return change, usageOf("reconfig")
	case whole && incremental:
		return change, refusal("Can't use -file or -members together with -add or -remove (mixing incremental and non-incremental modes is not allowed)")
	case args.has("file") && args.has("members"):
		return change, refusal("Can't use -file and -members together (conflicting non-incremental modes)")
	case args.has("file"):
		change.Members, err = membersIn(args.flags["file"])
		return change, err
	}
	list := func(flag string) []string {
		return strings.FieldsFunc(strings.ToLower(args.flags[flag]), func(r rune) bool { return r == ',' })
	}
	return zk.MemberChange{Joining: list("add"), Leaving: list("remove"), Members: list("members")}, nil
}

func membersIn(path string) ([]string, error) {
	settings, err := config.ReadProperties(path)
	if err != nil {
		return nil, err
	}
	var lines []string
	for key, value := range settings {
		if strings.HasPrefix(key, "server.") {
			lines = append(lines, key+"="+value)
		} else if strings.HasPrefix(key, "group.") || strings.HasPrefix(key, "weight.") {
			return nil, fmt.Errorf("%s: %s: groups and weights are not supported", path, key)
		}
	}
	if len(lines) == 0 {
		return nil, errors.New(path + " has no server.N line")
	}
	return lines, nil
}
