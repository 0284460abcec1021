package auth

import (
	"fmt"
	"log/slog"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jcmturner/gofork/encoding/asn1"
	"github.com/jcmturner/gokrb5/v8/asn1tools"
	"github.com/jcmturner/gokrb5/v8/crypto"
	"github.com/jcmturner/gokrb5/v8/gssapi"
	"github.com/jcmturner/gokrb5/v8/iana/asnAppTag"
	"github.com/jcmturner/gokrb5/v8/iana/etypeID"
	"github.com/jcmturner/gokrb5/v8/iana/flags"
	"github.com/jcmturner/gokrb5/v8/iana/keyusage"
	"github.com/jcmturner/gokrb5/v8/keytab"
	"github.com/jcmturner/gokrb5/v8/messages"
	"github.com/jcmturner/gokrb5/v8/types"

	"example.com/warren/internal/proto"
)

// This type derives keys from passwords the fastest.
const testKeyType = etypeID.AES128_CTS_HMAC_SHA1_96

func newKeytab(password string) *keytab.Keytab {
	table := keytab.New()
	for _, service := range []string{"zookeeper/h", "http/h"} {
		if err := table.AddEntry(service, "HOME", password, time.Now(), 1, testKeyType); err != nil {
			panic(err)
		}
	}
	return table
}

func kerberosSettings(t testing.TB, keys []byte, principal string) settings {
	s := jaas(t, fmt.Sprintf("Server { Krb5LoginModule required keyTab=%q principal=%q; };", tempFile(t, "keytab", keys), principal))
	s["java.security.krb5.conf"] = tempFile(t, "krb5.conf", "[libdefaults]\n default_realm = HOME\n")
	s["kerberos.removeRealmFromPrincipal"] = "true"
	return s
}

// A login plays both the KDC and the client.
type login struct {
	keys          *keytab.Keytab
	service       string
	ticket        messages.EncTicketPart
	authenticator types.Authenticator
	mutual        bool
	choice        []byte
	choiceKey     types.EncryptionKey
	rotation      int
}

func newSessionKey() types.EncryptionKey {
	return must(types.GenerateEncryptionKey(must(crypto.GetEtype(testKeyType))))
}

func newLogin(keys *keytab.Keytab) *login {
	ann, key, now := types.NewPrincipalName(1, "ann"), newSessionKey(), time.Now().UTC()
	return &login{
		keys: keys, service: "zookeeper/h", choice: []byte("\x01\x00\x00\x00super"), choiceKey: key,
		ticket:        messages.EncTicketPart{Flags: types.NewKrbFlags(), Key: key, CRealm: "HOME", CName: ann, AuthTime: now, EndTime: now.Add(time.Hour)},
		authenticator: must(types.NewAuthenticator("HOME", ann)),
	}
}

func (l *login) firstToken() []byte {
	service := types.NewPrincipalName(1, l.service)
	serviceKey, _, err := l.keys.GetEncryptionKey(service, "HOME", 1, testKeyType)
	part := asn1tools.AddASNAppTag(must(asn1.Marshal(l.ticket)), asnAppTag.EncTicketPart)
	sealed := must(crypto.GetEncryptedData(part, must(serviceKey, err), keyusage.KDC_REP_TICKET, 1))
	request := must(messages.NewAPReq(messages.Ticket{TktVNO: 5, Realm: "HOME", SName: service, EncPart: sealed}, l.ticket.Key, l.authenticator))
	if l.mutual {
		types.SetFlag(&request.APOptions, flags.APOptionMutualRequired)
	}
	return asn1tools.AddASNAppTag(slices.Concat(must(asn1.Marshal(gssapi.OIDKRB5.OID())), []byte{1, 0}, must(request.Marshal())), 0)
}

func (l *login) run(t *testing.T, a *Authenticator, first []byte) (Principal, proto.Code) {
	last := must(must(gssapi.NewInitiatorWrapToken(l.choice, l.choiceKey)).Marshal())
	last[7] = byte(l.rotation)
	last = slices.Concat(last[:gssapi.HdrLen], last[len(last)-l.rotation:], last[gssapi.HdrLen:len(last)-l.rotation])
	tokens := [][]byte{first, last}
	if l.mutual {
		tokens = [][]byte{first, {}, last}
	}
	s, p, code := a.NewSASL(), a.Connect(loopback, nil), proto.OK
	var reply []byte
	for _, token := range tokens {
		wantID(t, p, "sasl", "")
		if reply, p, code = s.Step(p, token); code != proto.OK {
			break
		}
	}
	if reply != nil {
		t.Errorf("the last reply is %x, want null", reply)
	}
	return p, code
}

