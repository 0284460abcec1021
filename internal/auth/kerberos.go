package auth

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/jcmturner/gokrb5/v8/keytab"
	"github.com/jcmturner/gokrb5/v8/messages"
	"github.com/jcmturner/gokrb5/v8/types"
)

const (
	maxClockSkew = 5 * time.Minute
	// replayWindow is how long one authenticator can pass the check of its time.
	replayWindow       = 2 * maxClockSkew
	maxLoginsPerWindow = 1 << 20
)

// kerberos accepts tickets for one service principal. It never talks to a KDC.
type kerberos struct {
	service types.PrincipalName
	realm   string
	keytab  *reloader[*keytab.Keytab]
	seen    replayCache
}

func newKerberos(options map[string]string, defaultRealm string, log *slog.Logger) (*kerberos, error) {
	path, principal := strings.TrimPrefix(options["keyTab"], "file:"), options["principal"]
	if path == "" || principal == "" {
		return nil, errors.New(`Krb5LoginModule needs keyTab="FILE" and principal="zookeeper/HOST@REALM"; a ticket cache cannot accept clients`)
	}
	k := &kerberos{}
	k.service, k.realm = types.ParseSPNString(principal)
	k.realm = cmp.Or(k.realm, defaultRealm)
	var err error
	k.keytab, err = newReloader(log, func() (*keytab.Keytab, error) { return k.readKeytab(path) }, path)
	return k, err
}

func (k *kerberos) readKeytab(path string) (*keytab.Keytab, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	table := keytab.New()
	// The library's errors quote the file, keys included.
	if contained(func() error { return table.Unmarshal(data) }) != nil {
		return nil, fmt.Errorf("%s is not a whole keytab", path)
	}
	for _, entry := range table.Entries {
		if entry.Principal.Realm == k.realm && slices.Equal(entry.Principal.Components, k.service.NameString) {
			return table, nil
		}
	}
	return nil, fmt.Errorf("%s has no key for %s@%s; klist -k shows what it has", path, k.service.PrincipalNameString(), k.realm)
}

// contained turns a panic into an error. The libraries that it guards index past
// the end of short input.
func contained(parse func() error) (err error) {
	defer func() {
		if recover() != nil {
			err = errors.New("malformed data")
		}
	}()
	return parse()
}

// accept checks a request from address and returns the client's principal.
func (k *kerberos) accept(request *messages.APReq, address string) (string, error) {
	ticket := &request.Ticket
	if !ticket.SName.Equal(k.service) || ticket.Realm != k.realm {
		return "", fmt.Errorf("the ticket is for %.200q, not for %s@%s",
			ticket.SName.PrincipalNameString()+"@"+ticket.Realm, k.service.PrincipalNameString(), k.realm)
	}
	valid, err := request.Verify(k.keytab.get(), maxClockSkew, types.HostAddressFromNetIP(net.ParseIP(address)), nil)
	if err != nil || !valid {
		return "", cmp.Or(err, errors.New("the ticket is not valid"))
	}
	// The name comes from the ticket, which the KDC sealed. The client writes the
	// authenticator, and the library does not compare its realm.
	client := ticket.DecryptedEncPart
	name := client.CName.PrincipalNameString() + "@" + client.CRealm
	if !principalForm.MatchString(name) || strings.Count(name, "/") != len(client.CName.NameString)-1 {
		return "", fmt.Errorf("%.200q is not of the form user[/host]@REALM", name)
	}
	return name, k.seen.add(request.EncryptedAuthenticator.Cipher, time.Now())
}

// A replayCache remembers each authenticator for at least replayWindow.
// The library's own cache is global and starts a goroutine that never ends.
type replayCache struct {
	mu           sync.Mutex
	since        time.Time
	newer, older map[[16]byte]bool
}

func (c *replayCache) add(authenticator []byte, now time.Time) error {
	sum := sha256.Sum256(authenticator)
	key := [16]byte(sum[:])
	c.mu.Lock()
	defer c.mu.Unlock()
	if now.Sub(c.since) > replayWindow {
		c.since, c.older, c.newer = now, c.newer, map[[16]byte]bool{}
	}
	if c.newer[key] || c.older[key] {
		return errors.New("the request is a replay")
	}
	if len(c.newer) >= maxLoginsPerWindow {
		return fmt.Errorf("more than %d Kerberos logins in %v", maxLoginsPerWindow, replayWindow)
	}
	c.newer[key] = true
	return nil
}
