package vfs

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"slices"
	"syscall"
	"testing"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Errorf("got %v, want %v", err, want)
	}
}

func write(t *testing.T, f File, data []byte, offset int64) {
	t.Helper()
	_, err := f.WriteAt(data, offset)
	must(t, err)
}

func create(t *testing.T, fsys FS, dir, name string, data []byte) File {
	t.Helper()
	must(t, fsys.MkdirAll(dir))
	f, err := fsys.Create(dir + "/" + name)
	must(t, err)
	write(t, f, data, 0)
	must(t, errors.Join(f.Sync(), fsys.SyncDir(dir)))
	return f
}

func TestMemBehavesLikeOS(t *testing.T) {
	for name, fsys := range map[string]FS{"os": OS, "mem": NewMem()} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir() + "/a/b"
			_, err := fsys.Create(dir + "/f")
			wantError(t, err, fs.ErrNotExist)
			must(t, create(t, fsys, dir, "f", []byte("emptied by Create")).Close())
			must(t, create(t, fsys, dir, "g", []byte("replaced by Rename")).Close())
			f := create(t, fsys, dir, "f", []byte("ab"))
			write(t, f, []byte("c"), 3)
			must(t, fsys.Rename(dir+"/f", dir+"/g"))
			must(t, fsys.MkdirAll(dir+"/sub"))
			if names, err := fsys.List(dir); err != nil || !slices.Equal(names, []string{"g", "sub"}) {
				t.Errorf("List = %v, %v", names, err)
			}
			if data, err := ReadFile(fsys, dir+"/g"); err != nil || string(data) != "ab\x00c" {
				t.Errorf("ReadFile = %q, %v", data, err)
			}
			must(t, fsys.Remove(dir+"/g"))
			wantError(t, fsys.Remove(dir+"/g"), fs.ErrNotExist)
			if n, err := f.ReadAt(make([]byte, 9), 1); n != 3 || !errors.Is(err, io.EOF) {
				t.Errorf("ReadAt of a removed file = %d, %v", n, err)
			}
			must(t, f.Close())
			_, err = f.WriteAt([]byte("x"), 0)
			wantError(t, err, fs.ErrClosed)

			lock, err := fsys.Lock(dir, dir+"/.")
			must(t, err)
			_, err = fsys.Lock(dir+"/sub", dir)
			wantError(t, err, ErrLocked)
			must(t, lock.Close())
			lock, err = fsys.Lock(dir+"/sub", dir)
			must(t, err)
			must(t, lock.Close())
		})
	}
}

// outcomes returns the distinct results of a scenario over many seeds.
func outcomes(t *testing.T, scenario func(seed uint64) string) []string {
	seen := map[string]bool{}
	for seed := range uint64(400) {
		result := scenario(seed)
		if again := scenario(seed); again != result {
			t.Fatalf("seed %d gave %q, then %q", seed, result, again)
		}
		seen[result] = true
	}
	return slices.Sorted(maps.Keys(seen))
}

func TestCrashTearsUnsyncedWritesBySector(t *testing.T) {
	got := outcomes(t, func(seed uint64) string {
		mem := NewMem()
		f := create(t, mem, "/d", "f", bytes.Repeat([]byte("o"), 2*SectorSize))
		write(t, f, bytes.Repeat([]byte("n"), 2*SectorSize), SectorSize)
		mem.Kill() // syncs nothing
		mem.Crash(seed)
		data, err := ReadFile(mem, "/d/f")
		must(t, err)
		var sectors []byte
		for sector := range slices.Chunk(data, SectorSize) {
			if bytes.Count(sector, sector[:1]) != len(sector) {
				t.Fatalf("seed %d tore a sector: %q", seed, sector)
			}
			sectors = append(sectors, max(sector[0], '0'))
		}
		return string(sectors)
	})
	if want := []string{"on", "on0", "onn", "oo", "oo0", "oon"}; !slices.Equal(got, want) {
		t.Errorf("outcomes %v, want %v", got, want)
	}
}

func TestCrashUndoesUnsyncedDirectoryChangesInAnyOrder(t *testing.T) {
	got := outcomes(t, func(seed uint64) string {
		mem := NewMem()
		create(t, mem, "/d", "a", nil)
		create(t, mem, "/d", "c", nil)
		must(t, errors.Join(mem.Rename("/d/a", "/d/b"), mem.Remove("/d/c")))
		mem.Crash(seed)
		names, err := mem.List("/d")
		must(t, err)
		return fmt.Sprint(names)
	})
	if want := []string{"[a c]", "[a]", "[b c]", "[b]"}; !slices.Equal(got, want) {
		t.Errorf("outcomes %v, want %v", got, want)
	}
}

func TestHandlesAndLocksDieWithTheProcess(t *testing.T) {
	for name, die := range map[string]func(*Mem){"crash": func(m *Mem) { m.Crash(1) }, "kill": (*Mem).Kill, "wipe": (*Mem).Wipe} {
		mem := NewMem()
		process := mem.Process()
		f := create(t, process, "/d", "f", []byte("x"))
		oldLock, err := process.Lock("/d")
		must(t, err)
		die(mem)
		wantError(t, f.Sync(), ErrCrashed)
		wantError(t, process.Remove("/d/f"), ErrCrashed)
		if wiped := mem.Used() == 0; wiped != (name == "wipe") {
			t.Errorf("%s left %d bytes", name, mem.Used())
		}
		must(t, mem.MkdirAll("/d"))
		_, err = mem.Lock("/d")
		must(t, errors.Join(err, oldLock.Close()))
		_, err = mem.Lock("/d")
		wantError(t, err, ErrLocked)
	}
}

func TestCapacityAndFaults(t *testing.T) {
	mem := NewMem()
	mem.SetCapacity(5)
	f := create(t, mem, "/d", "f", []byte("abc"))
	if n, err := f.WriteAt([]byte("defg"), 3); n != 2 || !errors.Is(err, syscall.ENOSPC) {
		t.Errorf("writing past the capacity = %d, %v", n, err)
	}
	write(t, f, []byte("A"), 0) // needs no room
	mem.SetFault(func(Op, string) error { return syscall.EIO })
	_, err := f.WriteAt([]byte("B"), 1)
	wantError(t, err, syscall.EIO)
	mem.SetFault(nil)
	if data, err := ReadFile(mem, "/d/f"); err != nil || string(data) != "Abcde" {
		t.Errorf("ReadFile = %q, %v", data, err)
	}
}
