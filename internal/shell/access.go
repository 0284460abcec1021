package shell

import (
	"context"
	"errors"
	"strings"

	"example.com/warren/zk"
)

// permissions is in the order that zkCli prints.
var permissions = []struct {
	letter rune
	perm   zk.Perm
}{{'c', zk.PermCreate}, {'d', zk.PermDelete}, {'r', zk.PermRead}, {'w', zk.PermWrite}, {'a', zk.PermAdmin}}

func permText(perms zk.Perm) string {
	var letters []rune
	for _, p := range permissions {
		if perms&p.perm != 0 {
			letters = append(letters, p.letter)
		}
	}
	return string(letters)
}

// parseACL refuses the whole list for one bad entry, where zkCli would apply the rest.
func parseACL(path, text string) ([]zk.ACL, error) {
	invalid := codeText(zk.ErrInvalidACL, path)
	var acl []zk.ACL
	for entry := range strings.SplitSeq(strings.TrimRight(text, ","), ",") {
		first, last := strings.Index(entry, ":"), strings.LastIndex(entry, ":")
		if first == last {
			return nil, refusef("%s does not have the form scheme:id:perm\n%s", entry, invalid)
		}
		var perms zk.Perm
		letters := entry[last+1:]
		if unknown := strings.Trim(letters, permText(zk.PermAll)); unknown != "" {
			return nil, refusef("Unknown perm type: %.1s\n%s", unknown, invalid)
		}
		for _, p := range permissions {
			if strings.ContainsRune(letters, p.letter) {
				perms |= p.perm
			}
		}
		acl = append(acl, zk.ACL{Scheme: strings.TrimSpace(entry[:first]), ID: entry[first+1 : last], Perms: perms})
	}
	return acl, nil
}

func (s *shell) getACL(ctx context.Context, args arguments) error {
	node, err := s.client.GetACL(ctx, args.words[0])
	if err != nil {
		return err
	}
	// Jute's CSV form, in which Java prints an identity.
	csv := strings.NewReplacer("\x00", "%00", "\n", "%0A", "\r", "%0D", ",", "%2C", "}", "%7D", "%", "%25")
	entries, text := []fields{}, strings.Builder{}
	for _, acl := range node.ACL {
		entries = append(entries, fields{"scheme": acl.Scheme, "id": acl.ID, "perms": permText(acl.Perms)})
		text.WriteString("'" + csv.Replace(acl.Scheme) + ",'" + csv.Replace(acl.ID) + "\n: " + permText(acl.Perms) + "\n")
	}
	s.out.result(fields{"path": args.words[0], "acl": entries, "stat": node.Stat}, "%s%s", text.String(), statIfAsked(args, node.Stat))
	return nil
}

func (s *shell) setACL(ctx context.Context, args arguments) error {
	path := args.words[0]
	acl, err := parseACL(path, args.words[1])
	if err != nil {
		return err
	}
	version, err := args.number("v", zk.AnyVersion)
	if err != nil {
		return err
	}
	if args.has("R") {
		return s.setSubtreeACL(ctx, path, acl, version)
	}
	stat, err := s.client.SetACL(ctx, path, acl, version)
	if err != nil {
		return err
	}
	s.out.result(fields{"path": path, "stat": stat}, "%s", statIfAsked(args, stat))
	return nil
}

// setSubtreeACL lists every node first, since the new ACL may forbid listing.
func (s *shell) setSubtreeACL(ctx context.Context, root string, acl []zk.ACL, version int32) error {
	paths, err := s.subtree(ctx, root)
	if err != nil {
		return err
	}
	failed := 0
	for _, path := range paths {
		switch _, err := s.client.SetACL(ctx, path, acl, version); {
		case errors.Is(err, zk.ErrNoAuth) || errors.Is(err, zk.ErrBadVersion):
			failed++
			s.printError(err)
		case err != nil && !errors.Is(err, zk.ErrNoNode):
			return err
		}
	}
	if failed > 0 {
		return refusef("%d of %d nodes keep their old ACL", failed, len(paths))
	}
	return nil
}

func (s *shell) addAuth(ctx context.Context, args arguments) error {
	return s.client.AddAuth(ctx, args.words[0], []byte(args.word(1, "")))
}

func (s *shell) whoAmI(ctx context.Context, _ arguments) error {
	identities, err := s.client.WhoAmI(ctx)
	if err != nil {
		return err
	}
	entries, text := []fields{}, "Auth scheme: User\n"
	for _, identity := range identities {
		entries = append(entries, fields{"scheme": identity.Scheme, "id": identity.ID})
		text += identity.Scheme + ": " + identity.ID + "\n"
	}
	s.out.result(fields{"identities": entries}, "%s", text)
	return nil
}
