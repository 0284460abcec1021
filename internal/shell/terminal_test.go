package shell

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/creack/pty"

	"example.com/warren/test/harness"
	"example.com/warren/warrentest"
)

// A terminal holds all that a shell has printed on a pty.
type terminal struct {
	*testing.T
	device *os.File
	mu     sync.Mutex
	raw    []byte
}

func startTerminal(t *testing.T, hosts, history string, words ...string) *terminal {
	t.Helper()
	cmd := exec.Command(os.Args[0], words...)
	cmd.Env = append(os.Environ(), "SHELL_TEST_HOSTS="+hosts, "SHELL_TEST_HISTORY="+history)
	device, err := pty.StartWithSize(cmd, &pty.Winsize{Rows: 50, Cols: 200})
	harness.Must(t, err)
	term := &terminal{T: t, device: device}
	var reader sync.WaitGroup
	reader.Go(func() {
		for buffer := make([]byte, 4096); ; {
			n, err := device.Read(buffer)
			term.mu.Lock()
			term.raw = append(term.raw, buffer[:n]...)
			term.mu.Unlock()
			if err != nil {
				return
			}
		}
	})
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
		reader.Wait()
		device.Close()
	})
	return term
}

var terminalToken = regexp.MustCompile(`\x1b\[[0-9]*[A-Za-z]|(?s:.)`)

// screen plays the output back, with the few controls that the editor uses on lines that do not wrap.
func (t *terminal) screen() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	var done, line []string
	column := 0
	for _, token := range terminalToken.FindAllString(string(t.raw), -1) {
		switch token {
		case "\n":
			done, line, column = append(done, strings.TrimRight(strings.Join(line, ""), " ")), nil, 0
		case "\r":
			column = 0
		case "\b":
			column = max(0, column-1)
		case "\x1b[2K":
			line = strings.Split(strings.Repeat(" ", column), "")
		case "\x1b[J":
			line = line[:column]
		default:
			if column == len(line) {
				line = append(line, "")
			}
			line[column] = token
			column++
		}
	}
	return strings.Join(append(done, strings.TrimRight(strings.Join(line, ""), " ")), "\n")
}

// expect types keys, and waits until the screen ends with the text. In that, "$" is the prompt's start.
func (t *terminal) expect(keys, text string) {
	t.Helper()
	_, err := t.device.WriteString(keys)
	harness.Must(t, err)
	prompt := regexp.MustCompile(`\[zk: 127\.0\.0\.1:\d+`)
	for deadline := time.Now().Add(harness.Patience); !strings.HasSuffix(prompt.ReplaceAllLiteralString(t.screen(), "$"), text); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("after %q the screen should end with %q:\n%s", keys, text, t.screen())
		}
	}
}

func TestTerminalCompletesAndKeepsTheTypedLine(t *testing.T) {
	server := warrentest.Start(t)
	mustRun(t, server.Hosts(), "create /service old\ncreate /service/leader")
	term := startTerminal(t, server.Hosts(), "")
	term.expect("", "type:None path:null zxid: -1\n$(CONNECTED) 0]")
	term.expect("addW\t/se\t\t\t", "\n$(CONNECTED) 0] addWatch /service/leader")
	term.expect("\r", "\n$(CONNECTED) 1]")
	term.expect("get /serv", "\n$(CONNECTED) 1] get /serv")

	mustRun(t, server.Hosts(), "delete /service/leader")
	term.expect("", "addWatch /service/leader\n\nWATCHER::\n\n"+
		"WatchedEvent state:SyncConnected type:NodeDeleted path:/service/leader zxid: 4294967303\n$(CONNECTED) 1] get /serv")
	term.expect("ice\r", "$(CONNECTED) 1] get /service\nold\n$(CONNECTED) 2]")

	term.expect("ls", "$(CONNECTED) 2] ls")
	server.Stop(0)
	term.expect("", "state:Disconnected type:None path:null zxid: -1\n$(CONNECTING) 2] ls")
	term.expect("\x03", "\n$(CONNECTING) 2]")
	term.expect("\x04", "status 0\n")
}

func TestTerminalHistoryOutlivesTheShell(t *testing.T) {
	hosts, history := warrentest.Start(t).Hosts(), filepath.Join(t.TempDir(), "new", "history")
	first := startTerminal(t, hosts, history)
	first.expect("", "$(CONNECTED) 0]")
	first.expect("sync /\r", "$(CONNECTED) 1]")
	first.expect("addauth digest user:hush\r", "$(CONNECTED) 2]")
	first.expect("\x04", "status 0\n")
	second := startTerminal(t, hosts, history)
	second.expect("", "$(CONNECTED) 0]")
	second.expect("\x10", "$(CONNECTED) 0] sync /")
}

func TestTerminalGetsNoControlCharacter(t *testing.T) {
	hosts := warrentest.Start(t).Hosts()
	const data = "a\x1b]0;title\a\u009b\xff"
	_, err := connect(t, hosts).Create(t.Context(), "/a", []byte(data))
	harness.Must(t, err)
	startTerminal(t, hosts, "", "get", "/a").expect("", `a\x1b]0;title\x07\u009b\xff`+"\nstatus 0\n")
	if got := mustRun(t, hosts, "get /a"); got != data+"\n" {
		t.Errorf("a pipe got %q", got)
	}
}
