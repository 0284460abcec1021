package node

import (
	"crypto/sha1"
	"encoding/base64"
	"errors"
	"strings"
	"testing"

	"example.com/warren/internal/proto"
	"example.com/warren/test/harness"
	"example.com/warren/test/wire"
	"example.com/warren/zk"
)

var (
	readSecret = wire.GetData("/secret", false)
	backup     = wire.Build(proto.OpBackup, int64(0))
)

func secretFor(scheme, id string) wire.Request {
	return wire.Build(proto.OpCreate, "/secret", nil, []proto.ACL{{Perms: proto.PermAll, Scheme: scheme, ID: id}}, 0)
}

func digestID(credential string) string {
	user, _, _ := strings.Cut(credential, ":")
	hash := sha1.Sum([]byte(credential))
	return user + ":" + base64.StdEncoding.EncodeToString(hash[:])
}

func TestSuperDigest(t *testing.T) {
	n := standalone(t, settings{"DigestAuthenticationProvider.superDigest": digestID("super:right")})
	n.open(secretFor("digest", digestID("alice:pw")), wire.Auth("digest", "alice:pw"), readSecret).gets(proto.NoAuth, backup)
	super := n.open(wire.Auth("digest", "super:right"), readSecret, wire.SetData("/secret", nil), backup)
	for _, wrong := range []string{"super:wrong", "alice:right", digestID("super:right")} {
		n.open(wire.Auth("digest", wrong)).gets(proto.NoAuth, readSecret, wire.SetData("/secret", nil), backup)
	}
	// Identities belong to the connection.
	n.connect(super.Resumption()).gets(proto.NoAuth, readSecret)
}

func TestIPScheme(t *testing.T) {
	s := standalone(t, nil).open(secretFor("ip", "127.0.0.0/8"), readSecret, wire.Delete("/secret"), secretFor("ip", "127.0.0.2"))
	s.gets(proto.OK, wire.Auth("ip", "127.0.0.2"))
	s.gets(proto.NoAuth, readSecret)
}

func TestSkipACLOpensNodesButNotBackups(t *testing.T) {
	s := standalone(t, settings{"skipACL": "yes"}).open(secretFor("ip", "127.0.0.2"), readSecret, wire.SetData("/secret", nil))
	s.gets(proto.InvalidACL, secretFor("nonesuch", "x"))
	s.gets(proto.NoAuth, backup)
}

func TestEnforcedSchemeAdmitsNobodyElse(t *testing.T) {
	n := standalone(t, settings{"enforce.auth.enabled": "true", "enforce.auth.schemes": "digest"})
	for _, request := range []wire.Request{
		create("/a"), wire.GetData("/", false), wire.Build(proto.OpPing), wire.Build(proto.OpAddWatch, "/", 1), backup,
		{Op: proto.OpSubscribe, Body: proto.AppendSubscribe(nil, &proto.Subscribe{Path: "/"})},
	} {
		s := n.open(wire.Auth("ip", ""))
		s.gets(proto.AuthRequired, request)
		s.isClosed()
	}
	n.awaitLog("without the authentication")
	n.open(wire.Auth("digest", "anyone:at all"), create("/a"))
}

func withJAAS(t *testing.T, extra settings) settings {
	extra["java.security.auth.login.config"] = tempFile(t, "jaas.conf", `Server {
		org.apache.zookeeper.server.auth.DigestLoginModule required user_alice="pw-of-alice" user_bob="pw-of-bob" user_root="pw-of-root";
	};`)
	return extra
}

var errRefused = errors.New("refused")

// signIn runs DIGEST-MD5 and checks the code that ends it.
func (s session) signIn(user, password string, want proto.Code) session {
	s.t.Helper()
	code := proto.OK
	err := zk.DigestMD5(user, password).Authenticate(s.t.Context(), "", func(token []byte) ([]byte, error) {
		reply, err := s.Call(wire.Build(proto.OpSASL, token))
		harness.Must(s.t, err)
		if code = reply.Code; code != proto.OK {
			return nil, errRefused
		}
		return reply.Decoder().Buffer(), nil
	})
	if code != want || err != nil && want == proto.OK && password == "pw-of-"+user {
		s.t.Fatalf("SASL as %s gave %v, %v; want %v", user, code, err, want)
	}
	return s
}

func TestSASL(t *testing.T) {
	n := standalone(t, withJAAS(t, settings{"superUser": "root"}))
	n.open().signIn("alice", "pw-of-alice", proto.OK).gets(proto.OK, secretFor("sasl", "alice"), readSecret)
	n.open().signIn("root", "pw-of-root", proto.OK).gets(proto.OK, readSecret)
	n.open().signIn("bob", "pw-of-bob", proto.OK).gets(proto.NoAuth, readSecret)
	n.open(wire.Auth("digest", "alice:pw-of-alice")).gets(proto.NoAuth, readSecret)
	n.open().signIn("alice", "pw-of-bob", proto.AuthFailed).isClosed()
	n.open().signIn("nobody", "", proto.AuthFailed).isClosed()
	n.open().gets(proto.AuthFailed, wire.Auth("sasl", "alice"))
	if strings.Contains(n.log.String(), "pw-of") {
		t.Fatal("a password is in the log")
	}
}

func TestFailedSASLClientMayStayWithoutTheIdentity(t *testing.T) {
	s := standalone(t, withJAAS(t, settings{"allowSaslFailedClients": "true"})).open(secretFor("sasl", "alice"))
	s.signIn("alice", "wrong", proto.OK).gets(proto.NoAuth, readSecret)
}

func TestRequiredSASL(t *testing.T) {
	n := standalone(t, withJAAS(t, settings{"sessionRequireClientSASLAuth": "true", "allowSaslFailedClients": "true"}))
	n.open(wire.Auth("digest", "alice:pw-of-alice")).gets(proto.AuthRequired, create("/a"))
	n.open(wire.Build(proto.OpSASL, "")).gets(proto.AuthRequired, create("/a"))
	n.open().signIn("alice", "wrong", proto.AuthRequired).isClosed()
	n.open().signIn("alice", "pw-of-alice", proto.OK).gets(proto.OK, create("/a"))
}
