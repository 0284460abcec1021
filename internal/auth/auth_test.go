package auth

import (
	"fmt"
	"log/slog"
	"maps"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"example.com/warren/internal/config"
	"example.com/warren/internal/proto"
)

type settings = map[string]string

var loopback = netip.MustParseAddr("127.0.0.1")

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func tempFile[T string | []byte](t testing.TB, name string, content T) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// tryNew merges the layers of settings, later ones winning.
func tryNew(t testing.TB, layers ...settings) (*Authenticator, error) {
	t.Helper()
	all := settings{}
	for _, layer := range layers {
		maps.Copy(all, layer)
	}
	cfg, err := config.FromMap(all)
	if err != nil {
		t.Fatal(err)
	}
	return New(cfg, slog.New(slog.NewTextHandler(t.Output(), nil)))
}

func mustNew(t testing.TB, layers ...settings) *Authenticator {
	t.Helper()
	a, err := tryNew(t, layers...)
	if err != nil {
		t.Fatal(err)
	}
	return a
}

func wantID(t *testing.T, p Principal, scheme, want string) {
	t.Helper()
	if got, _ := p.find(scheme); got != want {
		t.Errorf("%s identity is %q, want %q", scheme, got, want)
	}
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want an error with %q", err, want)
	}
}

func TestZeroAuthenticator(t *testing.T) {
	var a Authenticator
	p, ok := a.Add(a.Connect(loopback, nil), "digest", []byte{})
	if !ok || p.Super || !a.Admitted(Principal{}) || a.SASLScheme() || a.X509Scheme() {
		t.Errorf("got %+v, %v", p, ok)
	}
	if reply, next, code := a.NewSASL().Step(p, []byte("x")); reply != nil || code != proto.OK || len(next.Identities) != 2 {
		t.Errorf("SASL gave %q, %v, %v", reply, next, code)
	}
	if a.ClientTLS() != nil || a.AdminTLS() != nil || a.PeerServerTLS() != nil || a.PeerClientTLS("h") != nil {
		t.Error("TLS is on")
	}
}

func TestAddressIdentity(t *testing.T) {
	for address, want := range map[string]string{"::ffff:10.0.0.1": "10.0.0.1", "fe80::1a%eth0": "fe80:0:0:0:0:0:0:1a"} {
		wantID(t, new(Authenticator).Connect(netip.MustParseAddr(address), nil), "ip", want)
	}
}

func TestOnlyTheSuperDigestIsSuper(t *testing.T) {
	// The hashes are those of: printf super:test | openssl dgst -ALGORITHM -binary | base64
	for algorithm, digest := range map[string]string{
		"SHA1":     "super:D/InIHSb7yEEbrWz8b9l71RjZJU=",
		"sha-256":  "super:wjySwxg860UATFtciuZ1lpzrCHrPeov6SPu/ZD56uig=",
		"SHA3-256": "super:cRy/KPYuDpW/dtsepniTMpuiuupnWgdU9txltIfv3hA=",
	} {
		a := mustNew(t, settings{"DigestAuthenticationProvider.superDigest": digest, "DigestAuthenticationProvider.digestAlg": algorithm})
		for credential, super := range map[string]bool{"super:test": true, "super:Test": false, "super": false, digest: false} {
			if p, ok := a.Add(Principal{}, "digest", []byte(credential)); !ok || p.Super != super {
				t.Errorf("%s: %q gives %+v, %v", algorithm, credential, p, ok)
			}
		}
	}
}

func TestAddRefuses(t *testing.T) {
	plain := mustNew(t)
	named := mustNew(t, settings{"authProvider": "ensemble", "ensembleAuthName": "blue, red", "DigestAuthenticationProvider.enabled": "false"})
	for _, c := range []struct {
		auth               *Authenticator
		scheme, credential string
		ok                 bool
	}{
		{plain, "ip", "10.9.9.9", true},
		{named, "ensemble", "red", true},
		{named, "ensemble", "green", false},
		{plain, "ensemble", "red", false},
		{named, "digest", "a:b", false},
		{plain, "sasl", "super", false},
		{plain, "super", "", false},
		{plain, "x509", "CN=admin", false},
		{plain, "digest", strings.Repeat("u", maxIdentityBytes), false},
	} {
		p, ok := c.auth.Add(Principal{}, c.scheme, []byte(c.credential))
		if ok != c.ok || len(p.Identities) > 0 || p.Super {
			t.Errorf("%s %.20q gives %+v, %v", c.scheme, c.credential, p, ok)
		}
	}
	if _, ok := plain.Add(Principal{}, "digest", nil); ok {
		t.Error("a null credential passes")
	}
}

func TestIdentitiesAreBoundedAndNeverShared(t *testing.T) {
	var a Authenticator
	fill := func(userBytes int) (p Principal) {
		for i, ok := 0, true; ok && i < 2*maxIdentities; i++ {
			p, ok = a.Add(p, "digest", fmt.Appendf(nil, "%s:%d", strings.Repeat("u", userBytes), i))
		}
		return p
	}
	full := fill(1)
	if short, long := len(full.Identities), len(fill(4000).Identities); short != maxIdentities || long != 16 {
		t.Errorf("holds %d short identities and %d long", short, long)
	}
	if again, ok := a.Add(full, "digest", []byte("u:0")); !ok || len(again.Identities) != maxIdentities {
		t.Error("a repeated credential counts again")
	}
	before := slices.Clone(full.Identities)
	a.Add(Principal{Identities: full.Identities[:1]}, "digest", []byte("other:x"))
	if !slices.Equal(before, full.Identities) {
		t.Error("Add wrote into a shared slice")
	}
}
