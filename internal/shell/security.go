package shell

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"os"
	"strings"

	krbclient "github.com/jcmturner/gokrb5/v8/client"
	krbconfig "github.com/jcmturner/gokrb5/v8/config"
	"github.com/jcmturner/gokrb5/v8/credentials"
	"github.com/jcmturner/gokrb5/v8/keytab"

	"example.com/warren/internal/auth"
	"example.com/warren/internal/config"
	"example.com/warren/zk"
	"example.com/warren/zk/kerberos"
)

// UseJavaSettings makes the shell connect as a Java client with these settings would.
func (o *Options) UseJavaSettings(java *config.Client) error {
	o.Client = append(o.Client, zk.MaxRequestSize(java.MaxFrame))
	if java.Secure {
		settingsFor, err := auth.ClientSideTLS(java.TLS)
		if err != nil {
			return err
		}
		o.Dial = func(ctx context.Context, network, address string) (net.Conn, error) {
			host, _, _ := net.SplitHostPort(address)
			return (&tls.Dialer{Config: settingsFor(host)}).DialContext(ctx, network, address)
		}
	}
	if java.JAASFile == "" {
		return nil
	}
	class, login, err := auth.LoginModule(java.JAASFile, cmp.Or(java.JAASSection, "Client"))
	switch {
	case err != nil:
		return fmt.Errorf("java.security.auth.login.config: %w", err)
	case class == "" && java.JAASSection != "":
		return fmt.Errorf("%s has no section %q, which zookeeper.sasl.clientconfig names", java.JAASFile, java.JAASSection)
	case class == "": // JVMFLAGS is shared with the server, whose file may have only a Server section.
	case strings.HasSuffix(class, "Krb5LoginModule"):
		client, err := kerberosClient(java.Krb5File, login)
		if err != nil {
			return fmt.Errorf("%s: %w", java.JAASFile, err)
		}
		o.Client = append(o.Client, zk.SASL(javaKerberos{client, java}))
	case login["username"] != "":
		o.Client = append(o.Client, zk.SASL(zk.DigestMD5(login["username"], login["password"])))
	default:
		return fmt.Errorf("%s: want Krb5LoginModule, or DigestLoginModule with username and password", java.JAASFile)
	}
	return nil
}

func kerberosClient(krb5File string, login map[string]string) (*krbclient.Client, error) {
	settings, err := krbconfig.Load(krb5File)
	if _, partly := errors.AsType[krbconfig.UnsupportedDirective](err); err != nil && !partly {
		return nil, err
	}
	noFAST := krbclient.DisablePAFXFAST(true)
	if path := strings.TrimPrefix(login["keyTab"], "file:"); path != "" && !strings.EqualFold(login["useKeyTab"], "false") {
		keys, err := keytab.Load(path)
		if errors.As(err, new(*os.PathError)) {
			return nil, err
		} else if err != nil {
			return nil, fmt.Errorf("%s is not a whole keytab", path) // The library's error quotes the keys.
		}
		user, realm, _ := strings.Cut(login["principal"], "@")
		return krbclient.NewWithKeytab(user, cmp.Or(realm, settings.LibDefaults.DefaultRealm), keys, settings, noFAST), nil
	}
	path := cmp.Or(login["ticketCache"], os.Getenv("KRB5CCNAME"), fmt.Sprintf("/tmp/krb5cc_%d", os.Getuid()))
	cache, err := credentials.LoadCCache(strings.TrimPrefix(path, "FILE:"))
	if err != nil {
		return nil, fmt.Errorf("no keyTab is set, and the ticket cache cannot be read; run kinit with a cache in a file: %w", err)
	}
	return krbclient.NewFromCCache(cache, settings, noFAST)
}

// javaKerberos names each server's principal as the Java client does.
type javaKerberos struct {
	client   *krbclient.Client
	settings *config.Client
}

func (j javaKerberos) Authenticate(ctx context.Context, host string, exchange func([]byte) ([]byte, error)) error {
	mechanism := kerberos.Mechanism{Client: j.client, Service: j.settings.Service}
	if principal, _, _ := strings.Cut(j.settings.ServerPrincipal, "@"); principal != "" {
		mechanism.Service, mechanism.Host, _ = strings.Cut(principal, "/")
	} else if j.settings.CanonicalHost {
		// A host that DNS does not know keeps the name given.
		if addresses, _ := net.DefaultResolver.LookupHost(ctx, host); len(addresses) > 0 {
			if names, _ := net.DefaultResolver.LookupAddr(ctx, addresses[0]); len(names) > 0 {
				mechanism.Host = strings.TrimSuffix(names[0], ".")
			}
		}
	}
	return mechanism.Authenticate(ctx, host, exchange)
}
