//go:build interop

package migration

import (
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"example.com/warren/test/harness"
	"example.com/warren/zk"
)

// BenchmarkFirstStart times each server from launch to serving, on copies of the same files of Apache's.
func BenchmarkFirstStart(b *testing.B) {
	options := harness.Options{Config: []string{"snapCount=1000000"}, JVM: []string{"-Xms2g", "-Xmx2g"}}
	_, err := harness.WarrenBinary()
	must(b, err)
	for _, nodes := range []int{100_000, 1_000_000} {
		source := filledByApache(b, options, nodes)
		for _, impl := range []harness.Implementation{harness.Apache, harness.Warren} {
			b.Run(fmt.Sprint(impl, "/", nodes), func(b *testing.B) {
				var cpu time.Duration
				for b.Loop() {
					b.StopTimer()
					m := harness.Prepare(b, impl, options).Members[0]
					must(b, os.CopyFS(filepath.Join(m.DataDir, "version-2"), os.DirFS(source)))
					cpu -= childrenCPU(b)
					b.StartTimer()
					must(b, m.Restart())
					b.StopTimer()
					m.Kill()
					cpu += childrenCPU(b)
					b.StartTimer()
				}
				b.ReportMetric(cpu.Seconds()/float64(b.N), "cpu-s/op")
			})
		}
	}
}

func childrenCPU(b *testing.B) time.Duration {
	var usage syscall.Rusage
	must(b, syscall.Getrusage(syscall.RUSAGE_CHILDREN, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// filledByApache returns a version-2 with a snapshot of the nodes, and a log that rewrites a twentieth of them.
func filledByApache(b *testing.B, options harness.Options, nodes int) string {
	const perParent = 1000
	m := harness.StartApache(b, options).Members[0]
	random := func() []byte {
		data := make([]byte, 100)
		rand.Read(data)
		return data
	}
	path := func(i int) string { return fmt.Sprintf("/parent-%d/node-%d", i/perParent, i%perParent) }
	client := connect(b, m.Addr)
	for first := 0; first < nodes; first += perParent {
		ops := []zk.Op{zk.CreateOp(fmt.Sprint("/parent-", first/perParent), nil)}
		for i := range perParent {
			ops = append(ops, zk.CreateOp(path(first+i), random()))
		}
		_, err := client.Multi(b.Context(), ops...)
		must(b, err)
	}
	client.Detach()
	must(b, m.Restart()) // Apache takes a snapshot as it starts.
	client = connect(b, m.Addr)
	var last *zk.Future[zk.Stat]
	for i := 0; i < nodes; i += 20 {
		last = client.Async().Set(b.Context(), path(i), random(), zk.AnyVersion, nil)
	}
	_, err := last.Wait()
	must(b, err)
	client.Detach()
	m.Kill()
	return filepath.Join(m.DataDir, "version-2")
}
