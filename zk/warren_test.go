package zk_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"example.com/warren/warrentest"
	"example.com/warren/zk"
)

func TestOnWarren(t *testing.T) {
	jaasFile := filepath.Join(t.TempDir(), "jaas.conf")
	if err := os.WriteFile(jaasFile, []byte(jaas), 0o600); err != nil {
		t.Fatal(err)
	}
	server := warrentest.Start(t,
		warrentest.Setting("authProvider.1", "org.apache.zookeeper.server.auth.SASLAuthenticationProvider"),
		warrentest.Setting("java.security.auth.login.config", jaasFile),
		warrentest.Setting("extendedTypesEnabled", "true"))
	runSuite(t, server.Hosts(), true)
}

func startEnsemble(t *testing.T, options ...warrentest.Option) (*fixture, *warrentest.Server) {
	server := warrentest.Start(t, options...)
	return newFixture(t, server.Hosts(), "/app", true), server
}

// setOnce gives /n the version, however many replies are lost.
func (f *fixture) setOnce(version int32) {
	f.Helper()
	for {
		_, err := f.c.Set(f.ctx, "/n", fmt.Append(nil, version), version-1)
		if !errors.Is(err, zk.ErrConnectionLoss) {
			if !errors.Is(err, zk.ErrBadVersion) {
				f.ok(err)
			}
			return
		}
	}
}

func TestSessionOutlivesEachMember(t *testing.T) {
	f, server := startEnsemble(t, warrentest.Members(3))
	f.create("/n")
	must(f.c.Create(f.ctx, "/e", nil, zk.Ephemeral))
	watching := f.connect(f.addr)
	for member := range 3 {
		changed := make(chan struct{})
		f.awaitRead(func() error {
			return errOf(watching.Get(f.ctx, "/n", watching.NewWatcher(func(e zk.Event) {
				if e.Type == zk.EventDataChanged {
					close(changed)
				}
			})))
		})
		server.Stop(member)
		f.setOnce(int32(member + 1))
		receive(f, changed)
		server.Restart(member)
	}
	f.awaitRead(func() error { return errOf(f.c.Get(f.ctx, "/e")) })
}

func (f *fixture) awaitRead(read func() error) {
	f.Helper()
	err := read()
	for errors.Is(err, zk.ErrConnectionLoss) {
		err = read()
	}
	f.ok(err)
}

func TestReadOnlyWithoutAQuorum(t *testing.T) {
	f, server := startEnsemble(t, warrentest.Members(3), warrentest.Setting("readonlymode.enabled", "true"))
	c := f.connect(server.Addr(0), zk.AllowReadOnly(), zk.SessionTimeout(10*time.Second))
	server.Stop(1)
	server.Stop(2)
	f.awaitState(c, zk.StateReadOnly)
	f.ok(errOf(c.Get(f.ctx, "/")))
	f.is(errOf(c.Create(f.ctx, "/a", nil)), zk.ErrReadOnly)
	server.Restart(1)
	f.awaitState(c, zk.StateConnected)
	f.ok(errOf(c.Create(f.ctx, "/a", nil)))
}

func TestReconfig(t *testing.T) {
	f, server := startEnsemble(t, warrentest.Members(3), warrentest.Setting("reconfigEnabled", "true"), warrentest.Setting("skipACL", "yes"))
	leader := server.Leader()
	c, events := f.connect(server.Addr(leader)), newRecorder()
	leaving := fmt.Sprint((leader+1)%3 + 1)
	listed := func(config zk.Node) bool { return strings.Contains(string(config.Data), "server."+leaving+"=") }
	f.equal(listed(must(c.GetConfig(f.ctx, c.NewWatcher(events.record)))), true)
	change := zk.MemberChange{Leaving: []string{leaving}}
	config, err := c.Reconfig(f.ctx, change, -1)
	for errors.Is(err, zk.ErrNewConfigNoQuorum) && f.ctx.Err() == nil { // The third member may still be catching up.
		config, err = c.Reconfig(f.ctx, change, -1)
	}
	f.ok(err)
	f.equal(listed(config), false)
	f.heard(c, events, "data changed /zookeeper/config")
}
