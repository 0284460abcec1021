package auth

import (
	"encoding/asn1"
	"fmt"
	"slices"
	"strings"
)

type attribute struct {
	Type  asn1.ObjectIdentifier
	Value asn1.RawValue
}

// The suffix tells encoding/asn1 that this is a set.
type attributeSET []attribute

var attributeKeywords = map[string]string{
	"2.5.4.3": "CN", "2.5.4.6": "C", "2.5.4.7": "L", "2.5.4.8": "ST", "2.5.4.9": "STREET", "2.5.4.10": "O", "2.5.4.11": "OU",
	"0.9.2342.19200300.100.1.25": "DC", "0.9.2342.19200300.100.1.1": "UID",
}

// distinguishedName prints a subject exactly as Java's X500Principal.getName does,
// since ACLs hold that string. pkix.Name's String reorders and names attributes differently.
func distinguishedName(rawSubject []byte) (string, error) {
	var subject []attributeSET
	if _, err := asn1.Unmarshal(rawSubject, &subject); err != nil {
		return "", err
	}
	var parts []string
	for _, set := range slices.Backward(subject) {
		var attributes []string
		for _, a := range set {
			attributes = append(attributes, a.String())
		}
		parts = append(parts, strings.Join(attributes, "+"))
	}
	return strings.Join(parts, ","), nil
}

func (a attribute) String() string {
	keyword, known := attributeKeywords[a.Type.String()]
	if !known {
		return fmt.Sprintf("%s=#%x", a.Type, a.Value.FullBytes)
	}
	var text string
	if _, err := asn1.Unmarshal(a.Value.FullBytes, &text); err != nil {
		return fmt.Sprintf("%s=#%x", keyword, a.Value.FullBytes)
	}
	const blanks = " \r"
	start, end := len(text)-len(strings.TrimLeft(text, blanks)), len(strings.TrimRight(text, blanks))
	var escaped strings.Builder
	for i, r := range text {
		switch {
		case r == 0:
			escaped.WriteString(`\00`)
		case i < start || i >= end || strings.ContainsRune(`,=+<>#;"\`, r):
			escaped.WriteString(`\` + string(r))
		default:
			escaped.WriteRune(r)
		}
	}
	return keyword + "=" + escaped.String()
}
