package auth

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"log/slog"
	"net/netip"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/pavlo-v-chernykh/keystore-go/v4"
	"github.com/youmark/pkcs8"
	"software.sslmate.com/src/go-pkcs12"

	"example.com/warren/internal/config"
)

func TestClientCertificates(t *testing.T) {
	ca, stranger := authority(nil, "ca"), authority(nil, "ca")
	stores := pemStores(t, "ssl.", ca.issue("server", "127.0.0.1"), ca)
	expired := issue(ca, x509.Certificate{Subject: pkix.Name{CommonName: "admin"}, NotAfter: time.Now().Add(-time.Hour)})
	const refused = "refused"
	for _, c := range []struct {
		clientAuth string
		own        *credential
		want       string
	}{
		{"need", ca.issue("ann"), "CN=ann"},
		{"need", ca.issue("admin"), "CN=admin"},
		{"need", nil, refused},
		{"need", stranger.issue("admin"), refused},
		{"need", expired, refused},
		{"need", ca.issue("ann").issue("admin"), refused},
		{"want", nil, ""},
		{"want", ca.issue("ann"), "CN=ann"},
		{"want", stranger.issue("admin"), refused},
		{"none", ca.issue("admin"), ""},
	} {
		a := mustNew(t, securePort, stores, settings{"ssl.clientAuth": c.clientAuth, "X509AuthenticationProvider.superUser": "CN=admin"})
		state, err := handshake(a.ClientTLS(), dialing(ca, c.own))
		p := a.Connect(loopback, state)
		got, _ := p.find("x509")
		if err != nil {
			got += refused
		}
		if got != c.want || p.Super != (c.want == "CN=admin") {
			t.Errorf("%s: got %+v, %v; want %q", c.clientAuth, p, err, c.want)
		}
	}
}

func TestProtocolLimitIsEnforced(t *testing.T) {
	ca := authority(nil, "ca")
	a := mustNew(t, securePort, pemStores(t, "ssl.", ca.issue("server", "127.0.0.1"), ca), settings{"ssl.enabledProtocols": "TLSv1.3"})
	old := dialing(ca, ca.issue("ann"))
	old.MaxVersion = tls.VersionTLS12
	_, err := handshake(a.ClientTLS(), old)
	wantError(t, err, "unsupported versions")
}

// fakeDNS maps each name to an address, and 127.0.0.1 back to every name.
type fakeDNS map[string]string

func (d fakeDNS) LookupAddr(context.Context, string) (names []string, _ error) {
	for name := range d {
		names = append(names, name+".")
	}
	return names, nil
}

func (d fakeDNS) LookupNetIP(_ context.Context, _, name string) ([]netip.Addr, error) {
	address, err := netip.ParseAddr(d[strings.TrimSuffix(name, ".")])
	if err != nil {
		return nil, err
	}
	return []netip.Addr{address}, nil
}

func TestPeersCheckEachOther(t *testing.T) {
	ca, stranger := authority(nil, "ca"), authority(nil, "ca")
	here, elsewhere := ca.issue("zk", "127.0.0.1"), ca.issue("here.test", "far.test")
	noNames := settings{"ssl.quorum.hostnameVerification": "false"}
	for name, c := range map[string]struct {
		server, client *credential
		dial           string
		extra          settings
		refusal        string
	}{
		"addresses":               {here, here, "127.0.0.1", nil, ""},
		"names":                   {ca.issue("zk", "here.test"), ca.issue("zk", "here.test"), "here.test", nil, ""},
		"common names":            {ca.issue("here.test"), ca.issue("127.0.0.1"), "127.0.0.1", nil, ""},
		"name for an address":     {here, here, "here.test", nil, ""},
		"names off":               {elsewhere, elsewhere, "here.test", noNames, ""},
		"server of another host":  {elsewhere, here, "here.test", nil, "does not name here.test"},
		"forged reverse record":   {here, elsewhere, "127.0.0.1", nil, "does not name 127.0.0.1"},
		"reverse lookup off":      {here, ca.issue("here.test"), "127.0.0.1", settings{"ssl.quorum.allowReverseDnsLookup": "false"}, "does not name"},
		"untrusted server":        {stranger.issue("zk", "127.0.0.1"), here, "127.0.0.1", noNames, "unknown authority"},
		"untrusted client":        {here, stranger.issue("zk", "127.0.0.1"), "127.0.0.1", noNames, "unknown authority"},
		"client with no identity": {here, nil, "", settings{"ssl.quorum.clientAuth": "none"}, "didn't provide a certificate"},
	} {
		t.Run(name, func(t *testing.T) {
			peer := func(own *credential) *Authenticator {
				a := mustNew(t, settings{"sslQuorum": "true"}, pemStores(t, "ssl.quorum.", own, ca), c.extra)
				a.peer.resolver = fakeDNS{"here.test": "127.0.0.1", "far.test": "192.0.2.1"}
				return a
			}
			client := dialing(ca, nil)
			if c.client != nil {
				client = peer(c.client).PeerClientTLS(c.dial)
			}
			_, err := handshake(peer(c.server).PeerServerTLS(), client)
			if c.refusal != "" {
				wantError(t, err, c.refusal)
			} else if err != nil {
				t.Error(err)
			}
		})
	}
}

