package store

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"syscall"
	"testing"

	"example.com/warren/internal/vfs"
)

// workload drives a store as Raft would, beside a model of what Open must find.
type workload struct {
	rng *rand.Rand
	// allowed holds the acknowledged state, then those that the disk may hold instead.
	allowed []Recovered
}

// step makes one random call, and returns its error.
func (w *workload) step(s *Store) error {
	next := w.allowed[len(w.allowed)-1]
	base, last := next.Snapshot.Index, next.Snapshot.Index+uint64(len(next.Entries))
	var err error
	durable := true
	switch choice := w.rng.IntN(12); {
	case choice == 0:
		next.Identity.Boot++
		err = s.SetIdentity(next.Identity)
	case choice == 1:
		index := next.Hard.Commit + 1 + w.rng.Uint64N(4)
		next.Hard = HardState{Term: next.Hard.Term + 1, Commit: index}
		next.Snapshot, next.Entries = Snapshot{Index: index, Term: next.Hard.Term}, nil
		err = install(s, index, next.Hard.Term, next.Hard)
	case choice < 4:
		return s.Purge(0)
	case choice < 6 && next.Hard.Commit > base && !s.opts.NoSync:
		index := base + 1 + w.rng.Uint64N(next.Hard.Commit-base)
		next.Snapshot = Snapshot{Index: index, Term: next.Entries[index-base-1].GetTerm()}
		next.Entries = next.Entries[index-base:]
		_, err = s.WriteSnapshot(index, next.Snapshot.Term, writeContents(index))
	default:
		if w.rng.IntN(3) == 0 { // a new leader overwrites what is uncommitted
			next.Hard.Term, next.Hard.Vote = next.Hard.Term+1, w.rng.Uint64N(3)
			last -= w.rng.Uint64N(last - next.Hard.Commit + 1)
		}
		entries := makeEntries(last+1, last+w.rng.Uint64N(4), next.Hard.Term, w.rng.IntN(1500))
		if len(entries) > 0 {
			next.Entries = slices.Concat(next.Entries[:last-base], entries)
		}
		next.Hard.Commit += w.rng.Uint64N(last - next.Hard.Commit + 1)
		err, durable = s.Append(next.Hard, entries), !s.opts.NoSync
	}
	if err == nil && durable {
		w.allowed = nil
	}
	w.allowed = append(w.allowed, next)
	return err
}

// run opens the store, checks it and works on it until a call fails.
func (w *workload) run(t *testing.T, opts Options, steps int) error {
	s, got, err := Open(opts)
	if errors.Is(err, ErrDamaged) {
		t.Fatal(err)
	} else if err != nil {
		return err
	}
	defer s.Close()
	if !slices.ContainsFunc(w.allowed, func(r Recovered) bool { return describe(&r) == describe(got) }) {
		t.Fatalf("recovered\n%s\nbut acknowledged\n%s", describe(got), describe(&w.allowed[0]))
	}
	w.allowed = []Recovered{*got} // a server acts on it, so it must last
	if got.Snapshot.Index > 0 {
		err = s.ReadSnapshot(got.Snapshot, readContents(got.Snapshot.Index))
	}
	for ; steps > 0 && err == nil; steps-- {
		err = w.step(s)
	}
	if errors.Is(err, ErrDamaged) {
		t.Fatal(err)
	}
	return errors.Join(err, s.Close())
}

// strikeAt runs strike before the nth call from now, and reports whether it has.
func strikeAt(mem *vfs.Mem, n int, strike func() error) (struck func() bool) {
	mem.SetFault(func(vfs.Op, string) error {
		if n--; n == -1 {
			return strike()
		}
		return nil
	})
	return func() bool { return n < 0 }
}

func TestCrashAtEveryCallLosesNothingAcknowledged(t *testing.T) {
	for _, seed := range []uint64{0, 1, 2, 3, 4, 5, 7, 39} { // the last two use NoSync
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			for call := 0; ; call++ {
				if !crashAndRecover(t, seed, call) {
					return
				}
			}
		})
	}
}

// crashAndRecover strikes the seed's workload at one call, and then each
// recovery, or the work after it, at a random one.
func crashAndRecover(t *testing.T, seed uint64, call int) (struckFirst bool) {
	mem := vfs.NewMem()
	opts := memOptions(mem)
	if seed%2 == 0 {
		opts.LogDir = opts.DataDir
	}
	opts.NoSync = seed%8 == 7
	w := &workload{rng: rand.New(rand.NewPCG(seed, 0)), allowed: []Recovered{{}}}
	luck := rand.New(rand.NewPCG(seed, uint64(call)))
	for round, steps := range []int{25, 3, 3, 0} {
		opts.FS = mem.Process()
		struck := strikeAt(mem, call, func() error {
			switch luck.IntN(4) {
			case 0:
				return syscall.EIO
			case 1:
				mem.Kill()
			default:
				mem.Crash(luck.Uint64())
			}
			return nil
		})
		if err := w.run(t, opts, steps); err != nil && !struck() {
			t.Fatal(err)
		}
		struckFirst = struckFirst || round == 0 && struck()
		call = luck.IntN(50)
	}
	mem.SetFault(nil)
	mem.Crash(luck.Uint64())
	opts.FS = mem
	must(t, w.run(t, opts, 0))
	return struckFirst
}

