// Package kerberos authenticates a zk client with SASL's GSSAPI mechanism
// (RFC 4752). It is apart from zk so that only its users link a Kerberos library.
package kerberos

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/jcmturner/gokrb5/v8/client"
	"github.com/jcmturner/gokrb5/v8/gssapi"
	"github.com/jcmturner/gokrb5/v8/iana/keyusage"
	"github.com/jcmturner/gokrb5/v8/krberror"
	"github.com/jcmturner/gokrb5/v8/spnego"
	"github.com/jcmturner/gokrb5/v8/types"

	"example.com/warren/zk"
)

// noSecurityLayer is the only choice: ZooKeeper never wraps later traffic.
const noSecurityLayer = 1

// Mechanism is for [zk.SASL]. It needs AES keys.
type Mechanism struct {
	// Client holds a keytab, password or credential cache. The caller destroys it.
	Client *client.Client
	// Service is the first part of the servers' principal. The default is "zookeeper".
	Service string
	// Host is the second part. The default is each server's name in the connect string.
	Host string
}

// Authenticate implements [zk.Mechanism].
func (m Mechanism) Authenticate(ctx context.Context, host string, exchange func([]byte) ([]byte, error)) error {
	if m.Client == nil {
		return fmt.Errorf("%w: kerberos.Mechanism has no Client", zk.ErrAuthFailed)
	}
	principal := cmp.Or(m.Service, "zookeeper") + "/" + cmp.Or(m.Host, strings.ToLower(host))
	// The library takes no context, but times out by itself.
	tickets := make(chan ticket, 1)
	go func() { tickets <- m.fetchTicket(principal) }()
	var t ticket
	select {
	case t = <-tickets:
	case <-ctx.Done():
		return ctx.Err()
	}
	if failure, ok := errors.AsType[krberror.Krberror](t.err); ok && failure.RootCause == krberror.NetworkingError {
		return fmt.Errorf("get a ticket for %s: %w", principal, t.err)
	} else if t.err != nil {
		return fmt.Errorf("%w: get a ticket for %s: %w", zk.ErrAuthFailed, principal, t.err)
	}
	offer, err := exchange(t.token)
	if err == nil && len(offer) == 0 {
		offer, err = exchange(nil)
	}
	if err != nil {
		return err
	}
	choice, err := chooseLayer(offer, t.key)
	if err != nil {
		return fmt.Errorf("%w: the server did not answer as %s; is Kerberos set up on it? %w", zk.ErrAuthFailed, principal, err)
	}
	_, err = exchange(choice)
	return err
}

type ticket struct {
	token []byte
	key   types.EncryptionKey
	err   error
}

func (m Mechanism) fetchTicket(principal string) ticket {
	granted, key, err := m.Client.GetServiceTicket(principal)
	if err != nil {
		return ticket{err: err}
	}
	request, err := spnego.NewKRB5TokenAPREQ(m.Client, granted, key, []int{gssapi.ContextFlagInteg}, nil)
	if err != nil {
		return ticket{err: err}
	}
	token, err := request.Marshal()
	return ticket{token, key, err}
}

// chooseLayer checks that the offer is signed with the ticket's key, and answers it.
func chooseLayer(token []byte, key types.EncryptionKey) ([]byte, error) {
	var offer gssapi.WrapToken
	if err := offer.Unmarshal(token, true); err != nil {
		return nil, err
	}
	if _, err := offer.Verify(key, keyusage.GSSAPI_ACCEPTOR_SEAL); err != nil {
		return nil, err
	}
	if len(offer.Payload) != 4 || offer.Payload[0]&noSecurityLayer == 0 {
		return nil, errors.New("it demands a security layer")
	}
	choice, err := gssapi.NewInitiatorWrapToken([]byte{noSecurityLayer, 0, 0, 0}, key)
	if err != nil {
		return nil, err
	}
	return choice.Marshal()
}
