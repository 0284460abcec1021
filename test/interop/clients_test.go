//go:build interop

package interop

import (
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"example.com/warren/test/harness"
)

func TestZkCliSeesItsWatchFireAndItsDataSurviveAKill(t *testing.T) {
	t.Parallel()
	server := harness.Start(t, subject, harness.Options{}).Members[0]
	zkCli := func() *program {
		env := []string{"JVMFLAGS=" + strings.Join(harness.SmallJVM(), " ")}
		p := launch(t, env, require(t, "/usr/share/zookeeper/bin/zkCli.sh", "zookeeper"), "-server", server.Addr)
		p.expect("state:SyncConnected")
		return p
	}
	cli := zkCli()
	cli.send("create /greeting hello")
	cli.expect("Created /greeting")
	cli.send("get -w /greeting")
	cli.send("set /greeting goodbye")
	cli.expect("type:NodeDataChanged path:/greeting")
	cli.send("quit")
	cli.finish()

	harness.Must(t, server.Restart())
	cli = zkCli()
	cli.send("get -s /greeting")
	cli.expect("goodbye\n")
	cli.expect("dataVersion = 1")
	cli.send("ls /")
	cli.expect("[greeting, zookeeper]")
}

func TestCClient(t *testing.T) {
	t.Parallel()
	require(t, "/usr/include/zookeeper/zookeeper.h", "libzookeeper-mt-dev")
	binary := filepath.Join(t.TempDir(), "client")
	launch(t, nil, require(t, "/usr/bin/gcc", "gcc"), "-o", binary, "testdata/client.c", "-lzookeeper_mt").finish()

	server := harness.Start(t, subject, harness.Options{}).Members[0]
	client := launch(t, nil, binary, server.Addr)
	client.expect("ready")
	harness.Must(t, server.Restart())
	client.expect("done")
	client.finish()
}

type silentLogger struct{}

func (silentLogger) Printf(string, ...any) {}

func dialGoZookeeper(t *testing.T, addr string) *zk.Conn {
	conn, _, err := zk.Connect([]string{addr}, 40*time.Second, zk.WithLogger(silentLogger{}))
	harness.Must(t, err)
	t.Cleanup(conn.Close)
	harness.Eventually(t, "a session", func() bool { return conn.State() == zk.StateHasSession })
	return conn
}

func TestGoZookeeper(t *testing.T) {
	t.Parallel()
	server := harness.Start(t, subject, harness.Options{Config: []string{"extendedTypesEnabled=true"}}).Members[0]
	ann, bob := dialGoZookeeper(t, server.Addr), dialGoZookeeper(t, server.Addr)
	open := zk.WorldACL(zk.PermAll)
	ok := func(_ any, err error) {
		t.Helper()
		harness.Must(t, err)
	}
	expect := func(events <-chan zk.Event, want zk.EventType) {
		t.Helper()
		harness.Eventually(t, want.String(), func() bool { return len(events) > 0 })
		if event := <-events; event.Type != want {
			t.Fatalf("got %+v, want %v", event, want)
		}
	}

	_, _, created, err := bob.ExistsW("/go")
	harness.Must(t, err)
	ok(ann.Create("/go", nil, 0, open))
	expect(created, zk.EventNodeCreated)
	ok(ann.CreateContainer("/go/container", nil, zk.FlagContainer, open))
	ok(ann.CreateTTL("/go/ttl", nil, zk.FlagTTL, open, time.Hour))
	ok(ann.Multi(
		&zk.CheckVersionRequest{Path: "/go", Version: 0},
		&zk.CreateRequest{Path: "/go/ephemeral", Acl: open, Flags: zk.FlagEphemeral},
		&zk.SetDataRequest{Path: "/go", Data: []byte("one"), Version: 0},
	))

	harness.Must(t, ann.AddAuth("digest", []byte("ann:1")))
	ok(ann.Create("/go/own", nil, 0, zk.AuthACL(zk.PermAll)))
	if _, _, err := bob.Get("/go/own"); !errors.Is(err, zk.ErrNoAuth) {
		t.Errorf("reading another's node: %v", err)
	}

	lock := zk.NewLock(ann, "/lock", open)
	harness.Must(t, lock.Lock())
	harness.Must(t, lock.Unlock())
	harness.Must(t, zk.NewLock(bob, "/lock", open).Lock())

	// The sessions, the identity and the watch must come back after a restart.
	children, _, changed, err := bob.ChildrenW("/go")
	harness.Must(t, err)
	if slices.Sort(children); !slices.Equal(children, []string{"container", "ephemeral", "own", "ttl"}) {
		t.Errorf("children %q", children)
	}
	harness.Must(t, server.Restart())
	harness.Eventually(t, "the identity to be back", func() bool {
		_, _, err := ann.Get("/go/own")
		return err == nil
	})
	if len(changed) > 0 {
		t.Fatalf("the restart caused %+v", <-changed)
	}
	ann.Close()
	expect(changed, zk.EventNodeChildrenChanged)
}
