package store

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"go.etcd.io/raft/v3/raftpb"

	"example.com/warren/internal/vfs"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func memOptions(mem *vfs.Mem) Options {
	return Options{FS: mem, DataDir: "/data/warren", LogDir: "/log/warren", SegmentSize: 8 << 10, RetainSnapshots: 2}
}

func mustOpen(t testing.TB, opts Options) (*Store, *Recovered) {
	t.Helper()
	s, recovered, err := Open(opts)
	must(t, err)
	t.Cleanup(func() { s.Close() })
	return s, recovered
}

// makeEntries returns entries first to last, whose data has no zero byte.
func makeEntries(first, last, term uint64, size int) (entries []*raftpb.Entry) {
	for i := first; i <= last; i++ {
		data := bytes.Repeat([]byte{byte(i+term) | 1}, size)
		entries = append(entries, newEntry(position{Index: i, Term: term}, raftpb.EntryType(i%3), data))
	}
	return entries
}

func contents(index uint64) string { return fmt.Sprint("state at ", index) }

func writeContents(index uint64) func(io.Writer) error {
	return func(w io.Writer) error {
		_, err := io.WriteString(w, contents(index))
		return err
	}
}

func readContents(index uint64) func(io.Reader) error {
	return func(r io.Reader) error {
		got, err := io.ReadAll(r)
		if err == nil && string(got) != contents(index) {
			return fmt.Errorf("snapshot %d holds %q", index, got)
		}
		return err
	}
}

func mustSnapshot(t testing.TB, s *Store, index, term uint64) Snapshot {
	t.Helper()
	snap, err := s.WriteSnapshot(index, term, writeContents(index))
	must(t, err)
	return snap
}

func install(s *Store, index, term uint64, hard HardState) error {
	var file bytes.Buffer
	if err := EncodeSnapshot(&file, index, term, writeContents(index)); err != nil {
		return err
	}
	in, err := s.Receive(Snapshot{Index: index, Term: term, Size: int64(file.Len())})
	if err != nil {
		return err
	}
	defer in.Abort()
	if err := in.Write(file.Bytes()); err != nil {
		return err
	}
	return s.Install(in, hard)
}

// describe renders all of r but the snapshot's size.
func describe(r *Recovered) string {
	text := fmt.Appendf(nil, "%v snapshot %d/%d hard %v entries", r.Identity, r.Snapshot.Index, r.Snapshot.Term, r.Hard)
	for _, e := range r.Entries {
		text = fmt.Appendf(text, " %d/%d/%d/%x", e.GetIndex(), e.GetTerm(), e.GetType(), checksum(e.GetData()))
	}
	return string(text)
}

// reopen closes s and checks what the next Open finds.
func reopen(t *testing.T, s *Store, want Recovered) *Store {
	t.Helper()
	must(t, s.Close())
	s, got := mustOpen(t, s.opts)
	if describe(got) != describe(&want) {
		t.Fatalf("recovered\n%s\nwant\n%s", describe(got), describe(&want))
	}
	if got.Snapshot.Index > 0 {
		must(t, s.ReadSnapshot(got.Snapshot, readContents(got.Snapshot.Index)))
	}
	return s
}

func TestLifeOfAStore(t *testing.T) {
	dir := t.TempDir()
	for name, opts := range map[string]Options{
		"memory":          memOptions(vfs.NewMem()),
		"one directory":   {DataDir: dir + "/one/warren"},
		"two directories": {DataDir: dir + "/data", LogDir: dir + "/log", SegmentSize: 4096},
		"no sync":         {DataDir: dir + "/nosync", NoSync: true},
	} {
		t.Run(name, func(t *testing.T) {
			s, _ := mustOpen(t, opts)
			s = reopen(t, s, Recovered{})
			id := Identity{RaftID: 7, ServerID: 2, Boot: 3, Diverged: true}
			must(t, s.SetIdentity(id))
			s = reopen(t, s, Recovered{Identity: id})

			snap := mustSnapshot(t, s, 1, 1)
			s = reopen(t, s, Recovered{id, snap, HardState{1, 0, 1}, nil})

			must(t, s.Append(HardState{2, 7, 1}, makeEntries(2, 9, 2, 1000)))
			must(t, s.Append(HardState{3, 8, 4}, makeEntries(5, 6, 3, 100_000)))
			must(t, s.Append(HardState{}, makeEntries(7, 7, 3, 0)))
			log := append(makeEntries(2, 4, 2, 1000), append(makeEntries(5, 6, 3, 100_000), makeEntries(7, 7, 3, 0)...)...)
			s = reopen(t, s, Recovered{id, snap, HardState{3, 8, 4}, log})

			snap = mustSnapshot(t, s, 5, 3)
			must(t, s.Purge(5))
			s = reopen(t, s, Recovered{id, snap, HardState{3, 8, 5}, log[4:]})

			must(t, install(s, 6, 4, HardState{5, 0, 6}))
			reopen(t, s, Recovered{id, Snapshot{Index: 6, Term: 4}, HardState{5, 0, 6}, nil})
		})
	}
}