func TestKerberosLogin(t *testing.T) {
	keys := newKeytab("right")
	a := mustNew(t, kerberosSettings(t, must(keys.Marshal()), "zookeeper/h"))
	boundTo := func(ip string) func(*login) {
		return func(l *login) { l.ticket.CAddr = types.HostAddressesFromNetIPs([]net.IP{net.ParseIP(ip)}) }
	}
	for name, c := range map[string]struct {
		change func(*login)
		want   string
	}{
		"plain":                {func(*login) {}, "ann"},
		"mutual":               {func(l *login) { l.mutual = true }, "ann"},
		"rotated":              {func(l *login) { l.rotation = 12 }, "ann"},
		"subkey":               {func(l *login) { l.choiceKey = newSessionKey(); l.authenticator.SubKey = l.choiceKey }, "ann"},
		"own address":          {boundTo("127.0.0.1"), "ann"},
		"claims our realm":     {func(l *login) { l.ticket.CRealm = "OTHER" }, "ann@OTHER"},
		"claims another name":  {func(l *login) { l.authenticator.CName = types.NewPrincipalName(1, "super") }, ""},
		"slash in a component": {func(l *login) { l.ticket.CName.NameString[0] = "kafka/h" }, ""},
		"another address":      {boundTo("192.0.2.1"), ""},
		"another service":      {func(l *login) { l.service = "http/h" }, ""},
		"another KDC":          {func(l *login) { l.keys = newKeytab("wrong") }, ""},
		"expired":              {func(l *login) { l.ticket.EndTime = l.ticket.EndTime.Add(-2 * time.Hour) }, ""},
		"old authenticator":    {func(l *login) { l.authenticator.CTime = l.authenticator.CTime.Add(-time.Hour) }, ""},
		"no session key":       {func(l *login) { l.choiceKey = newSessionKey() }, ""},
		"wants a layer":        {func(l *login) { l.choice[0] = 4 }, ""},
	} {
		t.Run(name, func(t *testing.T) {
			l := newLogin(keys)
			c.change(l)
			p, code := l.run(t, a, l.firstToken())
			wantID(t, p, "sasl", c.want)
			if (code == proto.OK) != (c.want != "") {
				t.Errorf("code %v", code)
			}
		})
	}

	l := newLogin(keys)
	token := l.firstToken()
	for _, want := range []proto.Code{proto.OK, proto.AuthFailed} {
		if _, code := l.run(t, a, token); code != want {
			t.Errorf("sending one exchange twice: got %v, want %v", code, want)
		}
	}
}

func TestReplayCacheForgetsOnlyAfterTheWindow(t *testing.T) {
	var cache replayCache
	start := time.Now()
	for _, step := range []struct {
		token   string
		windows float64
		fresh   bool
	}{{"a", 0, true}, {"b", 0.99, true}, {"c", 1.01, true}, {"b", 1.99, false}, {"b", 2.02, true}} {
		at := start.Add(time.Duration(step.windows * float64(replayWindow)))
		if err := cache.add([]byte(step.token), at); (err == nil) != step.fresh {
			t.Errorf("%+v gives %v", step, err)
		}
	}
}

func TestBadKeytabs(t *testing.T) {
	keys := newKeytab("right")
	data := must(keys.Marshal())
	_, err := tryNew(t, kerberosSettings(t, data, "zookeeper/other@HOME"))
	wantError(t, err, "no key for zookeeper/other@HOME")
	_, err = tryNew(t, kerberosSettings(t, data[:len(data)-9], "zookeeper/h@HOME"))
	wantError(t, err, "not a whole keytab")
	if strings.Contains(fmt.Sprint(err), string(keys.Entries[0].Key.KeyValue)) {
		t.Error("a key shows in the error")
	}
}

func FuzzSASLToken(f *testing.F) {
	keys := newKeytab("right")
	servers := []*Authenticator{mustNew(f, kerberosSettings(f, must(keys.Marshal()), "zookeeper/h")), mustNew(f, jaas(f, digestJAAS))}
	f.Add(newLogin(keys).firstToken(), []byte("\x05\x04\x00\xff\x00\x00\x00\x01\x00\x00\x00\x00\x00\x00\x00\x00"))
	f.Add([]byte{}, []byte(`username="bob",response=0`))
	f.Fuzz(func(t *testing.T, first, second []byte) {
		for _, a := range servers {
			a.log = slog.New(slog.DiscardHandler)
			s := a.NewSASL()
			_, p, _ := s.Step(Principal{}, first)
			if _, p, _ = s.Step(p, second); len(p.Identities) > 0 {
				t.Fatalf("granted %v", p)
			}
		}
	})
}
