package auth

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"net"
	"testing"
	"time"
)

type credential struct {
	key         *ecdsa.PrivateKey
	certificate *x509.Certificate
}

// issue signs template with issuer, or with its own key if issuer is nil.
func issue(issuer *credential, template x509.Certificate) *credential {
	c := &credential{key: must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)), certificate: &template}
	if issuer == nil {
		issuer = c
	}
	if template.NotAfter.IsZero() {
		template.NotAfter = time.Now().Add(time.Hour)
	}
	c.certificate = must(x509.ParseCertificate(must(x509.CreateCertificate(rand.Reader, &template, issuer.certificate, c.key.Public(), issuer.key))))
	return c
}

func authority(issuer *credential, name string) *credential {
	return issue(issuer, x509.Certificate{Subject: pkix.Name{CommonName: name}, IsCA: true, BasicConstraintsValid: true})
}

func (c *credential) issue(commonName string, hosts ...string) *credential {
	template := x509.Certificate{Subject: pkix.Name{CommonName: commonName}}
	for _, host := range hosts {
		if ip := net.ParseIP(host); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	return issue(c, template)
}

func pemBlock(kind string, der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
}

func (c *credential) certPEM() string { return pemBlock("CERTIFICATE", c.certificate.Raw) }

func (c *credential) keyPEM() string {
	return pemBlock("PRIVATE KEY", must(x509.MarshalPKCS8PrivateKey(c.key)))
}

func pemStores(t *testing.T, prefix string, own, trusted *credential) settings {
	return settings{
		prefix + "keyStore.location":   tempFile(t, "key.pem", own.keyPEM()+own.certPEM()),
		prefix + "trustStore.location": tempFile(t, "trust.pem", trusted.certPEM()),
	}
}

var securePort = settings{"secureClientPort": "0"}

// dialing trusts root and shows own, if any, whichever authorities the server asks for.
func dialing(root, own *credential) *tls.Config {
	c := &tls.Config{RootCAs: x509.NewCertPool(), ServerName: "127.0.0.1"}
	c.RootCAs.AddCert(root.certificate)
	if own != nil {
		c.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
			return &tls.Certificate{Certificate: [][]byte{own.certificate.Raw}, PrivateKey: own.key}, nil
		}
	}
	return c
}

// handshake connects over loopback and returns the server's view.
func handshake(server, client *tls.Config) (*tls.ConnectionState, error) {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	defer listener.Close()
	dialed := tls.Client(must(net.Dial("tcp", listener.Addr().String())), client)
	defer dialed.Close()
	accepted := tls.Server(must(listener.Accept()), server)
	defer accepted.Close()
	clientErr := make(chan error)
	go func() { clientErr <- dialed.Handshake() }()
	err := errors.Join(accepted.Handshake(), <-clientErr)
	return new(accepted.ConnectionState()), err
}
