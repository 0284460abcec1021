package store

import (
	"fmt"
	"testing"

	"example.com/warren/internal/vfs"
)

func TestSmallAppendIsOneWriteOneSyncAndNoAllocation(t *testing.T) {
	entries := makeEntries(1, 1, 1, 150)
	s, _ := mustOpen(t, Options{DataDir: t.TempDir()})
	if n := testing.AllocsPerRun(20, func() { must(t, s.Append(HardState{Term: 1}, entries)) }); n != 0 {
		t.Errorf("%v allocations", n)
	}
	mem := vfs.NewMem()
	s, _ = mustOpen(t, memOptions(mem))
	var calls []vfs.Op
	used := mem.Used()
	mem.SetFault(func(op vfs.Op, _ string) error { calls = append(calls, op); return nil })
	must(t, s.Append(HardState{Term: 1}, entries))
	if fmt.Sprint(calls) != "[write sync]" || mem.Used() != used {
		t.Errorf("calls %v, and the files grew by %d", calls, mem.Used()-used)
	}
}

func BenchmarkAppend(b *testing.B) {
	for _, size := range []int{150, 100_000} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			s, _ := mustOpen(b, Options{DataDir: b.TempDir()})
			entries := makeEntries(0, 0, 1, size)
			b.SetBytes(int64(size))
			b.ReportAllocs()
			for b.Loop() {
				*entries[0].Index++
				must(b, s.Append(HardState{Term: 1}, entries))
			}
		})
	}
}

func BenchmarkRecover100MB(b *testing.B) {
	opts := Options{DataDir: b.TempDir(), NoSync: true}
	s, _ := mustOpen(b, opts)
	for i := uint64(1); i <= 1000; i++ {
		must(b, s.Append(HardState{Term: 1}, makeEntries(i, i, 1, 100_000)))
	}
	must(b, s.Close())
	b.ReportAllocs()
	for b.Loop() {
		s, _ := mustOpen(b, opts)
		must(b, s.Close())
	}
}

// A new store is created, founded, and its snapshot read back.
func BenchmarkFound(b *testing.B) {
	for name, options := range map[string]func(*testing.B) Options{
		"disk":   func(b *testing.B) Options { return Options{DataDir: b.TempDir() + "/warren"} },
		"memory": func(*testing.B) Options { return memOptions(vfs.NewMem()) },
	} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				s, _, err := Open(options(b))
				must(b, err)
				must(b, s.ReadSnapshot(mustSnapshot(b, s, 1, 1), readContents(1)))
				must(b, s.Close())
			}
		})
	}
}
