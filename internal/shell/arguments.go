package shell

import (
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// A word runs to the next space, unless it starts with a quote. There are no escapes.
var wordPattern = regexp.MustCompile(`"[^"]*"?|'[^']*'?|\S+`)

func splitWords(line string) ([]string, error) {
	words := wordPattern.FindAllString(line, -1)
	for i, word := range words {
		if quote := word[0]; quote == '"' || quote == '\'' {
			if len(word) == 1 || word[len(word)-1] != quote {
				return nil, errors.New("a quote is not closed; a value cannot span lines, but -f reads one from a file")
			}
			words[i] = word[1 : len(word)-1]
		}
	}
	return words, nil
}

type arguments struct {
	words []string
	flags map[string]string
}

func (a arguments) has(flag string) bool {
	_, given := a.flags[flag]
	return given
}

// word returns a positional argument, or fallback if there are too few.
func (a arguments) word(i int, fallback string) string {
	if i < len(a.words) {
		return a.words[i]
	}
	return fallback
}

// number returns a flag's value, or fallback if it is not given.
func (a arguments) number(flag string, fallback int32) (int32, error) {
	if !a.has(flag) {
		return fallback, nil
	}
	value, err := strconv.ParseInt(a.flags[flag], 10, 32)
	if err != nil {
		return 0, refusef("-%s argument must be an int value", flag)
	}
	return int32(value), nil
}

// parse follows Apache Commons CLI: flags go anywhere, start with one dash even
// if long, and may be bundled. Unlike there, a negative number is a plain word.
func (c command) parse(words []string) (arguments, error) {
	args := arguments{flags: map[string]string{}}
	known := append(strings.Fields(c.flags), "json")
	for len(words) > 0 {
		word := words[0]
		words = words[1:]
		if word == "--" {
			args.words = append(args.words, words...)
			break
		}
		if len(word) < 2 || word[0] != '-' || word[1] >= '0' && word[1] <= '9' {
			args.words = append(args.words, word)
			continue
		}
		for rest := strings.TrimPrefix(word[1:], "-"); rest != ""; {
			name, _, _ := strings.Cut(rest, "=")
			if !slices.Contains(known, name) && !slices.Contains(known, name+"=") && word[1] != '-' {
				name = rest[:1]
			}
			switch rest = rest[len(name):]; {
			case slices.Contains(known, name):
				args.flags[name] = ""
			case !slices.Contains(known, name+"="):
				return args, refusef("Unrecognized option: %s\n%s", word, c.synopsis())
			case rest != "":
				args.flags[name], rest = strings.TrimPrefix(rest, "="), ""
			case len(words) == 0:
				return args, refusef("Missing argument for option: %s\n%s", name, c.synopsis())
			case args.has(name):
				return args, refusef("-%s is given twice", name)
			default:
				args.flags[name], words = words[0], words[1:]
			}
		}
	}
	if len(args.words) < c.least {
		return args, refusal(c.synopsis())
	}
	return args, nil
}
