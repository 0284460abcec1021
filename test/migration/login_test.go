package migration

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"example.com/warren/test/harness"
)

func TestBackupLogsInWithSASLOverTLS(t *testing.T) {
	dir := t.TempDir()
	write := func(name string, content []byte) string {
		must(t, os.WriteFile(filepath.Join(dir, name), content, 0o600))
		return filepath.Join(dir, name)
	}
	public, private, err := ed25519.GenerateKey(nil)
	must(t, err)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "admin"}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, NotAfter: time.Now().Add(time.Hour),
	}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	must(t, err)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	must(t, err)
	both := write("both.pem", append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})...))
	jaas := write("jaas.conf", []byte(`Server { org.apache.zookeeper.server.auth.DigestLoginModule required user_admin="secret"; };`))
	m := harness.StartWarren(t, harness.Options{Config: []string{
		"client.portUnification=true", "ssl.keyStore.location=" + both, "ssl.trustStore.location=" + both,
		"java.security.auth.login.config=" + jaas, "superUser=admin",
	}}).Members[0]

	backup := []string{"backup", filepath.Join(dir, "backup"), "--server", m.Addr, "--tls-ca", both, "--tls-cert", both}
	contains(t, warren(t, 1, backup...), "only a superuser")
	warren(t, 0, append(backup, "--auth-file", write("login", []byte("\ufeffsasl:admin:secret\r\n")))...)
}
