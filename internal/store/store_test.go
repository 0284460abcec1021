package store

import (
	"bytes"
	"fmt"
	"io"
	"testing"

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