// Growing by steps needs segments larger than the workload's.
func TestCrashWhileASegmentGrows(t *testing.T) {
	for call := range 60 {
		mem := vfs.NewMem()
		opts := Options{FS: mem.Process(), DataDir: "/warren"}
		s, _ := mustOpen(t, opts)
		strikeAt(mem, call/3, func() error { mem.Crash(uint64(call)); return nil })
		var acked uint64
		for s.Append(HardState{Term: 1}, makeEntries(acked+1, acked+1, 1, 50_000)) == nil {
			acked++
		}
		opts.FS = mem
		if _, got := mustOpen(t, opts); uint64(len(got.Entries)) < acked {
			t.Fatalf("call %d: %d entries of %d", call, len(got.Entries), acked)
		}
	}
}

func TestFullDiskThenCleanStart(t *testing.T) {
	for capacity := int64(1); capacity < 40_000; capacity += 397 {
		mem := vfs.NewMem()
		mem.SetCapacity(capacity)
		w := &workload{rng: rand.New(rand.NewPCG(uint64(capacity), 0)), allowed: []Recovered{{}}}
		if err := w.run(t, memOptions(mem), 10_000); !errors.Is(err, syscall.ENOSPC) {
			t.Fatalf("capacity %d: %v", capacity, err)
		}
		mem.SetCapacity(0)
		must(t, w.run(t, memOptions(mem), 10))
		must(t, w.run(t, memOptions(mem), 0))
	}
}

func TestFailedAppendFailsForEver(t *testing.T) {
	for call := range 2 { // the write, the sync
		mem := vfs.NewMem()
		s, _ := mustOpen(t, memOptions(mem))
		strikeAt(mem, call, func() error { return syscall.EIO })
		for _, err := range []error{
			s.Append(HardState{Term: 1}, nil), s.Append(HardState{Term: 2}, nil),
			s.SetIdentity(Identity{Boot: 1}), install(s, 5, 1, HardState{}),
		} {
			if !errors.Is(err, syscall.EIO) {
				t.Errorf("call %d failed, and then: %v", call, err)
			}
		}
	}
}

func TestSnapshotOnAFullDiskLeavesNoLitter(t *testing.T) {
	mem := vfs.NewMem()
	s, _ := mustOpen(t, memOptions(mem))
	files, used := allFiles(t, mem), mem.Used()
	for room := int64(0); ; room++ {
		mem.SetCapacity(used + room)
		snap, err := s.WriteSnapshot(1, 1, writeContents(1))
		if err == nil {
			must(t, s.Append(HardState{2, 0, 1}, nil))
			reopen(t, s, Recovered{Snapshot: snap, Hard: HardState{2, 0, 1}})
			return
		}
		if !errors.Is(err, syscall.ENOSPC) || !slices.Equal(allFiles(t, mem), files) {
			t.Fatalf("room for %d bytes: %v, files %v", room, err, allFiles(t, mem))
		}
	}
}

func TestSecondProcessIsLockedOut(t *testing.T) {
	const variable = "WARREN_TEST_HOLD_STORE"
	if dir := os.Getenv(variable); dir != "" {
		mustOpen(t, Options{DataDir: dir + "/data", LogDir: dir + "/log"})
		fmt.Println("holding")
		_, err := io.Copy(io.Discard, os.Stdin)
		must(t, err)
		return
	}
	dir := t.TempDir()
	holder := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	holder.Env = append(os.Environ(), variable+"="+dir)
	stdin, err := holder.StdinPipe()
	must(t, err)
	defer stdin.Close()
	stdout, err := holder.StdoutPipe()
	must(t, err)
	must(t, holder.Start())
	if line, err := bufio.NewReader(stdout).ReadString('\n'); line != "holding\n" {
		t.Fatalf("the other process said %q, %v", line, err)
	}
	opts := Options{DataDir: dir + "/data", LogDir: dir + "/log"}
	for _, opts := range []Options{opts, {DataDir: t.TempDir(), LogDir: opts.LogDir}, {DataDir: opts.DataDir, LogDir: t.TempDir()}} {
		for _, open := range []func(Options) (*Store, *Recovered, error){Open, OpenReadOnly} {
			if _, _, err := open(opts); !errors.Is(err, ErrLocked) {
				t.Errorf("%s and %s: %v", opts.DataDir, opts.LogDir, err)
			}
		}
	}
	must(t, holder.Process.Kill())
	_ = holder.Wait() // reports the kill
	mustOpen(t, opts)
}
