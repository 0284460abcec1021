package auth

import (
	"context"
	"crypto/x509"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"time"
)

const lookupTimeout = 5 * time.Second

// resolver is the part of net.Resolver that checks names.
type resolver interface {
	LookupAddr(ctx context.Context, address string) ([]string, error)
	LookupNetIP(ctx context.Context, network, host string) ([]netip.Addr, error)
}

// verifyHost checks that certificate belongs to host, a name or an address. As in
// Apache, it may name the host either way.
func (e *endpoint) verifyHost(ctx context.Context, certificate *x509.Certificate, host string) error {
	if namesHost(certificate, host) {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	// A failed lookup gives no names, and so a refusal.
	addressesOf := func(name string) []netip.Addr {
		addresses, _ := e.resolver.LookupNetIP(ctx, "ip", name)
		for i := range addresses {
			addresses[i] = addresses[i].Unmap()
		}
		return addresses
	}
	if address, err := netip.ParseAddr(host); err != nil {
		if slices.ContainsFunc(addressesOf(host), func(a netip.Addr) bool { return namesHost(certificate, a.String()) }) {
			return nil
		}
	} else if e.settings.ReverseDNS {
		names, _ := e.resolver.LookupAddr(ctx, host)
		for _, name := range names {
			// Whoever owns an address writes its reverse record, so the name must lead back to it.
			if namesHost(certificate, name) && slices.Contains(addressesOf(name), address.Unmap()) {
				return nil
			}
		}
	}
	return fmt.Errorf("the certificate of %q does not name %s; add that to its subject alternative names", certificate.Subject, host)
}

// namesHost lets the common name stand in when there is no alternative name, as in
// the certificates that Apache's manual has people make.
func namesHost(certificate *x509.Certificate, host string) bool {
	if len(certificate.DNSNames) == 0 && len(certificate.IPAddresses) == 0 {
		name := certificate.Subject.CommonName
		certificate = &x509.Certificate{DNSNames: []string{name}}
		if ip := net.ParseIP(name); ip != nil {
			certificate.IPAddresses = []net.IP{ip}
		}
	}
	return certificate.VerifyHostname(host) == nil
}
