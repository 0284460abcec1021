package serve

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"example.com/warren/internal/proto"
	"example.com/warren/test/harness"
	"example.com/warren/test/wire"
)

// run is one `warren serve`, with both its streams in a file.
type run struct {
	*harness.Process
	t       *testing.T
	cmd     *exec.Cmd
	logPath string
}

func serve(t *testing.T, dir string, args ...string) *run {
	binary, err := harness.WarrenBinary()
	harness.Must(t, err)
	log, err := os.Create(filepath.Join(t.TempDir(), "output"))
	harness.Must(t, err)
	defer log.Close()
	r := &run{t: t, logPath: log.Name(), cmd: exec.Command(binary, append([]string{"serve", "--admin-enable-server=false"}, args...)...)}
	r.cmd.Dir, r.cmd.Stdout, r.cmd.Stderr = dir, log, log
	r.Process, err = harness.StartProcess(r.cmd)
	harness.Must(t, err)
	t.Cleanup(func() {
		if r.Kill(); t.Failed() {
			t.Logf("%q printed:\n%s", args, r.output())
		}
	})
	return r
}

func (r *run) output() string {
	text, err := os.ReadFile(r.logPath)
	harness.Must(r.t, err)
	return string(text)
}

func (r *run) await(text string) {
	r.t.Helper()
	harness.Eventually(r.t, text, func() bool { return !r.Running() || strings.Contains(r.output(), text) })
	if !strings.Contains(r.output(), text) {
		r.t.Fatalf("it ended without printing %q", text)
	}
}

func (r *run) status() int {
	r.t.Helper()
	harness.Eventually(r.t, "the process to end", func() bool { return !r.Running() })
	return r.cmd.ProcessState.ExitCode()
}

func (r *run) stopsCleanlyOn(signal syscall.Signal) {
	r.t.Helper()
	harness.Must(r.t, r.cmd.Process.Signal(signal))
	if status := r.status(); status != 0 {
		r.t.Fatalf("after %v it ended with status %d", signal, status)
	}
}

// do waits until the server grants a session, and makes the requests.
func do(t *testing.T, addr string, requests ...wire.Request) *wire.Conn {
	t.Helper()
	var conn *wire.Conn
	harness.Eventually(t, "a session at "+addr, func() bool {
		conn, _ = wire.Open(addr, time.Minute)
		return conn != nil
	})
	t.Cleanup(func() { conn.Close() })
	for _, request := range requests {
		_, err := conn.Do(request)
		harness.Must(t, err)
	}
	return conn
}

func create(path string) wire.Request { return wire.Create(path, nil, proto.ModePersistent) }

func portFlag(port *harness.Port) string { return "--client-port=" + strconv.Itoa(port.Number) }

func filesIn(t *testing.T, pattern ...string) []string {
	files, err := filepath.Glob(filepath.Join(pattern...))
	harness.Must(t, err)
	return files
}

func TestDefaults(t *testing.T) {
	dir, port := t.TempDir(), harness.NewPort(t)
	first := serve(t, dir, portFlag(port))
	first.await("Warren is serving on " + port.Addr())
	first.await("warren shell --server " + port.Addr() + " create /hello world")
	do(t, port.Addr(), create("/a"))
	for word, want := range map[string]string{"ruok": "imok", "isro": "rw", "srvr": "Mode: standalone", "envi": "zookeeper.version="} {
		if answer, err := wire.FourLetter(port.Addr(), word); !strings.Contains(answer, want) {
			t.Errorf("%s gave %q, %v", word, answer, err)
		}
	}
	first.stopsCleanlyOn(syscall.SIGTERM)
	if len(filesIn(t, dir, "warren-data", "warren", "*")) == 0 {
		t.Fatal("there is no data in ./warren-data")
	}
	second := serve(t, dir, portFlag(port))
	do(t, port.Addr(), wire.Exists("/a", false))
	second.stopsCleanlyOn(syscall.SIGINT)
}

func TestFailedStartGivesOneClearLine(t *testing.T) {
	dir, busy, free := t.TempDir(), harness.NewPort(t), harness.NewPort(t)
	serve(t, dir, portFlag(busy), "--data-dir=held")
	owner := do(t, busy.Addr())
	harness.Must(t, os.WriteFile(filepath.Join(dir, "warren"), nil, 0o600))
	bad := fmt.Appendf(nil, "dataDir=data\nclientPortAddress=127.0.0.1\nclientPort=%d\ntickTime=soon\n", free.Number)
	harness.Must(t, os.WriteFile(filepath.Join(dir, "bad.cfg"), bad, 0o600))
	for name, test := range map[string]struct {
		args   []string
		status int
		want   string
	}{
		"port in use":      {[]string{portFlag(busy)}, 1, "address already in use; stop what is using it"},
		"locked directory": {[]string{portFlag(free), "--data-dir=held"}, 3, "in use by another process"},
		// Not even root can make a directory where a file is.
		"unwritable directory":     {[]string{portFlag(free), "--data-dir=."}, 3, "directories that this user can write"},
		"unwritable log directory": {[]string{portFlag(free), "--data-dir=fine", "--data-log-dir=warren/log"}, 3, "directories that this user can write"},
		"bad setting":              {[]string{"bad.cfg"}, 2, "tickTime"},
		"missing file":             {[]string{"missing.cfg"}, 2, "missing.cfg"},
		"missing JAAS file":        {[]string{portFlag(free), "--java-security-auth-login-config=missing.conf"}, 2, "missing.conf"},
		"ensemble of one":          {[]string{portFlag(free), "--local-ensemble=1"}, 2, "2 to 9 servers"},
		"no room for peer ports":   {[]string{"--client-port=65000", "--local-ensemble=3"}, 2, "clientPort"},
	} {
		t.Run(name, func(t *testing.T) {
			r := serve(t, dir, test.args...)
			status, output := r.status(), r.output()
			if status != test.status || strings.Count(output, "\n") != 1 || !strings.Contains(output, test.want) {
				t.Fatalf("status %d, want %d and one line with %q", status, test.status, test.want)
			}
		})
	}
	_, err := owner.Do(create("/unharmed"))
	harness.Must(t, err)
}

func listening(addr string) bool {
	conn, err := net.Dial("tcp", addr)
	if err == nil {
		conn.Close()
	}
	return err == nil
}
