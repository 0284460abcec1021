package recipes_test

import (
	"fmt"
	"go/doc"
	"go/parser"
	"go/token"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"example.com/warren/test/proxy"
	"example.com/warren/warrentest"
)

var examples = map[string]func(){
	"Lock": ExampleLock, "Election": ExampleElection, "Queue": ExampleQueue, "Config": ExampleConfig,
}

// eachExample gives test a function that runs an example on a connect string, and checks its output.
func eachExample(t *testing.T, test func(t *testing.T, run func(t *testing.T, on string))) {
	source := must(parser.ParseFile(token.NewFileSet(), "example_test.go", nil, parser.ParseComments))
	for _, example := range doc.Examples(source) {
		t.Run(example.Name, func(t *testing.T) {
			test(t, func(t *testing.T, on string) {
				if got := outputOf(t, examples[example.Name], on); got != example.Output {
					t.Errorf("the example printed\n%swant\n%s", got, example.Output)
				}
			})
		})
	}
}

func outputOf(t *testing.T, example func(), on string) string {
	out := must(os.Create(filepath.Join(t.TempDir(), "output")))
	defer out.Close()
	defer func(stdout *os.File, usual string) { os.Stdout, hosts = stdout, usual }(os.Stdout, hosts)
	os.Stdout, hosts = out, on
	example()
	return string(must(os.ReadFile(out.Name())))
}

func TestExamplesOnEachServer(t *testing.T) {
	eachExample(t, func(t *testing.T, run func(*testing.T, string)) {
		onEach(t, func(s *site) { run(s.T, s.addr+s.chroot) })
	})
}

// killLeaderDuringExamples runs each example several times, and calls kill as an early, a middle
// or a late request goes out. Kill returns a function that brings the server back.
func killLeaderDuringExamples(t *testing.T, addrs []string, kill func() (revive func())) {
	eachExample(t, func(t *testing.T, run func(*testing.T, string)) {
		for _, at := range []int64{2, 5, 7} {
			t.Run(fmt.Sprint("request ", at), func(t *testing.T) {
				s := newSite(t, &server{addr: strings.Join(addrs, ",")})
				check(s.direct.Close())
				var seen atomic.Int64
				killed := make(chan func(), 1)
				var proxies []string
				for _, addr := range addrs {
					p := proxy.Start(t, addr)
					p.DropRequest(func(proxy.Request) bool {
						if seen.Add(1) == at {
							killed <- kill()
						}
						return false
					})
					proxies = append(proxies, p.Addr())
				}
				run(t, strings.Join(proxies, ",")+s.chroot)
				if seen.Load() < at {
					t.Fatal("the example ended before the leader was killed")
				}
				receive(s, killed)()
			})
		}
	})
}

func TestExamplesWhileTheLeaderStops(t *testing.T) {
	ensemble := warrentest.Start(t, warrentest.Members(3))
	killLeaderDuringExamples(t, strings.Split(ensemble.Hosts(), ","), func() func() {
		leader := ensemble.Leader()
		ensemble.Stop(leader)
		return func() { ensemble.Restart(leader) }
	})
}
