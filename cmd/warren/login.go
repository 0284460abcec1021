package main

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"example.com/warren/internal/config"
	"example.com/warren/zk"
)

// login holds the flags with which a tool proves who it is.
type login struct {
	auth, authFile            string
	useTLS                    bool
	caFile, certFile, keyFile string
	wait                      time.Duration
}

// addLoginFlags returns a function that connects as the flags say.
func addLoginFlags(cmd *cobra.Command) func(ctx context.Context, hosts string) (*zk.Client, error) {
	var l login
	l.addFlags(cmd)
	cmd.Flags().DurationVar(&l.wait, "connect-timeout", 10*time.Second, "how long to try to connect")
	return l.connect
}

func (l *login) addFlags(cmd *cobra.Command) {
	l.addAuthFlags(cmd)
	l.addTLSFlags(cmd)
}

func (l *login) addAuthFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&l.auth, "auth", "", "log in as `digest:USER:PASSWORD`, or sasl:USER:PASSWORD for DIGEST-MD5")
	flags.StringVar(&l.authFile, "auth-file", "", "read the value of --auth from `FILE`, out of sight of ps")
	cmd.MarkFlagsMutuallyExclusive("auth", "auth-file")
}

func (l *login) addTLSFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.BoolVar(&l.useTLS, "tls", false, "connect with TLS")
	flags.StringVar(&l.caFile, "tls-ca", "", "trust the PEM certificates in `FILE`, not the system's; implies --tls")
	flags.StringVar(&l.certFile, "tls-cert", "", "present the PEM certificate in `FILE`; implies --tls")
	flags.StringVar(&l.keyFile, "tls-key", "", "`FILE` with the certificate's key, if that is not in the same file")
}

func (l *login) connect(ctx context.Context, hosts string) (*zk.Client, error) {
	options, err := l.options()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, l.wait)
	defer cancel()
	return zk.Connect(ctx, hosts, options...)
}

func (l *login) wantsTLS() bool { return l.useTLS || l.caFile+l.certFile+l.keyFile != "" }

func (l *login) options() ([]zk.Option, error) {
	options, err := l.credential()
	if err != nil {
		return nil, err
	}
	if l.wantsTLS() {
		settings, err := l.tlsConfig()
		if err != nil {
			return nil, err
		}
		options = append(options, zk.TLS(settings))
	}
	return options, nil
}

func (l *login) credentialText() (string, error) {
	if l.authFile == "" {
		return l.auth, nil
	}
	content, err := config.ReadText(l.authFile)
	return strings.TrimSpace(content), err
}

func (l *login) credential() ([]zk.Option, error) {
	text, err := l.credentialText()
	if err != nil || l.auth+l.authFile == "" {
		return nil, err
	}
	switch parts := strings.SplitN(text, ":", 3); {
	case len(parts) == 3 && parts[0] == "digest":
		return []zk.Option{zk.DigestAuth(parts[1], parts[2])}, nil
	case len(parts) == 3 && parts[0] == "sasl":
		return []zk.Option{zk.SASL(zk.DigestMD5(parts[1], parts[2]))}, nil
	}
	return nil, errors.New("write the credential as digest:USER:PASSWORD or sasl:USER:PASSWORD")
}

func (l *login) tlsConfig() (*tls.Config, error) {
	settings := &tls.Config{}
	if l.caFile != "" {
		pem, err := os.ReadFile(l.caFile)
		if err != nil {
			return nil, err
		}
		if settings.RootCAs = x509.NewCertPool(); !settings.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("%s holds no PEM certificate", l.caFile)
		}
	}
	if l.certFile+l.keyFile != "" {
		certificate, err := tls.LoadX509KeyPair(l.certFile, cmp.Or(l.keyFile, l.certFile))
		if err != nil {
			return nil, fmt.Errorf("--tls-cert and --tls-key: %w", err)
		}
		settings.Certificates = []tls.Certificate{certificate}
	}
	return settings, nil
}