func TestSnapshotAheadOfTheLog(t *testing.T) {
	for name, index := range map[string]uint64{"beyond its end": 20, "of another term": 5} {
		t.Run(name, func(t *testing.T) {
			s, _ := mustOpen(t, memOptions(vfs.NewMem()))
			must(t, s.Append(HardState{2, 7, 1}, makeEntries(1, 9, 2, 10)))
			snap := mustSnapshot(t, s, index, 3)
			s = reopen(t, s, Recovered{Snapshot: snap, Hard: HardState{3, 0, index}})
			next := makeEntries(index+1, index+2, 3, 10)
			must(t, s.Append(HardState{}, next))
			reopen(t, s, Recovered{Snapshot: snap, Hard: HardState{3, 0, index}, Entries: next})
		})
	}
}

func TestOverwriteBelowTheSnapshotTruncatesAboveIt(t *testing.T) {
	s, _ := mustOpen(t, memOptions(vfs.NewMem()))
	must(t, s.Append(HardState{2, 0, 0}, makeEntries(1, 9, 2, 10)))
	must(t, s.Append(HardState{3, 0, 5}, makeEntries(4, 5, 3, 10)))
	reopen(t, s, Recovered{Snapshot: mustSnapshot(t, s, 5, 3), Hard: HardState{3, 0, 5}})
}

func TestAppendRefusesAGap(t *testing.T) {
	for _, entries := range [][]*raftpb.Entry{
		makeEntries(0, 1, 1, 1), makeEntries(2, 2, 1, 1), append(makeEntries(1, 1, 1, 1), makeEntries(3, 3, 1, 1)...),
	} {
		s, _ := mustOpen(t, memOptions(vfs.NewMem()))
		if err := s.Append(HardState{Term: 1}, entries); err == nil {
			t.Errorf("appended from %d to an empty log", entries[0].GetIndex())
		}
		reopen(t, s, Recovered{})
	}
}

func TestSnapshotOvertakenByInstall(t *testing.T) {
	for _, index := range []uint64{5, 20} {
		s, _ := mustOpen(t, memOptions(vfs.NewMem()))
		must(t, s.Append(HardState{1, 0, 5}, makeEntries(1, 30, 1, 10)))
		snap, err := s.WriteSnapshot(index, 2, func(w io.Writer) error {
			return errors.Join(install(s, 20, 2, HardState{2, 0, 20}), writeContents(index)(w))
		})
		must(t, err)
		must(t, s.Purge(0))
		must(t, s.ReadSnapshot(snap, readContents(index)))
		reopen(t, s, Recovered{Snapshot: Snapshot{Index: 20, Term: 2}, Hard: HardState{2, 0, 20}})
	}
}

func TestSnapshotTravelsToABlankPeer(t *testing.T) {
	leader, _ := mustOpen(t, memOptions(vfs.NewMem()))
	snap := mustSnapshot(t, leader, 9, 2)
	mem := vfs.NewMem()
	peer, _ := mustOpen(t, memOptions(mem))
	receive := func(flip byte) *Incoming {
		in, err := peer.Receive(snap)
		must(t, err)
		buf := make([]byte, 50)
		for offset := int64(0); offset < snap.Size; {
			n, err := leader.ReadSnapshotChunk(9, offset, buf)
			must(t, err)
			buf[n-1] ^= flip
			must(t, in.Write(buf[:n]))
			offset += int64(n)
		}
		if in.Write([]byte{0}) == nil {
			t.Error("took more than the announced size")
		}
		return in
	}
	before := mem.Used()
	in := receive(1)
	if err := peer.Install(in, HardState{2, 0, 9}); !errors.Is(err, ErrDamaged) {
		t.Fatalf("installing a damaged snapshot: %v", err)
	}
	if in.Abort(); mem.Used() != before {
		t.Error("Abort left the file")
	}
	in = receive(0)
	must(t, in.Read(readContents(9)))
	must(t, peer.Install(in, HardState{2, 0, 9}))
	in.Abort()
	if install(peer, 8, 2, HardState{}) == nil {
		t.Error("installed an older snapshot")
	}
	reopen(t, peer, Recovered{Snapshot: snap, Hard: HardState{2, 0, 9}})
}

