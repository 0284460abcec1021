//go:build interop

package auth

import (
	"bufio"
	"encoding/hex"
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
	"testing"

	"example.com/warren/internal/proto"
	"example.com/warren/test/harness"
	"example.com/warren/test/kdc"
)

// javaClient talks to testdata/JavaClient.java.
type javaClient struct {
	in  io.Writer
	out *bufio.Scanner
}

func startJava(t *testing.T, properties ...string) javaClient {
	java := exec.Command("java", append(append(harness.SmallJVM(), properties...), "testdata/JavaClient.java")...)
	java.Stderr = t.Output()
	client := javaClient{must(java.StdinPipe()), bufio.NewScanner(must(java.StdoutPipe()))}
	if err := java.Start(); err != nil {
		t.Fatalf("%v; install a JDK", err)
	}
	t.Cleanup(func() {
		_ = java.Process.Kill()
		_ = java.Wait()
	})
	return client
}

func (j javaClient) ask(t *testing.T, words ...string) string {
	t.Helper()
	for _, word := range words {
		fmt.Fprintf(j.in, "%x\n", word)
	}
	if !j.out.Scan() {
		t.Fatal("Java has stopped")
	}
	return string(must(hex.DecodeString(j.out.Text())))
}

func (j javaClient) login(t *testing.T, a *Authenticator, command ...string) Principal {
	t.Helper()
	s, p := a.NewSASL(), a.Connect(loopback, nil)
	for token := j.ask(t, command...); token != "done"; {
		reply, next, code := s.Step(p, []byte(token))
		if code != proto.OK {
			t.Fatalf("%v: %v", command, code)
		}
		p, token = next, j.ask(t, string(reply))
	}
	return p
}

func TestJavaAgrees(t *testing.T) {
	const service = "zookeeper/127.0.0.1"
	realm := kdc.Start(t, service, "alice")
	java := startJava(t, "-Djava.security.krb5.conf="+realm.Config, "-Djava.security.auth.login.config="+realm.JAAS(t, "Client", "alice"))

	for want, subject := range oddSubjects() {
		if got := java.ask(t, "subject", string(subject)); got != want {
			t.Errorf("Java prints %s, we print %s", got, want)
		}
	}
	digest := mustNew(t, jaas(t, digestJAAS))
	wantID(t, java.login(t, digest, "digest", "bob", "plain"), "sasl", "bob")
	wantID(t, java.login(t, digest, "digest", "zoë", "pässword"), "sasl", "zoë")

	kerberos := mustNew(t, settings{"java.security.auth.login.config": realm.JAAS(t, "Server", service), "java.security.krb5.conf": realm.Config})
	for _, mutual := range []string{"false", "true"} {
		wantID(t, java.login(t, kerberos, "kerberos", mutual), "sasl", "alice@"+kdc.Realm)
	}
}

func TestKeytoolStores(t *testing.T) {
	ca := authority(nil, "ca")
	caFile := tempFile(t, "ca.pem", ca.certPEM())
	for _, kind := range []string{"JKS", "PKCS12"} {
		t.Run(kind, func(t *testing.T) {
			keys, trust := filepath.Join(t.TempDir(), "keys.jks"), filepath.Join(t.TempDir(), "trust.jks")
			keytool := func(store string, args ...string) {
				args = append(args, "-keystore", store, "-storetype", kind, "-storepass", "secret", "-keypass", "secret", "-noprompt")
				for _, option := range harness.SmallJVM() {
					args = append(args, "-J"+option)
				}
				if output, err := exec.Command("keytool", args...).CombinedOutput(); err != nil {
					t.Fatalf("keytool, from a JDK: %v\n%s", err, output)
				}
			}
			// The usual recipe: a key named only by its common name, with the authority beside it.
			keytool(keys, "-importcert", "-alias", "ca", "-file", caFile)
			keytool(keys, "-genkeypair", "-alias", "own", "-keyalg", "RSA", "-keysize", "2048", "-dname", "CN=127.0.0.1")
			keytool(trust, "-importcert", "-alias", "ca", "-file", caFile)
			a := mustNew(t, securePort, settings{
				"ssl.keyStore.location": keys, "ssl.keyStore.password": "secret",
				"ssl.trustStore.location": trust, "ssl.trustStore.password": "secret",
				"sslQuorum":                    "true",
				"ssl.quorum.keyStore.location": keys, "ssl.quorum.keyStore.password": "secret",
				"ssl.quorum.trustStore.location": keys, "ssl.quorum.trustStore.password": "secret",
			})
			must(handshake(a.PeerServerTLS(), a.PeerClientTLS("127.0.0.1")))

			client := dialing(ca, ca.issue("ann"))
			client.InsecureSkipVerify = true
			wantID(t, a.Connect(loopback, must(handshake(a.ClientTLS(), client))), "x509", "CN=ann")
			_, err := handshake(a.ClientTLS(), a.PeerClientTLS("127.0.0.1"))
			wantError(t, err, "unknown authority")
		})
	}
}
