package ensemble

import (
	"context"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"example.com/warren/internal/proto"
	"example.com/warren/test/harness"
	"example.com/warren/test/partition"
	"example.com/warren/test/wire"
	"example.com/warren/zk"
)

// longSession outlasts any election, even without pings.
const longSession = 5 * time.Minute

func TestMain(m *testing.M) {
	// The tests mostly wait, so more of them run at once than there are cores. The command line overrides this.
	if err := flag.Set("test.parallel", "6"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

var must = harness.Must

func prepare(t *testing.T, opts harness.Options) *harness.Ensemble {
	t.Helper()
	opts.Config = append([]string{"minSessionTimeout=1000", "maxSessionTimeout=600000"}, opts.Config...)
	return harness.Prepare(t, harness.Warren, opts)
}

func start(t *testing.T, opts harness.Options) *harness.Ensemble {
	t.Helper()
	e := prepare(t, opts)
	must(t, e.Start())
	return e
}

func startThree(t *testing.T) *harness.Ensemble {
	t.Helper()
	return start(t, harness.Options{Members: 3})
}

func startPartitionable(t *testing.T) (*harness.Ensemble, *partition.Network) {
	t.Helper()
	network := partition.New(t)
	return start(t, harness.Options{Members: 3, MemberConfig: network.MemberConfig}), network
}

func launch(t *testing.T, members ...*harness.Member) {
	t.Helper()
	for _, m := range members {
		must(t, m.Start())
	}
}

func awaitServing(t *testing.T, members ...*harness.Member) {
	t.Helper()
	for _, m := range members {
		must(t, m.WaitServing())
	}
}

func awaitMode(t *testing.T, m *harness.Member, modes ...string) {
	t.Helper()
	harness.Eventually(t, fmt.Sprintf("%v to be in a mode of %q", m, modes), func() bool { return slices.Contains(modes, m.Mode()) })
}

func awaitNotServing(t *testing.T, m *harness.Member) {
	t.Helper()
	harness.Eventually(t, fmt.Sprint(m, " to say that it does not serve"), func() bool {
		answer, _ := wire.FourLetter(m.Addr, "srvr")
		return strings.Contains(answer, "not currently serving requests")
	})
}

// awaitRefusal expects the server to end in failure, having said all the phrases.
func awaitRefusal(t *testing.T, m *harness.Member, phrases ...string) {
	t.Helper()
	harness.Eventually(t, fmt.Sprint(m, " to stop"), func() bool { return !m.Running() })
	if m.Process().Wait() == nil {
		t.Errorf("%v ended with status 0", m)
	}
	for _, phrase := range phrases {
		if !strings.Contains(m.Log(), phrase) {
			t.Errorf("%v did not say %q", m, phrase)
		}
	}
}

func except(members []*harness.Member, left ...*harness.Member) []*harness.Member {
	return slices.DeleteFunc(slices.Clone(members), func(m *harness.Member) bool { return slices.Contains(left, m) })
}

func roles(t *testing.T, e *harness.Ensemble) (leader *harness.Member, others []*harness.Member) {
	t.Helper()
	leader = harness.Leader(t, e)
	return leader, except(e.Members, leader)
}

// setLines replaces the server.N lines of a member's zoo.cfg.
func setLines(t *testing.T, m *harness.Member, lines ...string) {
	t.Helper()
	text, err := os.ReadFile(m.ConfigPath)
	must(t, err)
	kept := slices.DeleteFunc(strings.Fields(string(text)), func(line string) bool { return strings.HasPrefix(line, "server.") })
	must(t, os.WriteFile(m.ConfigPath, []byte(strings.Join(append(kept, lines...), "\n")), 0o600))
}

func line(m *harness.Member, role string) string {
	return fmt.Sprintf("server.%d=%s:0:%s;%s", m.ID, m.PeerAddr, role, m.Addr)
}

func voterLines(members ...*harness.Member) (lines []string) {
	for _, m := range members {
		lines = append(lines, line(m, "participant"))
	}
	return lines
}

func patient(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(context.Background(), harness.Patience)
	t.Cleanup(cancel)
	return ctx
}

// connect gives a client that reconnects among the members.
func connect(t *testing.T, timeout time.Duration, members ...*harness.Member) *zk.Client {
	t.Helper()
	var hosts []string
	for _, m := range members {
		hosts = append(hosts, m.Addr)
	}
	c, err := zk.Connect(patient(t), strings.Join(hosts, ","), zk.SessionTimeout(timeout))
	must(t, err)
	t.Cleanup(func() { c.Detach() })
	return c
}

// shake tries a handshake until it is taken, which it is not during a long election.
func shake(t *testing.T, m *harness.Member, hello proto.ConnectRequest) (c *wire.Conn) {
	t.Helper()
	harness.Eventually(t, fmt.Sprint("a session on ", m), func() bool {
		c, _ = wire.Connect(m.Addr, hello)
		return c != nil
	})
	c.Timeout = harness.Patience
	t.Cleanup(func() { c.Close() })
	return c
}

// open gives a single connection, so that any disconnect fails the test.
func open(t *testing.T, m *harness.Member) *wire.Conn {
	t.Helper()
	return shake(t, m, wire.NewSession(longSession))
}

func do(t *testing.T, c *wire.Conn, r wire.Request) *proto.Decoder {
	t.Helper()
	reply, err := c.Do(r)
	must(t, err)
	return reply.Decoder()
}

func create(t *testing.T, m *harness.Member, path, data string) {
	t.Helper()
	do(t, open(t, m), wire.Create(path, []byte(data), proto.ModePersistent))
}

func read(t *testing.T, m *harness.Member, path string) string {
	t.Helper()
	return string(do(t, open(t, m), wire.GetData(path, false)).Buffer())
}

func expectData(t *testing.T, path, want string, members ...*harness.Member) {
	t.Helper()
	for _, m := range members {
		if got := read(t, m, path); got != want {
			t.Errorf("%v has %.40q at %s, want %.40q", m, got, path, want)
		}
	}
}
