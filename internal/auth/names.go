package auth

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"example.com/warren/internal/config"
)

// A nameMapper turns a name that SASL has proved into the identity that ACLs hold.
type nameMapper struct {
	rules                   []nameRule
	defaultRealm            string
	removeHost, removeRealm bool
}

// A nameRule is RULE:[components:format](match)s/from/to/g, or DEFAULT if components is 0.
type nameRule struct {
	components  int
	format, to  string
	match, from *regexp.Regexp
	global      bool
}

var (
	principalForm = regexp.MustCompile(`^([^/@]+)(?:/([^/@]+))?@([^/@]+)$`)
	ruleForm      = regexp.MustCompile(`^(?:DEFAULT|RULE:\[([12]):([^\]]*)\](?:\(([^)]*)\))?(?:s/([^/]*)/([^/]*)/(g)?)?)\s*`)
	ruleParameter = regexp.MustCompile(`\$\d+`)
	realmLine     = regexp.MustCompile(`(?m)^\s*default_realm\s*=\s*"?([^\s"]+)`)
)

const systemKrb5File = "/etc/krb5.conf"

// newNameMapper takes the Kerberos login module, or nil if there is none.
func newNameMapper(settings config.Auth, krb5 *loginModule) (m nameMapper, err error) {
	m.removeHost, m.removeRealm = settings.RemoveHost, settings.RemoveRealm
	if m.rules, err = parseRules(cmp.Or(settings.AuthToLocal, "DEFAULT")); err != nil {
		return m, fmt.Errorf("security.auth_to_local: %w", err)
	}
	if m.defaultRealm = settings.Krb5Realm; m.defaultRealm != "" || krb5 == nil && settings.Krb5File == "" {
		return m, nil
	}
	content, err := config.ReadText(cmp.Or(settings.Krb5File, systemKrb5File))
	if err != nil && settings.Krb5File != "" {
		return m, fmt.Errorf("java.security.krb5.conf: %w", err)
	}
	if line := realmLine.FindStringSubmatch(content); line != nil {
		m.defaultRealm = line[1]
	} else if krb5 != nil {
		_, m.defaultRealm, _ = strings.Cut(krb5.options["principal"], "@")
	}
	return m, nil
}

func parseRules(text string) ([]nameRule, error) {
	var rules []nameRule
	for text != "" {
		parts := ruleForm.FindStringSubmatch(text)
		if parts == nil {
			return nil, fmt.Errorf("%.60q: want DEFAULT or RULE:[1 or 2:format](match)s/from/to/", text)
		}
		text = text[len(parts[0]):]
		// Go would read $1x as a group named 1x.
		to := ruleParameter.ReplaceAllStringFunc(parts[5], func(group string) string { return "${" + group[1:] + "}" })
		rule := nameRule{format: parts[2], to: to, global: parts[6] != ""}
		rule.components, _ = strconv.Atoi(parts[1])
		var matchErr, fromErr error
		if parts[3] != "" {
			rule.match, matchErr = regexp.Compile("^(?:" + parts[3] + ")$")
		}
		if parts[4] != "" || parts[5] != "" {
			rule.from, fromErr = regexp.Compile(parts[4])
		}
		if err := errors.Join(matchErr, fromErr); err != nil {
			return nil, err
		}
		for _, parameter := range ruleParameter.FindAllString(rule.format, -1) {
			if len(parameter) != 2 || int(parameter[1]-'0') > rule.components {
				return nil, fmt.Errorf("%s in a rule for names of %d parts", parameter, rule.components)
			}
		}
		rules = append(rules, rule)
	}
	return rules, nil
}

// identity keeps a name whole if no rule covers it, so that a user of another realm
// never passes for the local user of the same name.
func (m nameMapper) identity(name string) string {
	parts := principalForm.FindStringSubmatch(name)
	if parts == nil {
		return name
	}
	user, host, realm := parts[1], parts[2], parts[3]
	for _, rule := range m.rules {
		short, applies := rule.apply(user, host, realm, m.defaultRealm)
		if !applies {
			continue
		}
		if short == "" || strings.ContainsAny(short, "/@") {
			break
		}
		if host != "" && !m.removeHost {
			short += "/" + host
		}
		if !m.removeRealm {
			short += "@" + realm
		}
		return short
	}
	return name
}

func (r nameRule) apply(user, host, realm, defaultRealm string) (short string, applies bool) {
	if r.components == 0 {
		return user, realm == defaultRealm
	}
	if (r.components == 2) != (host != "") {
		return "", false
	}
	base := strings.NewReplacer("$0", realm, "$1", user, "$2", host).Replace(r.format)
	switch {
	case r.match != nil && !r.match.MatchString(base):
		return "", false
	case r.from == nil:
		return base, true
	case r.global:
		return r.from.ReplaceAllString(base, r.to), true
	}
	at := r.from.FindStringSubmatchIndex(base)
	if at == nil {
		return base, true
	}
	return base[:at[0]] + string(r.from.ExpandString(nil, r.to, base, at)) + base[at[1]:], true
}