func TestPurgeKeepsWhatIsNeeded(t *testing.T) {
	mem := vfs.NewMem()
	s, _ := mustOpen(t, memOptions(mem))
	putFile(t, mem, "/data/warren/seed", []byte("foreign"))
	for i := uint64(1); i <= 6; i++ { // a segment and a snapshot for each entry
		must(t, s.Append(HardState{1, 0, i}, makeEntries(i, i, 1, 6000)))
		mustSnapshot(t, s, i, 1)
	}
	for _, step := range []struct {
		keep uint64
		want string
	}{
		{2, "seed snapshot-2-2 snapshot-5-5 snapshot-6-6 snapshot.manifest log-3 log-4 log-5 log-6 log.manifest"},
		{6, "seed snapshot-5-5 snapshot-6-6 snapshot.manifest log-6 log.manifest"},
	} {
		must(t, s.Purge(step.keep))
		s = reopen(t, s, Recovered{Snapshot: Snapshot{Index: 6, Term: 1}, Hard: HardState{1, 0, 6}})
		var names []string
		var size int64
		for _, path := range allFiles(t, mem) {
			names = append(names, strings.ReplaceAll(filepath.Base(path), "0", ""))
			if strings.Contains(path, "-") {
				size += int64(len(getFile(t, mem, path)))
			}
		}
		if got := strings.Join(names, " "); got != step.want {
			t.Errorf("Purge(%d) left %s, want %s", step.keep, got, step.want)
		}
		if snapshots, log := s.Sizes(); snapshots+log != size {
			t.Errorf("Sizes = %d + %d, want %d in all", snapshots, log, size)
		}
	}
	if _, err := s.ReadSnapshotChunk(2, 0, make([]byte, 1)); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("reading a purged snapshot: %v", err)
	}
}

// Every call that a snapshot or a purge makes waits for a segment's worth of appends.
func TestStalledSnapshotDoesNotBlockAppend(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		mem := vfs.NewMem()
		s, _ := mustOpen(t, memOptions(mem))
		var last uint64
		appendSegment := func() {
			last++
			if err := s.Append(HardState{1, 0, last}, makeEntries(last, last, 1, 6000)); err != nil {
				t.Error(err)
			}
		}
		appendSegment()
		mem.SetFault(func(op vfs.Op, path string) error {
			if op == vfs.OpRemove || strings.HasPrefix(path, "/data") {
				var wg sync.WaitGroup
				wg.Go(appendSegment)
				wg.Wait()
			}
			return nil
		})
		var snap Snapshot
		for range 4 {
			snap = mustSnapshot(t, s, last, 1)
			must(t, s.Purge(0))
		}
		mem.SetFault(nil)
		reopen(t, s, Recovered{Snapshot: snap, Hard: HardState{1, 0, last}, Entries: makeEntries(snap.Index+1, last, 1, 6000)})
	})
}

func TestConcurrentUse(t *testing.T) {
	s, _ := mustOpen(t, memOptions(vfs.NewMem()))
	applied := make(chan uint64, 1)
	var snap Snapshot
	var wg sync.WaitGroup
	wg.Go(func() {
		for index := range applied {
			var err error
			snap, err = s.WriteSnapshot(index, 1, writeContents(index))
			if err = errors.Join(err, s.Purge(index), s.ReadSnapshot(snap, readContents(index))); err != nil {
				t.Error(err)
			}
		}
	})
	const last = 200
	for i := uint64(1); i <= last; i++ {
		if err := s.Append(HardState{1, 0, i}, makeEntries(i, i, 1, 2000)); err != nil {
			t.Error(err)
		}
		if s.Sizes(); i%7 == 0 {
			applied <- i
		}
	}
	close(applied)
	wg.Wait()
	reopen(t, s, Recovered{Snapshot: snap, Hard: HardState{1, 0, last}, Entries: makeEntries(snap.Index+1, last, 1, 2000)})
}

func TestOnlyTheOwnerCanRead(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "data")
	s, _ := mustOpen(t, Options{DataDir: filepath.Join(dir, "warren")})
	mustSnapshot(t, s, 1, 1)
	must(t, filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		if err == nil && info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s has mode %v", path, info.Mode())
		}
		return err
	}))
}

func TestOneDirectoryUnderTwoNames(t *testing.T) {
	dir, link := t.TempDir(), filepath.Join(t.TempDir(), "link")
	must(t, os.Symlink(dir, link))
	s, _ := mustOpen(t, Options{DataDir: dir, LogDir: link})
	want := Recovered{Snapshot: mustSnapshot(t, s, 1, 1), Hard: HardState{1, 0, 1}, Entries: makeEntries(2, 3, 1, 10)}
	must(t, s.Append(want.Hard, want.Entries))
	reopen(t, reopen(t, s, want), want)
}

// testdata/v1 was written by the first release. Never regenerate it.
func TestFormatVersion1StillOpens(t *testing.T) {
	dir := t.TempDir()
	must(t, os.CopyFS(dir, os.DirFS("testdata/v1")))
	s, _, err := OpenReadOnly(Options{DataDir: dir})
	must(t, err)
	reopen(t, s, Recovered{
		Identity: Identity{RaftID: 7, ServerID: 2, Boot: 3},
		Snapshot: Snapshot{Index: 12, Term: 2},
		Hard:     HardState{3, 7, 14},
		Entries:  slices.Concat(makeEntries(13, 14, 2, 100), makeEntries(15, 17, 3, 100)),
	})
}
