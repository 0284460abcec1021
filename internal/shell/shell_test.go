package shell

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"example.com/warren/warrentest"
	"example.com/warren/zk"
)

func connect(t *testing.T, hosts string) *zk.Client {
	t.Helper()
	client, err := zk.Connect(t.Context(), hosts, zk.SessionTimeout(2*time.Minute))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { client.Close() })
	return client
}

// fill makes root with count children, and returns their names in order.
func fill(t *testing.T, client *zk.Client, root string, count int, suffix string) (names []string) {
	t.Helper()
	results := []*zk.Future[zk.Node]{client.Async().Create(t.Context(), root, nil, nil)}
	for i := range count {
		names = append(names, fmt.Sprintf("n%05d%s", i, suffix))
		results = append(results, client.Async().Create(t.Context(), root+"/"+names[i], nil, nil))
	}
	for _, result := range results {
		if _, err := result.Wait(); err != nil {
			t.Fatal(err)
		}
	}
	return names
}

func TestAParentOfSeveralPages(t *testing.T) {
	hosts := warrentest.Start(t).Hosts()
	client := connect(t, hosts)
	names := fill(t, client, "/big", 2100, "")
	if got := mustRun(t, hosts, "ls /big"); got != "["+strings.Join(names, ", ")+"]\n" {
		t.Errorf("ls gave %.100s...", got)
	}
	if got := mustRun(t, hosts, "tree /big"); got != "/big\n├── "+strings.Join(names[:2099], "\n├── ")+"\n└── n02099\n" {
		t.Errorf("tree gave %.100s...", got)
	}
	before := client.Session().LastZxid
	mustRun(t, hosts, "deleteall /big -b 10")
	root, err := client.Exists(t.Context(), "/")
	// Two of the shell's sessions opened and closed, and a third opened.
	if err != nil || root.NumChildren != 1 || root.Pzxid != before+6 {
		t.Errorf("deleteall was not one transaction after %#x: %+v, %v", before, root, err)
	}
}

func TestAScriptAsAnEditorSavesIt(t *testing.T) {
	hosts := warrentest.Start(t).Hosts()
	if got := mustRun(t, hosts, "\ufeffcreate /a 'x y'\r\n\r\n  # note\r\n\tget /a \r\nget -b /a"); got != "x y\neCB5\n" {
		t.Errorf("got %q", got)
	}
}

func TestNoServerIsAConnectionLoss(t *testing.T) {
	server := warrentest.Start(t)
	server.Stop(0)
	options := testOptions(server.Hosts())
	options.Timeout = 200 * time.Millisecond
	out, notes, status := runPiped(options, "ls /a")
	if out != "" || status != 1 || !strings.HasPrefix(notes, "KeeperErrorCode = ConnectionLoss for /a\n") {
		t.Errorf("got %q, %q, status %d", out, notes, status)
	}
}

type fullDisk struct{}

func (fullDisk) Write([]byte) (int, error) { return 0, os.ErrClosed }

func TestLostOutputStopsAScript(t *testing.T) {
	hosts := warrentest.Start(t).Hosts()
	mustRun(t, hosts, "create /a precious")
	options := testOptions(hosts)
	options.Stdin, options.Stdout, options.Stderr = strings.NewReader("get /a\ndelete /a"), fullDisk{}, new(strings.Builder)
	if status := Run(context.Background(), options, nil); status != 1 || mustRun(t, hosts, "get /a") != "precious\n" {
		t.Errorf("status %d", status)
	}
}

func TestEscapeControls(t *testing.T) {
	got := escapeControls("é\t\x1b[2J\r\n\x7f\u009b\xff\u202e")
	if want := "é\t" + `\x1b[2J\x0d` + "\n" + `\u007f\u009b\xff\u202e`; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestHistoryKeepsNoSecret(t *testing.T) {
	path := filepath.Join(t.TempDir(), "history")
	for _, line := range []string{
		"addauth digest u:hush", ` "addauth" digest "u:a hush"`, "addAuth digest u:hush", "adauth digest u:hush", "addauth u:hush",
		"add auth digest u:hush", "auth digest u:hush", "addauth custom hush", "setAcl /a auth:u:hush:cdrwa", "create /a x digest:u:hush:r",
		"get /addauth", "setAcl /a auth::cdrwa,world:anyone:r",
	} {
		if shown := withoutSecret(line); strings.Contains(shown, "hush") {
			t.Errorf("history shows %q", shown)
		}
		if err := saveHistory(path, line); err != nil {
			t.Fatal(err)
		}
	}
	if lines, err := loadHistory(path); err != nil || strings.Join(lines, "|") != "get /addauth|setAcl /a auth::cdrwa,world:anyone:r" {
		t.Errorf("saved %q, %v", lines, err)
	}
}

func TestHistoryIsTrimmedAndPrivate(t *testing.T) {
	path := filepath.Join(t.TempDir(), "history")
	if err := os.WriteFile(path, []byte(strings.Repeat("old\n", savedLines)+strings.Repeat("new\n", savedLines)), 0o600); err != nil {
		t.Fatal(err)
	}
	lines, err := loadHistory(path)
	left, _ := os.ReadFile(path)
	info, _ := os.Stat(path)
	if err != nil || len(lines) != savedLines || string(left) != strings.Repeat("new\n", savedLines) || info.Mode().Perm() != 0o600 {
		t.Errorf("%d lines, %d bytes left, mode %v, %v", len(lines), len(left), info.Mode(), err)
	}
}

func TestCompletion(t *testing.T) {
	hosts := warrentest.Start(t).Hosts()
	mustRun(t, hosts, "create /app\ncreate /app/one\ncreate /apple\ncreate '/my app'\ncreate /über")
	c := completer{&shell{session: &session{client: connect(t, hosts)}}}
	fill(t, c.client, "/big", maxCandidates+50, "")
	for typed, want := range map[string]string{
		"getA": "cl |llChildrenNumber ", "ls ": "/", "ls /ap": "p|ple", "ls -s /app/": "one", "ls /app/one": " ", "ls /big": "/",
		"ls /ü": "ber", "ls /my": "", `ls "/my`: " app", `ls "/my app`: `" `, "ls /none/": "", "set /app ": "",
	} {
		suffixes, _ := c.Do([]rune(typed+" rest"), len([]rune(typed)))
		var got []string
		for _, suffix := range suffixes {
			got = append(got, string(suffix))
		}
		if strings.Join(got, "|") != want {
			t.Errorf("%q: got %q, want %q", typed, got, want)
		}
	}
	// The first hundred all start with n000, and the rest do not.
	if suffixes, _ := c.Do([]rune("ls /big/"), 8); len(suffixes) != maxCandidates+1 || string(suffixes[maxCandidates]) != "…" {
		t.Errorf("a long list has %d entries and no mark of its end", len(suffixes))
	}
}
