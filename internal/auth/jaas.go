package auth

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"example.com/warren/internal/config"
)

// A loginModule is one entry of a JAAS section: CLASS FLAG key=value ... ;
type loginModule struct {
	class   string
	options map[string]string
}

var (
	jaasToken  = regexp.MustCompile(`//.*|/\*(?s:.*?)\*/|"(?:\\.|[^"\\\n])*"|[^\s{};="]+|\S`)
	jaasEscape = regexp.MustCompile(`\\(?:[0-3][0-7]{2}|[0-7]{1,2}|.)`)
	jaasFlags  = []string{"required", "requisite", "sufficient", "optional"}
)

// A jaasParser never quotes its input in an error, since any token may be a password.
type jaasParser struct {
	source string
	tokens [][]int // the start and end of each token still unread
	err    error
}

func readJAAS(path string) (map[string][]loginModule, error) {
	source, err := config.ReadText(path)
	if err != nil {
		return nil, err
	}
	sections, err := parseJAAS(source)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return sections, nil
}

func parseJAAS(source string) (map[string][]loginModule, error) {
	p := &jaasParser{source: source}
	p.tokens = slices.DeleteFunc(jaasToken.FindAllStringIndex(source, -1), func(at []int) bool {
		token := source[at[0]:at[1]]
		return strings.HasPrefix(token, "//") || strings.HasPrefix(token, "/*") && strings.HasSuffix(token, "*/")
	})
	sections := map[string][]loginModule{}
	for p.err == nil && len(p.tokens) > 0 {
		name := p.word("a section name")
		if _, twice := sections[name]; twice {
			p.fail("each section only once")
		}
		p.expect("{")
		sections[name] = nil
		for p.err == nil && !p.take("}") {
			sections[name] = append(sections[name], p.module())
		}
		p.take(";")
	}
	return sections, p.err
}

func (p *jaasParser) module() loginModule {
	m := loginModule{class: p.word("a login module or }"), options: map[string]string{}}
	if !slices.Contains(jaasFlags, strings.ToLower(p.peek())) {
		p.fail("required, requisite, sufficient or optional; a ; belongs only after a module's last option")
	}
	p.word("a flag")
	for p.err == nil && !p.take(";") {
		key := p.word("an option or ;")
		p.expect("=")
		m.options[key] = p.word("a value, with both its quotes on one line")
	}
	return m
}

func (p *jaasParser) peek() string {
	if len(p.tokens) == 0 {
		return ""
	}
	return p.source[p.tokens[0][0]:p.tokens[0][1]]
}

func (p *jaasParser) take(token string) bool {
	if p.peek() != token {
		return false
	}
	p.tokens = p.tokens[1:]
	return true
}

func (p *jaasParser) expect(token string) {
	if !p.take(token) {
		p.fail(token)
	}
}

func (p *jaasParser) word(wanted string) string {
	token := p.peek()
	switch {
	case len(token) <= 1 && strings.Contains(`{};="`, token):
		p.fail(wanted)
		return ""
	case strings.ContainsRune(token, utf8.RuneError):
		p.fail("UTF-8 text")
	case strings.IndexAny(token, "'“‘") == 0:
		p.fail("straight double quotes")
	}
	p.take(token)
	if token[0] != '"' {
		return token
	}
	return jaasEscape.ReplaceAllStringFunc(token[1:len(token)-1], unescapeJava)
}

// unescapeJava follows StreamTokenizer: octal, C's control letters, or else the character itself.
func unescapeJava(escape string) string {
	if code, err := strconv.ParseUint(escape[1:], 8, 8); err == nil {
		return string(rune(code))
	}
	if i := strings.Index("abfnrtv", escape[1:]); i >= 0 {
		return "\a\b\f\n\r\t\v"[i : i+1]
	}
	return escape[1:]
}

func (p *jaasParser) fail(wanted string) {
	if p.err != nil {
		return
	}
	offset := len(strings.TrimSpace(p.source))
	if len(p.tokens) > 0 {
		offset = p.tokens[0][0]
	}
	p.err = fmt.Errorf("line %d: want %s", 1+strings.Count(p.source[:offset], "\n"), wanted)
}
