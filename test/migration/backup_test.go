package migration

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"example.com/warren/test/harness"
	"example.com/warren/zk"
)

var warrenConfig = []string{superDigest, "maxSessionTimeout=600000"}

func TestRestoreFoundsAnEnsembleAboveTheOldZxids(t *testing.T) {
	old := harness.StartWarren(t, harness.Options{Config: append([]string{"skipACL=yes"}, warrenConfig...)}).Members[0]
	client := connect(t, old.Addr)
	create(t, client, "/kept", "data", zk.WithACL(zk.DigestACL(zk.PermAll, "owner", "password")))
	create(t, client, "/ephemeral", "", zk.Ephemeral)
	file := filepath.Join(t.TempDir(), "backup")
	contains(t, warren(t, 1, "backup", file, "--server", old.Addr, "--auth=digest:super:wrong"), "only a superuser")
	if left, _ := os.ReadDir(filepath.Dir(file)); len(left) > 0 {
		t.Fatal("a failed backup left", left)
	}
	warren(t, 0, "backup", file, "--server", old.Addr, superLogin)
	contains(t, warren(t, 1, "backup", file, "--server", old.Addr, superLogin), "--force")
	contains(t, warren(t, 0, "inspect", file, "--json"), `"ephemerals":1`)
	contains(t, warren(t, 1, "restore", file, old.ConfigPath, "--force"), "stop the server")

	// The old service goes on through more epochs than the backup knows of.
	must(t, old.Restart())
	must(t, old.Restart())
	seen := create(t, connect(t, old.Addr), "/late", "").Stat.Czxid

	e := harness.Prepare(t, harness.Warren, harness.Options{Members: 3, Config: warrenConfig})
	warren(t, 0, "restore", file, e.Members[2].ConfigPath)
	must(t, e.Members[2].Start())
	must(t, e.Start())
	contains(t, warren(t, 1, "diff", superLogin, "--ignore-stat", old.Addr, e.ConnectString()),
		`"/ephemeral": only in A`, `"/late": only in A`, ", 2 differ")
	warren(t, 0, "diff", superLogin, "--path=/kept", old.Addr, e.ConnectString())
	contains(t, warren(t, 1, "diff", superLogin, "--ignore-ephemerals", old.Addr, e.ConnectString()), `"/late": only in A`, ", 1 differ")
	if zxid := create(t, connect(t, e.ConnectString()), "/new", "").Stat.Czxid; zxid <= seen {
		t.Fatalf("zxid %#x after %#x", zxid, seen)
	}

	must(t, old.Terminate())
	contains(t, warren(t, 1, "restore", file, old.DataDir), "--force")
	contains(t, warren(t, 0, "restore", file, old.DataDir, "--force"), "warren.replaced-")
	must(t, old.Restart())
	if client := connect(t, old.Addr); exists(t, client, "/late") || !exists(t, client, "/kept") {
		t.Fatal("the server does not have the backup's tree")
	}
}

type writerFunc func([]byte) error

func (f writerFunc) Write(p []byte) (int, error) { return len(p), f(p) }

func TestBackupIsOneMomentAndOneAtATime(t *testing.T) {
	m := harness.StartWarren(t, harness.Options{Config: warrenConfig}).Members[0]
	first, second := connect(t, m.Addr), connect(t, m.Addr)
	for i := range 8 {
		noise := make([]byte, 500_000)
		rand.Read(noise)
		create(t, first, fmt.Sprint("/big", i), string(noise))
	}
	create(t, first, "/last", "before")
	file, err := os.Create(filepath.Join(t.TempDir(), "backup"))
	must(t, err)
	defer file.Close()
	chunks := 0
	must(t, first.Backup(patient(t), writerFunc(func(chunk []byte) error {
		if chunks++; chunks == 1 {
			if err := second.Backup(patient(t), io.Discard); !errors.Is(err, zk.ErrThrottled) {
				t.Errorf("a second backup gave %v", err)
			}
			_, err := second.Set(patient(t), "/last", []byte("during"), zk.AnyVersion)
			must(t, err)
		}
		_, err := file.Write(chunk)
		return err
	})))
	if chunks < 4 {
		t.Fatalf("4 MB came in %d chunks", chunks)
	}
	contains(t, warren(t, 0, "inspect", file.Name(), "--path=/last"), `data="before"`)

	// A backup that is given up blocks neither its own connection nor, once that closes, others.
	giveUp := writerFunc(func([]byte) error { return io.ErrShortWrite })
	for range 2 {
		if err := first.Backup(patient(t), giveUp); !errors.Is(err, io.ErrShortWrite) {
			t.Fatal(err)
		}
	}
	first.Detach()
	harness.Eventually(t, "the server to take another backup", func() bool { return second.Backup(patient(t), io.Discard) == nil })
}

func TestRecoverTheLastSurvivor(t *testing.T) {
	e := harness.StartWarren(t, harness.Options{Members: 3, Config: warrenConfig})
	survivor := e.Members[2]
	client := connect(t, survivor.Addr)
	create(t, client, "/lock", "", zk.Ephemeral)
	seen := create(t, client, "/kept", "").Stat.Czxid
	// With one member gone, a write is acknowledged only once it is on the survivor's disk.
	e.Members[0].Kill()
	harness.Eventually(t, "a write without member 1", func() bool {
		_, err := client.Set(patient(t), "/kept", []byte("last write"), zk.AnyVersion)
		return err == nil
	})
	e.Kill()

	contains(t, warren(t, 0, "inspect", survivor.DataDir), "server.3=")
	contains(t, warren(t, 0, "inspect", survivor.DataDir, "--log"), "op=createSession", `change=create path=/kept`, `data="last write"`)
	contains(t, warren(t, 0, "inspect", survivor.ConfigPath, "--tree", "--json"), `{"path":"/lock","kind":"ephemeral","data":""`)
	contains(t, warren(t, 1, "recover", survivor.ConfigPath), "are lost", "1 sessions expire", "nothing was changed")
	warren(t, 0, "recover", survivor.ConfigPath, "--force")
	// One replacement is new. The other lost its data but has stale files of Apache's, so by itself it would only join.
	must(t, e.Members[0].Wipe())
	stale := e.Members[1]
	warren(t, 0, "export", stale.DataDir, "--from", stale.DataDir)
	must(t, os.RemoveAll(filepath.Join(stale.DataDir, "warren")))
	must(t, survivor.Start())
	must(t, e.Start())

	client = connect(t, e.Members[0].Addr)
	if exists(t, client, "/lock") || !exists(t, client, "/kept") || create(t, client, "/new", "").Stat.Czxid <= seen {
		t.Fatal("want /kept, no /lock, and a higher zxid")
	}

	// Alone, with the other members' lines removed.
	e.Kill()
	warren(t, 0, "recover", survivor.ConfigPath, "--force")
	text, err := os.ReadFile(survivor.ConfigPath)
	must(t, err)
	must(t, os.WriteFile(survivor.ConfigPath, []byte(strings.NewReplacer("server.1", "#", "server.2", "#").Replace(string(text))), 0o600))
	must(t, survivor.Restart())
	if !exists(t, connect(t, survivor.Addr), "/kept") {
		t.Fatal("/kept is gone")
	}
}
