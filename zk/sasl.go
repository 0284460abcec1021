package zk

import (
	"context"
	"crypto/md5"
	"crypto/rand"
	"crypto/subtle"
	"fmt"
	"regexp"
	"strings"
)

// Mechanism is a way to authenticate with [SASL].
type Mechanism interface {
	// Authenticate runs once for each connection, to the server named host in the
	// connect string. Exchange sends a token and returns the server's answer. An
	// error that matches ErrAuthFailed stops the client; after any other it tries again.
	Authenticate(ctx context.Context, host string, exchange func(token []byte) ([]byte, error)) error
}

// DigestMD5 is the mechanism of servers whose JAAS file lists user_NAME="password" entries.
func DigestMD5(user, password string) Mechanism { return &digestMD5{user, password} }

type digestMD5 struct{ user, password string }

const digestURI = "zookeeper/zk-sasl-md5"

var (
	digestDirective = regexp.MustCompile(`([\w-]+)=(?:"([^"]*)"|([^,]*))`)
	digestQuoter    = strings.NewReplacer(`\`, `\\`, `"`, `\"`)
)

func digestDirectives(token []byte) map[string]string {
	directives := map[string]string{}
	for _, match := range digestDirective.FindAllStringSubmatch(string(token), -1) {
		directives[match[1]] = match[2] + match[3]
	}
	return directives
}

// Authenticate follows RFC 2831.
func (m *digestMD5) Authenticate(_ context.Context, _ string, exchange func([]byte) ([]byte, error)) error {
	token, err := exchange(nil)
	if err != nil {
		return err
	}
	challenge := digestDirectives(token)
	realm, nonce, cnonce := challenge["realm"], challenge["nonce"], rand.Text()
	if nonce == "" {
		return fmt.Errorf("%w: the server sent no DIGEST-MD5 challenge; is SASL set up on it?", ErrAuthFailed)
	}
	secret := md5.Sum([]byte(latin1IfPossible(m.user) + ":" + latin1IfPossible(realm) + ":" + latin1IfPossible(m.password)))
	key := md5.Sum(fmt.Appendf(nil, "%s:%s:%s", secret[:], nonce, cnonce))
	proof := func(method string) string {
		target := md5.Sum([]byte(method + ":" + digestURI))
		return fmt.Sprintf("%x", md5.Sum(fmt.Appendf(nil, "%x:%s:00000001:%s:auth:%x", key, nonce, cnonce, target)))
	}
	token, err = exchange(fmt.Appendf(nil,
		`charset=utf-8,username="%s",realm="%s",nonce="%s",nc=00000001,cnonce="%s",digest-uri="%s",response=%s,qop=auth`,
		digestQuoter.Replace(m.user), realm, nonce, cnonce, digestURI, proof("AUTHENTICATE")))
	if err != nil {
		return err
	}
	if subtle.ConstantTimeCompare([]byte(digestDirectives(token)["rspauth"]), []byte(proof(""))) != 1 {
		return fmt.Errorf("%w: the server does not have the same password", ErrAuthFailed)
	}
	return nil
}

// latin1IfPossible is how the RFC has names and passwords hashed.
func latin1IfPossible(text string) string {
	var encoded []byte
	for _, r := range text {
		if r > 0xFF {
			return text
		}
		encoded = append(encoded, byte(r))
	}
	return string(encoded)
}
