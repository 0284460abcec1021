package auth

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"log/slog"
	"net"

	"example.com/warren/internal/config"
)

// ClientSideTLS returns a client's settings for each host that it dials. Either store
// may be unset: the client then shows no certificate, or trusts the system's authorities.
func ClientSideTLS(settings config.TLS) (func(host string) *tls.Config, error) {
	fixed, err := newReloader(slog.New(slog.DiscardHandler), func() (s *stores, err error) {
		s = &stores{trusted: x509.NewCertPool()}
		if settings.KeyStore.Location != "" {
			if s.own, err = readKeyStore(settings.KeyStore); err != nil {
				return nil, fmt.Errorf("ssl.keyStore: %w", err)
			}
		}
		if settings.TrustStore.Location == "" {
			s.trusted, err = x509.SystemCertPool()
			return s, err
		}
		found, err := readStore(settings.TrustStore, false)
		if err != nil {
			return nil, fmt.Errorf("ssl.trustStore: %w", err)
		}
		for _, anchor := range found.certificates {
			s.trusted.AddCert(anchor)
		}
		return s, nil
	})
	// A client checks a server as one server checks another.
	dialling := &Authenticator{peer: &endpoint{settings: settings, stores: fixed, resolver: net.DefaultResolver}}
	return dialling.PeerClientTLS, err
}

// LoginModule returns the first entry of a section of a JAAS file. Without one, class is "".
func LoginModule(path, section string) (class string, options map[string]string, err error) {
	sections, err := readJAAS(path)
	if len(sections[section]) == 0 {
		return "", nil, err
	}
	return sections[section][0].class, sections[section][0].options, err
}
