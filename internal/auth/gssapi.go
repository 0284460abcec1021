package auth

import (
	"errors"
	"fmt"
	"slices"

	"github.com/jcmturner/gofork/encoding/asn1"
	"github.com/jcmturner/gokrb5/v8/asn1tools"
	"github.com/jcmturner/gokrb5/v8/crypto"
	"github.com/jcmturner/gokrb5/v8/gssapi"
	"github.com/jcmturner/gokrb5/v8/iana"
	"github.com/jcmturner/gokrb5/v8/iana/asnAppTag"
	"github.com/jcmturner/gokrb5/v8/iana/etypeID"
	"github.com/jcmturner/gokrb5/v8/iana/flags"
	"github.com/jcmturner/gokrb5/v8/iana/keyusage"
	"github.com/jcmturner/gokrb5/v8/iana/msgtype"
	"github.com/jcmturner/gokrb5/v8/messages"
	"github.com/jcmturner/gokrb5/v8/spnego"
	"github.com/jcmturner/gokrb5/v8/types"
)

// noSecurityLayer is the bit for plain traffic after the exchange, which is all that ZooKeeper has.
const noSecurityLayer = 1

// aesKeyTypes are those that use the tokens of RFC 4121. RC4 and DES use older ones.
var aesKeyTypes = []int32{
	etypeID.AES128_CTS_HMAC_SHA1_96, etypeID.AES256_CTS_HMAC_SHA1_96,
	etypeID.AES128_CTS_HMAC_SHA256_128, etypeID.AES256_CTS_HMAC_SHA384_192,
}

// gssapiExchange is the server's side of SASL GSSAPI (RFC 4752): a ticket, our proof
// if the client asks for one, our offer of security layers, and the client's choice.
type gssapiExchange struct {
	server *kerberos
	// client is set by the ticket, and granted only after the choice, which proves the key.
	client   string
	key      types.EncryptionKey
	sequence uint32
	offered  bool
}

func (e *gssapiExchange) step(p Principal, token []byte) (reply []byte, user string, err error) {
	err = contained(func() (err error) {
		switch {
		case e.client == "":
			address, _ := p.find("ip")
			reply, err = e.acceptTicket(token, address)
		case !e.offered:
			reply, err = e.offer()
		default:
			user, err = e.client, e.checkChoice(token)
		}
		return err
	})
	if err != nil {
		return nil, "", err
	}
	return reply, user, nil
}

func (e *gssapiExchange) acceptTicket(token []byte, address string) ([]byte, error) {
	var context spnego.KRB5Token
	if context.Unmarshal(token) != nil || !context.IsAPReq() {
		return nil, errors.New("not a Kerberos ticket; is the client using DIGEST-MD5?")
	}
	request := &context.APReq
	client, err := e.server.accept(request, address)
	if err != nil {
		return nil, err
	}
	e.client, e.key = client, request.Ticket.DecryptedEncPart.Key
	if subkey := request.Authenticator.SubKey; len(subkey.KeyValue) > 0 {
		e.key = subkey
	}
	if !slices.Contains(aesKeyTypes, e.key.KeyType) {
		return nil, fmt.Errorf("session key of type %d; give the principals AES keys", e.key.KeyType)
	}
	// Without a reply of ours, both sides count from the client's number.
	e.sequence = uint32(request.Authenticator.SeqNumber)
	if !types.IsFlagSet(&request.APOptions, flags.APOptionMutualRequired) {
		return e.offer()
	}
	e.sequence = 1
	return e.proveServer(request)
}

// proveServer builds the AP-REP token, which the library can only read.
func (e *gssapiExchange) proveServer(request *messages.APReq) ([]byte, error) {
	part, err := asn1.Marshal(messages.EncAPRepPart{
		CTime: request.Authenticator.CTime, Cusec: request.Authenticator.Cusec, SequenceNumber: int64(e.sequence),
	})
	if err != nil {
		return nil, err
	}
	part = asn1tools.AddASNAppTag(part, asnAppTag.EncAPRepPart)
	sealed, err := crypto.GetEncryptedData(part, request.Ticket.DecryptedEncPart.Key, keyusage.AP_REP_ENCPART, 0)
	if err != nil {
		return nil, err
	}
	reply, replyErr := asn1.Marshal(messages.APRep{PVNO: iana.PVNO, MsgType: msgtype.KRB_AP_REP, EncPart: sealed})
	oid, oidErr := asn1.Marshal(gssapi.OIDKRB5.OID())
	if err := errors.Join(replyErr, oidErr); err != nil {
		return nil, err
	}
	apRepTokenID := []byte{2, 0}
	return asn1tools.AddASNAppTag(slices.Concat(oid, apRepTokenID, asn1tools.AddASNAppTag(reply, asnAppTag.APREP)), 0), nil
}

func (e *gssapiExchange) offer() ([]byte, error) {
	const sentByAcceptor = 1
	e.offered = true
	token := gssapi.WrapToken{Flags: sentByAcceptor, SndSeqNum: uint64(e.sequence), Payload: []byte{noSecurityLayer, 0, 0, 0}}
	if err := token.SetCheckSum(e.key, keyusage.GSSAPI_ACCEPTOR_SEAL); err != nil {
		return nil, err
	}
	token.EC = uint16(len(token.CheckSum))
	return token.Marshal()
}

// checkChoice ignores the authorization id after the choice, as Apache does.
func (e *gssapiExchange) checkChoice(data []byte) error {
	var token gssapi.WrapToken
	if err := token.Unmarshal(data, false); err != nil {
		return err
	}
	// Windows rotates the body (RFC 4121, section 4.2.5), and the library does not undo it.
	if body := data[gssapi.HdrLen:]; len(body) > 0 {
		shift := int(token.RRC) % len(body)
		body = slices.Concat(body[shift:], body[:shift])
		token.Payload, token.CheckSum = body[:len(token.Payload)], body[len(token.Payload):]
	}
	// The library's error would log the right checksum.
	if valid, _ := token.Verify(e.key, keyusage.GSSAPI_INITIATOR_SEAL); !valid {
		return errors.New("the last token does not prove the session key")
	}
	if len(token.Payload) < 4 || token.Payload[0] != noSecurityLayer {
		return errors.New("the client wants a SASL security layer; use qop auth, and TLS for privacy")
	}
	return nil
}
