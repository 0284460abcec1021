package kerberos

import (
	"bytes"
	"testing"

	"github.com/jcmturner/gokrb5/v8/gssapi"
	"github.com/jcmturner/gokrb5/v8/iana/etypeID"
	"github.com/jcmturner/gokrb5/v8/iana/keyusage"
	"github.com/jcmturner/gokrb5/v8/types"
)

func TestOnlyASignedOfferOfNoLayerIsAccepted(t *testing.T) {
	key := func(fill byte) types.EncryptionKey {
		return types.EncryptionKey{KeyType: etypeID.AES128_CTS_HMAC_SHA1_96, KeyValue: bytes.Repeat([]byte{fill}, 16)}
	}
	for _, test := range []struct {
		signer, layers byte
		accepted       bool
	}{{1, 7, true}, {2, 7, false}, {1, 6, false}} {
		offer := gssapi.WrapToken{Flags: 1, EC: 12, Payload: []byte{test.layers, 0, 0, 0}}
		if err := offer.SetCheckSum(key(test.signer), keyusage.GSSAPI_ACCEPTOR_SEAL); err != nil {
			t.Fatal(err)
		}
		token, err := offer.Marshal()
		if err != nil {
			t.Fatal(err)
		}
		if _, err := chooseLayer(token, key(1)); (err == nil) != test.accepted {
			t.Errorf("%+v: %v", test, err)
		}
	}
}
