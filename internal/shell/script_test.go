package shell

import (
	"context"
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"example.com/warren/warrentest"
)

// TestScripts runs testdata/*.txtar, each against a server of its own. They have two more commands:
//
//	server [members=N] [KEY=VALUE...]
//	zk STATUS [<FILE] [WORD...]    runs the shell, and requires that exit status
func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir:  "testdata",
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"server": startServer, "zk": runShell},
	})
}

func startServer(ts *testscript.TestScript, _ bool, args []string) {
	var options []warrentest.Option
	for _, arg := range args {
		key, value, _ := strings.Cut(arg, "=")
		option := warrentest.Setting(key, value)
		if count, _ := strconv.Atoi(value); key == "members" {
			option = warrentest.Members(count)
		}
		options = append(options, option)
	}
	server, err := warrentest.New(options...)
	ts.Check(err)
	ts.Defer(server.Close)
	ts.Setenv("HOSTS", server.Hosts())
}

func runShell(ts *testscript.TestScript, _ bool, args []string) {
	want, words, input := args[0], args[1:], ""
	if len(words) > 0 && strings.HasPrefix(words[0], "<") {
		input, words = ts.ReadFile(words[0][1:]), words[1:]
	}
	options := testOptions(ts.Getenv("HOSTS"))
	options.Stdin, options.Stdout, options.Stderr = strings.NewReader(input), ts.Stdout(), ts.Stderr()
	if status := Run(context.Background(), options, words); strconv.Itoa(status) != want {
		ts.Fatalf("exit status %d, want %s", status, want)
	}
}

func testOptions(hosts string) Options {
	return Options{Hosts: hosts, Timeout: 2 * time.Minute, WaitForConnection: true}
}

// runPiped returns the standard output, standard error and exit status of a script.
func runPiped(options Options, script string) (string, string, int) {
	var out, notes strings.Builder
	options.Stdin, options.Stdout, options.Stderr = strings.NewReader(script), &out, &notes
	status := Run(context.Background(), options, nil)
	return out.String(), notes.String(), status
}

func mustRun(t *testing.T, hosts, script string) string {
	t.Helper()
	out, notes, status := runPiped(testOptions(hosts), script)
	if status != 0 {
		t.Fatalf("exit status %d: %s", status, notes[max(0, len(notes)-500):])
	}
	return out
}

// TestMain is the shell itself when a test starts this binary on a terminal.
func TestMain(m *testing.M) {
	if hosts := os.Getenv("SHELL_TEST_HOSTS"); hosts != "" {
		options := testOptions(hosts)
		options.Stdin, options.Stdout, options.Stderr = os.Stdin, os.Stdout, os.Stderr
		options.HistoryFile = os.Getenv("SHELL_TEST_HISTORY")
		status := Run(context.Background(), options, os.Args[1:])
		fmt.Printf("status %d\n", status)
		return
	}
	m.Run()
}