func TestAdminCertificatesDoNotNameClients(t *testing.T) {
	clients, operators := authority(nil, "clients"), authority(nil, "operators")
	shared := []settings{
		securePort, pemStores(t, "ssl.", clients.issue("zk"), clients),
		pemStores(t, "ssl.quorum.", operators.issue("zk", "127.0.0.1"), operators),
		{"admin.serverPort": "0", "admin.forceHttps": "true", "X509AuthenticationProvider.superUser": "CN=admin"},
	}
	if _, err := handshake(mustNew(t, shared...).AdminTLS(), dialing(operators, nil)); err != nil {
		t.Error(err)
	}
	a := mustNew(t, append(shared, settings{"admin.needClientAuth": "true"})...)
	_, err := handshake(a.AdminTLS(), dialing(operators, nil))
	wantError(t, err, "didn't provide a certificate")
	if p := a.Connect(loopback, must(handshake(a.AdminTLS(), dialing(operators, operators.issue("admin"))))); p.Super || len(p.Identities) != 1 {
		t.Errorf("got %+v", p)
	}
}

func TestStoresAreReloaded(t *testing.T) {
	first, second := authority(nil, "first"), authority(nil, "second")
	stores := pemStores(t, "ssl.", first.issue("zk", "127.0.0.1"), first)
	stores["secureClientPort"] = "0"
	var log bytes.Buffer
	server := must(New(must(config.FromMap(stores)), slog.New(slog.NewTextHandler(&log, nil)))).ClientTLS()
	replace := func(key, content string) {
		if err := os.Rename(tempFile(t, "next", content), stores[key]); err != nil {
			t.Fatal(err)
		}
	}
	own := second.issue("zk", "127.0.0.1")
	replace("ssl.keyStore.location", own.keyPEM()+own.certPEM()+second.certPEM()[:100])
	for range 2 {
		must(handshake(server, dialing(first, first.issue("ann"))))
	}
	if n := strings.Count(log.String(), "keeping the old"); n != 1 {
		t.Errorf("the bad file is logged %d times: %s", n, &log)
	}
	replace("ssl.keyStore.location", own.keyPEM()+own.certPEM())
	replace("ssl.trustStore.location", second.certPEM())
	must(handshake(server, dialing(second, second.issue("ann"))))
	_, err := handshake(server, dialing(second, first.issue("ann")))
	wantError(t, err, "unknown authority")
}

func jks(own *credential, chain ...*credential) []byte {
	store, password := keystore.New(), []byte("secret")
	var certificates []keystore.Certificate
	for _, c := range chain {
		certificates = append(certificates, keystore.Certificate{Type: "X.509", Content: c.certificate.Raw})
	}
	var file bytes.Buffer
	if own == nil {
		must(0, store.SetTrustedCertificateEntry("ca", keystore.TrustedCertificateEntry{Certificate: certificates[0]}))
	} else {
		entry := keystore.PrivateKeyEntry{PrivateKey: must(x509.MarshalPKCS8PrivateKey(own.key)), CertificateChain: certificates}
		must(0, store.SetPrivateKeyEntry("own", entry, password))
	}
	must(0, store.Store(&file, password))
	return file.Bytes()
}

