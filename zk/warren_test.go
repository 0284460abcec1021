package zk_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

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

