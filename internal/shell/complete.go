package shell

import (
	"context"
	"strings"
	"time"
	"unicode/utf8"

	"example.com/warren/internal/proto"
	"example.com/warren/zk"
)

const (
	maxCandidates  = 100
	completionWait = 2 * time.Second
)

type completer struct{ *shell }

// Do returns the ways to go on from the cursor, and how much of the line they complete.
func (c completer) Do(line []rune, cursor int) (suffixes [][]rune, length int) {
	typed := string(line[:cursor])
	words, word := wordPattern.FindAllString(typed, -1), ""
	if len(words) > 0 && strings.HasSuffix(typed, words[len(words)-1]) {
		words, word = words[:len(words)-1], words[len(words)-1]
	}
	var candidates []string
	if len(words) == 0 || words[0] == "help" {
		for _, cmd := range commands() {
			candidates = append(candidates, cmd.name+" ")
		}
	} else if path := strings.TrimLeft(word, `"'`); strings.HasPrefix(path, "/") {
		var parent string
		quote := word[:len(word)-len(path)]
		parent, word = proto.SplitPath(path)
		candidates = c.names(parent, word, quote)
	} else if cmd, _ := findCommand(words[0]); word == "" && strings.Contains(cmd.usage, "path") && !strings.Contains(typed, "/") {
		candidates = []string{"/"}
	}
	for _, candidate := range candidates {
		if suffix, matches := strings.CutPrefix(candidate, word); matches {
			suffixes = append(suffixes, []rune(suffix))
		}
	}
	return suffixes, utf8.RuneCountInString(word)
}

// names returns the children of parent that start with prefix. Errors give none.
func (c completer) names(parent, prefix, quote string) (names []string) {
	ctx, cancel := context.WithTimeout(context.Background(), completionWait)
	defer cancel()
	for child, err := range c.client.List(ctx, parent, zk.ListOptions{Prefix: prefix, PageSize: maxCandidates + 1}) {
		if err != nil {
			return nil
		} else if len(names) == maxCandidates {
			// This entry shares nothing with the rest, so that their common start is not taken for everyone's.
			return append(names, prefix+"…")
		}
		// Outside quotes, a space would make the line name another node.
		if escapeControls(child.Name) == child.Name && (quote != "" || !strings.Contains(child.Name, " ")) {
			names = append(names, child.Name)
		}
	}
	if len(names) == 1 && names[0] == prefix {
		if stat, _ := c.client.Exists(ctx, proto.JoinPath(parent, prefix)); stat != nil && stat.NumChildren > 0 {
			return []string{prefix + "/"}
		}
		return []string{prefix + quote + " "}
	}
	return names
}