func TestStoreFormats(t *testing.T) {
	root := authority(nil, "root")
	middle := authority(root, "middle")
	own := middle.issue("zk", "127.0.0.1")
	chain := middle.certPEM() + own.certPEM()
	p12 := must(pkcs12.Modern.Encode(own.key, own.certificate, []*x509.Certificate{root.certificate, middle.certificate}, "secret"))
	encrypted := pemBlock("ENCRYPTED PRIVATE KEY", must(pkcs8.MarshalPrivateKey(own.key, []byte("secret"), nil)))
	for name, files := range map[string]struct{ key, trust []byte }{
		"encrypted.pem":  {[]byte(chain + encrypted), []byte(root.certPEM())},
		"windows.pem":    {[]byte("\ufeff" + strings.ReplaceAll(own.keyPEM()+chain, "\n", "\r\n")), []byte("Bag Attributes\n" + root.certPEM())},
		"sec1.pem":       {[]byte(pemBlock("EC PRIVATE KEY", must(x509.MarshalECPrivateKey(own.key))) + chain), []byte(root.certPEM())},
		"two.p12":        {p12, must(pkcs12.Modern.EncodeTrustStore([]*x509.Certificate{root.certificate}, "secret"))},
		"one-pkcs12.jks": {p12, p12},
		"real.jks":       {jks(own, own, middle), jks(nil, root)},
	} {
		t.Run(name, func(t *testing.T) {
			stores := settings{
				"ssl.keyStore.location": tempFile(t, name, files.key), "ssl.keyStore.passwordPath": tempFile(t, "password", "secret\r\n"),
				"ssl.trustStore.location": tempFile(t, name, files.trust), "ssl.trustStore.password": "secret",
			}
			a := mustNew(t, securePort, stores)
			wantID(t, a.Connect(loopback, must(handshake(a.ClientTLS(), dialing(root, root.issue("ann"))))), "x509", "CN=ann")
			if name != "windows.pem" && name != "sec1.pem" {
				_, err := tryNew(t, securePort, stores, settings{"ssl.keyStore.passwordPath": tempFile(t, "password", "wrong")})
				wantError(t, err, "password")
			}
		})
	}
	for content, want := range map[string]string{
		chain:                                "0 private keys",
		own.keyPEM():                         "no certificate",
		root.keyPEM() + chain:                "no certificate matches",
		own.keyPEM() + root.keyPEM() + chain: "2 private keys",
		encrypted + chain:                    "set keyStore.password",
	} {
		_, err := readKeyStore(config.Store{Type: "PEM", Location: tempFile(t, "key", content)})
		wantError(t, err, want)
	}
}

// oddSubjects maps subjects to what Java's X500Principal prints. The interop tests ask Java.
func oddSubjects() map[string][]byte {
	pair := func(last int, text string) pkix.AttributeTypeAndValue {
		return pkix.AttributeTypeAndValue{Type: asn1.ObjectIdentifier{2, 5, 4, last}, Value: text}
	}
	domain := pkix.AttributeTypeAndValue{Type: asn1.ObjectIdentifier{0, 9, 2342, 19200300, 100, 1, 25}, Value: "com"}
	subjects := map[string][]byte{}
	for want, subject := range map[string]pkix.RDNSequence{
		"C=DE,O=o,CN=a":              {{pair(3, "a")}, {pair(10, "o")}, {pair(6, "DE")}},
		"CN=a+OU=b,DC=com":           {{domain}, {pair(3, "a"), pair(11, "b")}},
		`CN=a\,O\=b\+\#\;\<\>\"\\ é`: {{pair(3, `a,O=b+#;<>"\ é`)}},
		`CN=\ \ a b\ `:               {{pair(3, "  a b ")}},
		`CN=a\00b`:                   {{pair(3, "a\x00b")}},
		"2.5.4.5=#130137":            {{pair(5, "7")}},
	} {
		subjects[want] = must(asn1.Marshal(subject))
	}
	return subjects
}

func TestSubjectsPrintAsInJava(t *testing.T) {
	for want, subject := range oddSubjects() {
		if got := must(distinguishedName(subject)); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
