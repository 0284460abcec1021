package recipes_test

import (
	"fmt"
	"strings"
	"testing"

	"example.com/warren/warrentest"
	"example.com/warren/zk"
	"example.com/warren/zk/recipes"
)

// listen starts a cache of /t, and describes each of its updates as "type path, type path".
func listen(s *site, c *zk.Client) (*recipes.TreeCache, <-chan string) {
	updates := make(chan string, 100)
	cache := must(recipes.NewTreeCache(s.ctx, c, "/t", func(changes []zk.Change) {
		var parts []string
		for _, change := range changes {
			parts = append(parts, fmt.Sprint(change.Type, " ", change.Path))
		}
		updates <- strings.Join(parts, ", ")
	}))
	s.Cleanup(cache.Close)
	return cache, updates
}

func TestOnWarrenTheCacheMissesNoTransaction(t *testing.T) {
	s := newSite(t, servers[0])
	p := s.peer()
	_, updates := listen(s, p.Client)
	p.proxy.Refuse()
	must(s.direct.Multi(s.ctx, zk.CreateOp("/t", nil), zk.CreateOp("/t/a", nil)))
	must(s.direct.Set(s.ctx, "/t/a", nil, zk.AnyVersion))
	must(s.direct.DeleteTree(s.ctx, "/t", zk.AnyVersion, 0))
	p.proxy.Heal()
	for _, want := range []string{"created /t, created /t/a", "dataChanged /t/a", "deleted /t/a, deleted /t"} {
		wantEqual(s, receive(s, updates), want)
	}
}

func TestCacheListsAgainWhenTheHistoryIsGone(t *testing.T) {
	s := newSite(t, &server{addr: warrentest.Start(t, warrentest.Setting("warren.historyBytes", "65536")).Hosts()})
	s.create("/t", "/t/kept", "/t/old", "/t/old/leaf")
	p := s.peer()
	cache, updates := listen(s, p.Client)
	receive(s, updates)
	p.proxy.Refuse()
	must(s.direct.DeleteTree(s.ctx, "/t/old", zk.AnyVersion, 0))
	for range 40 {
		must(s.direct.Set(s.ctx, "/t", make([]byte, 32<<10), zk.AnyVersion))
	}
	p.proxy.Heal()
	wantEqual(s, receive(s, updates), "deleted /t/old/leaf, deleted /t/old, dataChanged /t")
	s.create("/t/new")
	wantEqual(s, receive(s, updates), "created /t/new")
	wantSlice(s, cache.Children("/t"), "kept", "new")
}

func TestANodeThatBecomesReadableIsNewToTheCache(t *testing.T) {
	s := newSite(t, servers[0])
	must(s.direct.Create(s.ctx, "/t", []byte("text"), zk.WithACL(zk.WorldACL(zk.PermAdmin))))
	cache, updates := listen(s, s.direct)
	must(s.direct.SetACL(s.ctx, "/t", []zk.ACL{zk.WorldACL(zk.PermAll)}, zk.AnyVersion))
	wantEqual(s, receive(s, updates), "created /t")
	wantEqual(s, describe(cache.Snapshot()), "/t=text")
}
