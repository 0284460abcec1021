// Package kdc runs MIT Kerberos on loopback for a test. It needs Debian's krb5-kdc
// and krb5-admin-server, so only tests under the interop tag use it.
package kdc

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

// Realm is the realm of every principal.
const Realm = "WARREN.TEST"

// KDC is a running key distribution centre.
type KDC struct {
	// Config is the path of a krb5.conf that leads to it, and uses no DNS.
	Config string
	dir    string
}

const configTemplate = `[libdefaults]
  default_realm = %[1]s
  dns_lookup_kdc = false
  dns_lookup_realm = false
  dns_canonicalize_hostname = false
  qualify_shortname = ""
  rdns = false
  udp_preference_limit = 1
[realms]
  %[1]s = {
    kdc = %[2]s
  }
`

const serverTemplate = `[kdcdefaults]
  kdc_listen = ""
  kdc_tcp_listen = %[2]s
[realms]
  %[1]s = {
    database_name = %[3]s/principal
    key_stash_file = %[3]s/stash
    supported_enctypes = aes256-cts-hmac-sha1-96:normal aes128-cts-hmac-sha1-96:normal
  }
[logging]
  kdc = FILE:%[3]s/kdc.log
`

// Start makes a realm with a keytab for each principal, such as "alice" or
// "zookeeper/127.0.0.1", and serves it until the test ends.
func Start(t testing.TB, principals ...string) *KDC {
	t.Helper()
	dir := t.TempDir()
	k := &KDC{Config: filepath.Join(dir, "krb5.conf"), dir: dir}
	address := freeAddress(t)
	k.write(t, "krb5.conf", fmt.Sprintf(configTemplate, Realm, address))
	k.write(t, "kdc.conf", fmt.Sprintf(serverTemplate, Realm, address, dir))
	k.run(t, "/usr/sbin/kdb5_util", "create", "-s", "-r", Realm, "-P", "master password")
	for _, principal := range principals {
		k.run(t, "/usr/sbin/kadmin.local", "-r", Realm, "-p", "admin", "addprinc", "-randkey", principal)
		k.run(t, "/usr/sbin/kadmin.local", "-r", Realm, "-p", "admin", "ktadd", "-k", k.Keytab(principal), principal)
	}
	k.serve(t, address)
	return k
}

// Keytab is the path of the keytab of a principal that was given to Start.
func (k *KDC) Keytab(principal string) string {
	return filepath.Join(k.dir, strings.ReplaceAll(principal, "/", "_")+".keytab")
}

// Env is what a program that uses MIT's libraries needs in its environment.
func (k *KDC) Env() []string {
	return []string{
		"KRB5_CONFIG=" + k.Config,
		"KRB5_KDC_PROFILE=" + filepath.Join(k.dir, "kdc.conf"),
		"KRB5CCNAME=FILE:" + filepath.Join(k.dir, "tickets"),
		"KRB5RCACHEDIR=" + k.dir,
	}
}

// Login runs kinit, so that programs with Env act as principal.
func (k *KDC) Login(t testing.TB, principal string) {
	t.Helper()
	k.run(t, "kinit", "-k", "-t", k.Keytab(principal), principal)
}

// JAAS writes a file whose section, "Server" or "Client", logs in as principal, and returns its path.
func (k *KDC) JAAS(t testing.TB, section, principal string) string {
	t.Helper()
	return k.write(t, filepath.Base(k.Keytab(principal))+"."+section+".jaas", fmt.Sprintf(`%s {
  com.sun.security.auth.module.Krb5LoginModule required
  useKeyTab=true storeKey=true useTicketCache=false keyTab=%q principal="%s@%s";
};
`, section, k.Keytab(principal), principal, Realm))
}

func (k *KDC) serve(t testing.TB, address string) {
	t.Helper()
	server := k.command("/usr/sbin/krb5kdc", "-n", "-r", Realm)
	if err := server.Start(); err != nil {
		t.Fatalf("start krb5kdc: %v; install krb5-kdc", err)
	}
	t.Cleanup(func() {
		_ = server.Process.Signal(syscall.SIGKILL)
		_ = server.Wait()
	})
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		if conn, err := net.Dial("tcp", address); err == nil {
			conn.Close()
			return
		}
	}
	log, _ := os.ReadFile(filepath.Join(k.dir, "kdc.log"))
	t.Fatalf("krb5kdc does not listen on %s:\n%s", address, log)
}

func (k *KDC) command(program string, args ...string) *exec.Cmd {
	command := exec.Command(program, args...)
	command.Env = append(os.Environ(), k.Env()...)
	return command
}

func (k *KDC) run(t testing.TB, program string, args ...string) {
	t.Helper()
	if output, err := k.command(program, args...).CombinedOutput(); err != nil {
		t.Fatalf("%s (from krb5-kdc, krb5-admin-server or krb5-user): %v\n%s", program, err, output)
	}
}

func (k *KDC) write(t testing.TB, name, content string) string {
	t.Helper()
	path := filepath.Join(k.dir, name)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func freeAddress(t testing.TB) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	return listener.Addr().String()
}
