package server

import (
	"slices"
	"strings"

	"example.com/warren/internal/proto"
)

// signIn serves auth and sasl. A refusal ends the connection, but not the session.
func (c *Conn) signIn(r request, body []byte) {
	authenticator, d := c.server.opts.Auth, proto.NewDecoder(body)
	header, principal := proto.ReplyHeader{Xid: r.xid}, c.principal
	var reply []byte
	if r.op == proto.OpAuth {
		d.Int()
		scheme, credential, ok := d.Text(), d.Buffer(), false
		if d.Err() == nil {
			principal, ok = authenticator.Add(principal, scheme, credential)
		}
		if !ok {
			header.Code = proto.AuthFailed
		}
	} else {
		if c.sasl == nil {
			c.sasl = authenticator.NewSASL()
		}
		var token []byte
		if given := d.Buffer(); d.Err() == nil {
			token, principal, header.Code = c.sasl.Step(principal, given)
		} else {
			header.Code = proto.AuthFailed
		}
		reply = proto.AppendBuffer(nil, token)
	}
	c.reply(header, reply)
	if header.Code != proto.OK {
		c.server.meter.count(func(t *Traffic) { t.AuthFailed++ })
		c.finish("its " + r.op.String() + " request failed")
		return
	}
	c.setPrincipal(principal)
}

func (c *Conn) whoAmI() []byte {
	identities := c.caller.Identities
	if c.principal.Super {
		identities = append(slices.Clip(identities), proto.Identity{Scheme: "super"})
	}
	reply := proto.AppendInt(nil, int32(len(identities)))
	for _, identity := range identities {
		reply = proto.AppendString(proto.AppendString(reply, identity.Scheme), userOf(identity))
	}
	return reply
}

// userOf leaves out the hash of a digest identity, which is as good as a password to a guesser.
func userOf(identity proto.Identity) string {
	if identity.Scheme != "digest" {
		return identity.ID
	}
	user, _, _ := strings.Cut(identity.ID, ":")
	return user
}
