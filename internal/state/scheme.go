package state

import (
	"net/netip"
	"regexp"
	"strconv"
	"strings"

	"example.com/warren/internal/proto"
)

const (
	schemeWorld  = "world"
	schemeAuth   = "auth"
	schemeDigest = "digest"
	schemeIP     = "ip"
	schemeSASL   = "sasl"
	schemeX509   = "x509"

	anyone = "anyone"
	// saslSuper is the user that Apache lets match every sasl entry.
	saslSuper = "super"
)

// An attribute is a keyword that Java knows, or an OID, and a quoted or escaped value.
const attribute = `\s*(?i:CN|C|L|S|ST|O|OU|T|IP|STREET|DC|DNQ|DNQUALIFIER|SURNAME|GIVENNAME|INITIALS|GENERATION|` +
	`EMAIL|EMAILADDRESS|UID|SERIALNUMBER|(?:OID\.)?\d+(?:\.\d+)+)\s*=\s*(?:"(?:[^"\\]|\\.)*"\s*|(?:[^,;+"\\]|\\.)*)`

var (
	distinguishedName = regexp.MustCompile(`^(?:` + attribute + `(?:[,;+]` + attribute + `)*)?$`)
	kerberosName      = regexp.MustCompile(`^[^/@]*(?:/[^/@]*)?@[^/@]*$`)
)

func schemeEnabled(scheme string, flags Flags) bool {
	switch scheme {
	case schemeWorld, schemeIP:
		return true
	case schemeDigest:
		return flags&DenyDigest == 0
	case schemeSASL:
		return flags&AllowSASL != 0
	case schemeX509:
		return flags&AllowX509 != 0
	}
	return false
}

// provesIdentity is true of the schemes that an auth entry expands to.
func provesIdentity(scheme string) bool {
	return scheme == schemeDigest || scheme == schemeSASL || scheme == schemeX509
}

func validID(scheme, id string) bool {
	switch scheme {
	case schemeWorld:
		return id == anyone
	case schemeDigest:
		return strings.Count(strings.TrimRight(id, ":"), ":") == 1 // Java's split drops empty parts at the end.
	case schemeIP:
		return parseNetwork(id).IsValid()
	case schemeSASL:
		return !strings.Contains(id, "@") || kerberosName.MatchString(id)
	case schemeX509:
		return distinguishedName.MatchString(id)
	}
	return false
}

// matches compares an identity with the id of an entry of its scheme.
func matches(identity proto.Identity, entryID string) bool {
	switch identity.Scheme {
	case schemeIP:
		return parseNetwork(entryID).Contains(parseAddress(identity.ID).WithZone("").Unmap())
	case schemeSASL:
		return identity.ID == entryID || identity.ID == saslSuper
	}
	return identity.ID == entryID
}

// parseNetwork reads an address with an optional "/bits". Bad text gives an invalid prefix.
func parseNetwork(text string) netip.Prefix {
	host, suffix, masked := strings.Cut(text, "/")
	addr := parseAddress(host)
	bits, err := addr.BitLen(), error(nil)
	if masked {
		bits, err = strconv.Atoi(suffix)
	}
	if err != nil || addr.Zone() != "" {
		return netip.Prefix{}
	}
	return netip.PrefixFrom(addr, bits)
}

// parseAddress reads IPv4 itself, because Apache allows leading zeros and netip does not.
func parseAddress(text string) netip.Addr {
	if strings.Contains(text, ":") {
		addr, _ := netip.ParseAddr(text)
		return addr
	}
	var octets [4]byte
	for i := range octets {
		part, rest, more := strings.Cut(text, ".")
		v, err := strconv.ParseUint(part, 10, 8)
		if err != nil || more != (i < 3) {
			return netip.Addr{}
		}
		octets[i], text = byte(v), rest
	}
	return netip.AddrFrom4(octets)
}
