//go:build interop

package migration

import (
	"bufio"
	"fmt"
	"os/exec"
	"testing"

	"example.com/warren/test/harness"
	"example.com/warren/zk"
)

// lockHolder starts a kazoo client that takes /lock. It returns a function that asks how things stand.
func lockHolder(t *testing.T, hosts string) (report func() string) {
	t.Helper()
	must(t, harness.Installed("/usr/lib/python3/dist-packages/kazoo", "python3-kazoo"))
	cmd := exec.CommandContext(patient(t), "/usr/bin/python3", "testdata/hold_lock.py", hosts)
	cmd.Stderr = t.Output()
	questions, err := cmd.StdinPipe()
	must(t, err)
	out, err := cmd.StdoutPipe()
	must(t, err)
	process, err := harness.StartProcess(cmd)
	must(t, err)
	t.Cleanup(process.Kill)
	answers := bufio.NewReader(out)
	return func() string {
		t.Helper()
		fmt.Fprintln(questions)
		answer, err := answers.ReadString('\n')
		must(t, err)
		return answer
	}
}

func TestLockSurvivesTheMoveAndApacheStartsFromTheExport(t *testing.T) {
	e := harness.StartApache(t, harness.Options{Members: 3, Config: apacheConfig})
	client := connect(t, e.ConnectString())
	furnish(t, client)
	report := lockHolder(t, e.ConnectString())
	held := report()
	contains(t, held, "holds=True", "lost=False")
	swap := func(to harness.Implementation) {
		for _, m := range e.Members {
			must(t, m.Swap(to))
		}
		must(t, e.WaitServing())
	}
	stop := func() {
		for _, m := range e.Members {
			must(t, m.Terminate())
		}
	}

	stop()
	swap(harness.Warren)
	if now := report(); now != held {
		t.Fatalf("under Apache: %sunder Warren: %s", held, now)
	}
	writer := connect(t, e.ConnectString())
	for range 300 {
		_ = randomWrite(patient(t), writer) // Many are meant to fail.
	}
	create(t, writer, "/warren", "w")
	create(t, writer, "/warren/ephemeral", "", zk.Ephemeral)
	for _, m := range e.Members {
		exists(t, connect(t, m.Addr), "/warren")
	}

	stop()
	source := e.Members[0].ConfigPath
	standalone := harness.Prepare(t, harness.Apache, harness.Options{Config: apacheConfig}).Members[0]
	contains(t, warren(t, 0, "export", standalone.DataDir, "--from", source), "extendedTypesEnabled")
	must(t, standalone.Start())
	must(t, e.Start())
	must(t, standalone.WaitServing())
	contains(t, warren(t, 0, "diff", superLogin, e.ConnectString(), standalone.Addr), ", 0 differ")
	standalone.Kill()

	// The whole ensemble goes back, in place.
	stop()
	contains(t, warren(t, 1, "export", e.Members[0].DataDir, "--from", source), "--force")
	for _, m := range e.Members {
		warren(t, 0, "export", m.DataDir, "--from", source, "--force")
	}
	swap(harness.Apache)
	if now := report(); now != held {
		t.Fatalf("at first: %sback under Apache: %s", held, now)
	}
	create(t, connect(t, e.ConnectString()), "/apache-again", "")
	for _, m := range e.Members {
		exists(t, connect(t, m.Addr), "/apache-again")
	}

	// Warren's own data is now the stale copy.
	stop()
	for _, m := range e.Members {
		m.Implementation = harness.Warren
		contains(t, refusesToStart(t, m), "two histories")
		warren(t, 0, "import", "--force", m.ConfigPath)
	}
	swap(harness.Warren)
	if client := connect(t, e.ConnectString()); !exists(t, client, "/apache-again") || !exists(t, client, "/warren") || report() != held {
		t.Fatal("the second move lost a node or the lock")
	}
}
