//go:build interop

package interop

import (
	"bytes"
	"cmp"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"example.com/warren/test/harness"
)

// subject is the server under test.
var subject = harness.Implementation(cmp.Or(os.Getenv("INTEROP_SERVER"), string(harness.Warren)))

// superDigest lets in the user "super" with the password "test".
const superDigest = "-Dzookeeper.DigestAuthenticationProvider.superDigest=super:D/InIHSb7yEEbrWz8b9l71RjZJU="

const programLimit = 8 * time.Minute

// program is a client's process, with its output gathered.
type program struct {
	*harness.Process
	t     *testing.T
	stdin io.WriteCloser

	mu     sync.Mutex
	output bytes.Buffer
	// seen is how much of the output expect has gone past.
	seen int
}

// launch starts a program that ends with the test, and shows its output if that failed.
func launch(t *testing.T, env []string, name string, args ...string) *program {
	t.Helper()
	p := &program{t: t}
	cmd := exec.Command(name, args...)
	cmd.Env = append(os.Environ(), env...)
	cmd.Stdout, cmd.Stderr = p, p
	var err error
	p.stdin, err = cmd.StdinPipe()
	harness.Must(t, err)
	p.Process, err = harness.StartProcess(cmd)
	harness.Must(t, err)
	t.Cleanup(func() {
		p.Kill()
		if t.Failed() {
			t.Logf("%s printed:\n%s", name, p.printed())
		}
	})
	return p
}

func (p *program) Write(b []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.output.Write(b)
}

func (p *program) printed() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.output.String()
}

func (p *program) send(line string) {
	p.t.Helper()
	_, err := io.WriteString(p.stdin, line+"\n")
	harness.Must(p.t, err)
}

// expect waits for text to appear after that of the last expect.
func (p *program) expect(text string) {
	p.t.Helper()
	harness.Eventually(p.t, "the output "+text, func() bool {
		running := p.Running()
		at := strings.Index(p.printed()[p.seen:], text)
		if at >= 0 {
			p.seen += at + len(text)
		} else if !running {
			p.t.Fatalf("the program ended (%v) without printing %q", p.Wait(), text)
		}
		return at >= 0
	})
}

// finish closes the input and waits for a successful end.
func (p *program) finish() {
	p.t.Helper()
	p.stdin.Close()
	p.awaitEnd()
	harness.Must(p.t, p.Wait())
}

func (p *program) awaitEnd() {
	p.t.Helper()
	select {
	case <-p.Exited():
	case <-time.After(programLimit):
		p.t.Fatalf("the program still runs after %v", programLimit)
	}
}

func require(t *testing.T, path, debianPackage string) string {
	t.Helper()
	harness.Must(t, harness.Installed(path, debianPackage))
	return path
}
