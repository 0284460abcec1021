//go:build faults

package faults

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"example.com/warren/test/harness"
)

func expectRefusal(t *testing.T, m *harness.Member, phrases ...string) {
	t.Helper()
	harness.Eventually(t, fmt.Sprint(m, " to stop"), func() bool { return !m.Running() })
	if code := m.Process().ExitCode(); code != 3 {
		t.Errorf("%v ended with status %d", m, code)
	}
	for _, phrase := range phrases {
		if !strings.Contains(m.Log(), phrase) {
			t.Errorf("%v did not say %q:\n%s", m, phrase, m.Log())
		}
	}
}

// damages return a file's new content, or nil to remove it. Used is its length without the zeros at its end.
var damages = map[string]func(content []byte, used int) []byte{
	"missing":   func([]byte, int) []byte { return nil },
	"empty":     func([]byte, int) []byte { return []byte{} },
	"cut short": func(b []byte, used int) []byte { return b[:used/2] },
	"zeroed sector": func(b []byte, used int) []byte {
		start := used / 2 &^ 511
		clear(b[start:min(start+512, len(b))])
		return b
	},
	"first bit":  func(b []byte, _ int) []byte { b[0] ^= 1; return b },
	"early bit":  func(b []byte, used int) []byte { b[used/5] ^= 4; return b },
	"middle bit": func(b []byte, used int) []byte { b[used/2] ^= 16; return b },
	"late bit":   func(b []byte, used int) []byte { b[used*9/10] ^= 128; return b },
}

func TestDamagedFilesNeverYieldAShorterHistory(t *testing.T) {
	t.Parallel()
	const nodes = 50
	e := harness.StartWarren(t, harness.Options{Config: []string{"snapCount=30"}})
	m := e.Members[0]
	c, dir, intact := connect(t, m.Addr), filepath.Join(m.DataDir, "warren"), filepath.Join(e.Dir, "intact")
	for i := range nodes {
		ensure(t, c, fmt.Sprint("/n", i), bytes.Repeat([]byte{1}, 200))
	}
	harness.Eventually(t, "a second snapshot", func() bool {
		snapshots, _ := filepath.Glob(filepath.Join(dir, "snapshot-*"))
		return len(snapshots) >= 2
	})
	must(t, c.Close()) // The last batch, where damage passes for a torn write, holds only this.
	m.Kill()
	must(t, os.Rename(dir, intact))
	files, err := os.ReadDir(intact)
	must(t, err)

	refused := 0
	for _, file := range files {
		for name, damage := range damages {
			must(t, os.RemoveAll(dir))
			must(t, os.CopyFS(dir, os.DirFS(intact)))
			path := filepath.Join(dir, file.Name())
			content, err := os.ReadFile(path)
			must(t, err)
			must(t, os.Remove(path))
			if content = damage(content, len(bytes.TrimRight(content, "\x00"))); content != nil {
				must(t, os.WriteFile(path, content, 0o600))
			}
			must(t, os.Remove(m.LogPath))
			must(t, m.Start())
			if m.WaitServing() != nil {
				refused++
				expectRefusal(t, m, file.Name(), "peers")
				continue
			}
			c := connect(t, m.Addr)
			if list, err := c.Children(patient(t), "/"); err != nil || len(list.Names) != nodes+1 {
				t.Errorf("%s, %s: the server has %d of %d nodes, %v", file.Name(), name, len(list.Names), nodes+1, err)
			}
			c.Detach()
			m.Kill()
		}
	}
	t.Logf("of %d starts, %d were refused and the rest had every node", len(files)*len(damages), refused)
	if refused < 3*len(damages) {
		t.Errorf("only %d starts were refused", refused)
	}
}

func TestDamagedMemberIsRebuiltAsItsMessageSays(t *testing.T) {
	t.Parallel()
	e := harness.StartWarren(t, harness.Options{Members: 3})
	m := e.Members[0]
	ensure(t, connect(t, m.Addr), "/a", []byte("precious"))
	must(t, m.Terminate())
	dir := filepath.Join(m.DataDir, "warren")
	segments, err := filepath.Glob(filepath.Join(dir, "log-*"))
	must(t, err)
	segment := segments[len(segments)-1]
	content, err := os.ReadFile(segment)
	must(t, err)
	must(t, os.WriteFile(segment, bytes.ReplaceAll(content, []byte("precious"), []byte("prebious")), 0o600))
	must(t, m.Start())
	expectRefusal(t, m, segment, "peers")

	must(t, os.RemoveAll(dir))
	must(t, e.Start())
	if node, err := connect(t, m.Addr).Get(patient(t), "/a"); err != nil || string(node.Data) != "precious" {
		t.Errorf("got %q, %v", node.Data, err)
	}
}
