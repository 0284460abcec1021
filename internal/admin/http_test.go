package admin_test

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"example.com/warren/internal/node"
	"example.com/warren/internal/state"
	"example.com/warren/internal/store"
	"example.com/warren/internal/vfs"
	"example.com/warren/test/harness"
	"example.com/warren/test/wire"
	"example.com/warren/zk"
)

func TestEveryCommandAnswersAndKeepsSecrets(t *testing.T) {
	members := startMembers(t, 3, loopback, withSuperuser, settings{"ssl.keyStore.password": "hunter2", "mispelt.password": "hunter2"})
	f := members[0].serving()
	client := f.connect(zk.DigestAuth("super", "test"))
	must(client.Create(t.Context(), "/e", nil, zk.Ephemeral))
	all := f.word("conf") + f.word("envi") + f.word("cons") + f.word("dump") + f.wantStatus(200, "GET /api/overview")
	names := regexp.MustCompile(`>(\w+)</a>`).FindAllStringSubmatch(f.wantStatus(200, "GET /commands"), -1)
	if len(names) < 28 {
		t.Errorf("only %d commands are listed", len(names))
	}
	for _, match := range names {
		if name := match[1]; name != "snapshot" && name != "restore" && name != "transfer_leader" {
			result := f.command(name + "?traceMask=1")
			if all += fmt.Sprint(result); result["command"] != name || result["error"] != nil {
				t.Errorf("%s gave %v", name, result)
			}
		}
	}
	if strings.Contains(all, "hunter2") || strings.Contains(all, superHash) {
		t.Errorf("a secret is in %s", all)
	}
	wantIn(t, fmt.Sprint(f.command("dump")), fmt.Sprintf("session_id_to_ephemeral_paths:map[%d:[/e]]", client.Session().ID))
	wantIn(t, fmt.Sprint(f.command("srvr")), "command:server_stats", "node_count:6")
	wantIn(t, fmt.Sprint(f.command("icfg")), "tickTime=100\n")
	wantIn(t, fmt.Sprint(f.command("nope")), "error:Unknown command: nope")
	wantIn(t, f.wantStatus(501, "POST /commands/restore"), "warren restore")
}

func TestMetrics(t *testing.T) {
	port := harness.NewPort(t)
	f := start(t, settings{"metricsProvider.httpHost": "127.0.0.1", "metricsProvider.httpPort": fmt.Sprint(port.Number)})
	client := f.connect()
	for range 20 {
		must(client.Create(t.Context(), "/n", nil, zk.Sequential))
	}
	must(wire.Open(f.addr, 1)).Close()
	harness.Eventually(t, "an expiry to be counted", func() bool { return strings.Contains(f.word("mntr"), "zk_stale_sessions_expired\t1\n") })
	wantIn(t, f.wantStatus(200, "GET /readyz"), "standalone")
	wantIn(t, f.wantStatus(200, "GET /metrics"), "\nznode_count 25\n")

	f.url = "http://" + port.Addr()
	f.wantStatus(404, "GET /commands/dump")
	parser := expfmt.NewTextParser(model.LegacyValidation)
	families := must(parser.TextToMetricFamilies(strings.NewReader(f.wantStatus(200, "GET /metrics"))))
	writes, summary := families["warren_write_duration_seconds"].Metric[0].Histogram, families["updatelatency"].Metric[0].Summary
	if writes.GetSampleCount() < 20 || summary.GetSampleCount() != writes.GetSampleCount() {
		t.Errorf("writes: %v and %v", writes, summary)
	}
	if median := summary.Quantile[0].GetValue(); !(median > 0 && median <= summary.GetSampleSum()) {
		t.Errorf("the median is %v", median)
	}
	if syncs := families["fsynctime"].Metric[0].Summary; syncs.GetSampleCount() < 20 {
		t.Errorf("syncs: %v", syncs)
	}
}

func TestOtherSitesCannotUseTheAdminServer(t *testing.T) {
	const browser = "Mozilla/5.0"
	named := settings{"warren.admin.allowedHosts": "ZK.example"}
	local, open := start(t, named), launch(t, exposed{loopback()}, named).serving()
	for _, f := range []fixture{local, open} {
		for _, name := range []string{"srst", "crst", "stmk?traceMask=1", "snapshot", "transfer_leader"} {
			f.wantStatus(403, "GET /commands/"+name, "User-Agent", browser)
			f.wantStatus(403, "GET /commands/"+name, "Sec-Fetch-Site", "cross-site")
			f.wantStatus(403, "POST /commands/"+name, "Origin", "http://other.example")
			f.wantStatus(403, "POST /commands/"+name, "Sec-Fetch-Site", "same-site")
			f.wantStatus(403, "POST /commands/"+name, "Host", "other.example")
			f.wantStatus(405, "HEAD /commands/"+name)
		}
		wantIn(t, f.word("gtmk"), "306")
		for _, request := range []string{"GET /", "GET /api/overview", "POST /api/login", "GET /commands/dump", "GET /metrics"} {
			f.wantStatus(403, request, "Host", "localhost.other.example", "User-Agent", browser)
		}
		f.wantStatus(403, "POST /api/login", "Origin", "http://other.example")
		f.wantStatus(200, "GET /commands/srst")
		f.wantStatus(200, "GET /", "Host", "zk.example.:8080", "User-Agent", browser)
		f.wantStatus(200, "GET /metrics", "Host", "service.example")
		f.wantStatus(200, "GET /healthz", "Host", "service.example")
	}
	open.wantStatus(200, "GET /commands/mntr", "Host", "service.example")
	local.wantStatus(403, "GET /commands/dump", "Host", "other.example")
}

