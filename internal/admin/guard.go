package admin

import (
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strings"

	"example.com/warren/internal/config"
)

// guard keeps other sites from using the admin server through a visitor's browser,
// either from their own origin or by pointing their name at this address.
type guard struct {
	// loopback says that only this machine can connect.
	loopback bool
	hosts    []string
}

func newGuard(cfg *config.Config, loopback bool) guard {
	own, _ := os.Hostname()
	self, _ := cfg.Self()
	g := guard{loopback: loopback}
	for _, host := range slices.Concat([]string{"localhost", own, self.Host, cfg.Admin.Addr}, cfg.Admin.AllowedHosts) {
		if host != "" {
			g.hosts = append(g.hosts, hostName(host))
		}
	}
	return g
}

func hostName(hostPort string) string {
	return strings.TrimSuffix(strings.ToLower((&url.URL{Host: hostPort}).Hostname()), ".")
}

// fromBrowser cannot rest on Sec-Fetch-Site alone, which plain HTTP gets only on loopback.
// A page can change User-Agent only on requests that also carry Origin or a foreign Host.
func fromBrowser(r *http.Request) bool {
	return r.Header.Get("Sec-Fetch-Site") != "" || r.Header.Get("Origin") != "" || strings.HasPrefix(r.UserAgent(), "Mozilla/")
}

// host accepts any IP address: no other site can be served from the one that reached this server.
func (g guard) host(r *http.Request) error {
	name := hostName(r.Host)
	if _, err := netip.ParseAddr(name); err == nil || r.Host == "" || slices.Contains(g.hosts, name) {
		return nil
	}
	return refusal{http.StatusForbidden,
		fmt.Sprintf("this server is not known as %.100q; use its IP address, or add the name to warren.admin.allowedHosts", name)}
}

// page is the strictest check, and lets other origins do no more than link to the page.
func (g guard) page(r *http.Request) error {
	if err := g.host(r); err != nil {
		return err
	}
	if new(http.CrossOriginProtection).Check(r) != nil {
		return refusal{http.StatusForbidden, "requests from other origins are refused"}
	}
	return nil
}

// command lets scripts change things with GET, as in Apache. Any page can make a browser send one.
func (g guard) command(r *http.Request, changes bool) error {
	switch {
	case r.Method != http.MethodGet && r.Method != http.MethodPost && (changes || r.Method != http.MethodHead):
		return refusal{http.StatusMethodNotAllowed, "use GET or POST"}
	case changes && r.Method != http.MethodPost && fromBrowser(r):
		return refusal{http.StatusForbidden, "a browser must send this command with POST, from this server's own page"}
	case changes || g.loopback || fromBrowser(r):
		return g.page(r)
	}
	return nil
}
