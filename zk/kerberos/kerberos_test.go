//go:build interop

package kerberos_test

import (
	"context"
	"errors"
	"slices"
	"testing"

	"github.com/jcmturner/gokrb5/v8/client"
	"github.com/jcmturner/gokrb5/v8/config"
	"github.com/jcmturner/gokrb5/v8/keytab"

	"example.com/warren/test/harness"
	"example.com/warren/test/kdc"
	"example.com/warren/zk"
	"example.com/warren/zk/kerberos"
)

func TestKerberos(t *testing.T) {
	const service = "zookeeper/127.0.0.1"
	realm := kdc.Start(t, "alice", service, "other/127.0.0.1")
	settings, err := config.Load(realm.Config)
	harness.Must(t, err)
	keys, err := keytab.Load(realm.Keytab("alice"))
	harness.Must(t, err)
	alice := client.NewWithKeytab("alice", kdc.Realm, keys, settings)
	defer alice.Destroy()

	for _, implementation := range []harness.Implementation{harness.Apache, harness.Warren} {
		t.Run(string(implementation), func(t *testing.T) {
			server := harness.Start(t, implementation, harness.Options{
				Config: []string{"authProvider.1=org.apache.zookeeper.server.auth.SASLAuthenticationProvider"},
				JVMFlags: []string{
					"-Djava.security.auth.login.config=" + realm.JAAS(t, "Server", service),
					"-Djava.security.krb5.conf=" + realm.Config,
				},
			})
			ctx, cancel := context.WithTimeout(t.Context(), harness.Patience)
			defer cancel()
			c, err := zk.Connect(ctx, server.ConnectString(), zk.SASL(kerberos.Mechanism{Client: alice}))
			harness.Must(t, err)
			defer c.Close()
			identities, err := c.WhoAmI(ctx)
			if !slices.Contains(identities, zk.Identity{Scheme: "sasl", ID: "alice@" + kdc.Realm}) {
				t.Errorf("identities %v, error %v", identities, err)
			}
			for _, wrong := range []string{"other", "unknown"} {
				_, err = zk.Connect(ctx, server.ConnectString(), zk.SASL(kerberos.Mechanism{Client: alice, Service: wrong}))
				if !errors.Is(err, zk.ErrAuthFailed) {
					t.Errorf("service %s: %v", wrong, err)
				}
			}
		})
	}
}