func TestDataViewsAreOffBeyondLoopback(t *testing.T) {
	f := launch(t, exposed{loopback()}).serving()
	for _, route := range []string{"login", "tree", "sessions", "create"} {
		wantIn(t, f.wantStatus(403, "POST /api/"+route), "warren.admin.dataViews")
	}
	f.wantStatus(200, "GET /api/overview")
	launch(t, exposed{loopback()}, settings{"warren.admin.dataViews": "true"}).serving().wantStatus(200, "POST /api/login")
}

func TestSnapshotIsForASuperuser(t *testing.T) {
	f := start(t, withSuperuser, settings{"skipACL": "yes"})
	must(f.connect().Create(t.Context(), "/kept", nil))
	f.wantStatus(401, "GET /commands/snapshot")
	f.wantStatus(403, "GET /commands/snapshot", "Authorization", "digest super:wrong")
	must(store.DecodeSnapshot(strings.NewReader(f.wantStatus(200, "GET /commands/snapshot", asSuperuser...)), func(r io.Reader) error {
		if _, _, found := must(state.Decode(r)).Lookup("/kept"); !found {
			return errors.New("the snapshot lacks the node")
		}
		return nil
	}))
	f.wantStatus(429, "GET /commands/snapshot", asSuperuser...)

	f = start(t, withSuperuser, settings{"admin.rateLimiterIntervalInMS": "0"})
	zxid := must(f.connect().Create(t.Context(), "/kept", nil)).Stat.Czxid
	for range 2 {
		wantIn(t, f.wantStatus(200, "GET /commands/snapshot?streaming=false", asSuperuser...), fmt.Sprint(zxid))
	}
	wantIn(t, fmt.Sprint(f.command("lsnp")), fmt.Sprintf("zxid:%x", zxid))
	start(t, withSuperuser, settings{"admin.snapshot.enabled": "false"}).wantStatus(503, "GET /commands/snapshot", asSuperuser...)
}

func TestATakenPortStopsTheStartOnlyIfItWasChosen(t *testing.T) {
	taken := loopback()
	defer taken.Close()
	cfg := configWith(settings{"admin.enableServer": "true"})
	cfg.Admin.Addr = taken.Addr().String()
	n := must(node.Start(cfg, node.Options{FS: vfs.NewMem()}))
	if n.PageURL() != "" || must(wire.FourLetter(n.Listeners.Client.Addr().String(), "ruok")) != "imok" {
		t.Error("it does not serve clients alone")
	}
	harness.Must(t, n.Kill())
	cfg.Admin.PortSet = true
	_, err := node.Start(cfg, node.Options{FS: vfs.NewMem()})
	if failure, ok := errors.AsType[*node.StartError](err); !ok || failure.Stage != node.Admin {
		t.Errorf("got %v", err)
	}
}

func TestHTTPS(t *testing.T) {
	donor := httptest.NewTLSServer(nil) // For its certificate.
	donor.Close()
	roots, file := x509.NewCertPool(), filepath.Join(t.TempDir(), "keys.pem")
	roots.AddCert(donor.Certificate())
	harness.Must(t, os.WriteFile(file, append(
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(donor.TLS.Certificates[0].PrivateKey))}),
		pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: donor.Certificate().Raw})...), 0o600))
	for key, plainStatus := range map[string]int{"admin.forceHttps": 400, "admin.portUnification": 200} {
		f := start(t, settings{key: "true", "ssl.quorum.keyStore.location": file})
		f.http.Transport.(*http.Transport).TLSClientConfig = &tls.Config{RootCAs: roots}
		f.url = "https://" + f.Listeners.Admin.Addr().String()
		f.wantStatus(200, "POST /api/login")
		if !f.Server.Connections()[0].Secure {
			t.Error("the page's session does not carry the browser's TLS")
		}
		f.url = "http://" + f.Listeners.Admin.Addr().String()
		f.wantStatus(plainStatus, "GET /healthz")
	}
}
