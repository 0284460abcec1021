package recipes_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"example.com/warren/internal/proto"
	"example.com/warren/test/proxy"
	"example.com/warren/zk"
	"example.com/warren/zk/recipes"
)

func (s *site) create(paths ...string) {
	for _, path := range paths {
		must(s.direct.Create(s.ctx, path, nil))
	}
}

func describe(nodes map[string]zk.Node) string {
	var parts []string
	for _, path := range slices.Sorted(maps.Keys(nodes)) {
		parts = append(parts, path+"="+string(nodes[path].Data))
	}
	return strings.Join(parts, " ")
}

func (s *site) awaitCache(cache *recipes.TreeCache, want string) {
	s.Helper()
	s.eventually("the cache to show "+want, func() bool {
		check(cache.Err())
		return describe(cache.Snapshot()) == want
	})
}

// churn makes random changes below /t, cutting the peer off now and then, and returns the nodes left.
func churn(s *site, p peer) map[string]zk.Node {
	random := rand.New(rand.NewPCG(1, 2))
	nodes := map[string]zk.Node{}
	for step := range 400 {
		path := "/t"
		for range random.IntN(3) {
			path += "/" + strconv.Itoa(random.IntN(3))
		}
		node := zk.Node{Path: path, Data: fmt.Append(nil, step)}
		if _, exists := nodes[path]; !exists {
			if errOf(s.direct.Create(s.ctx, path, node.Data)) == nil {
				nodes[path] = node
			}
		} else if random.IntN(2) == 0 {
			must(s.direct.Set(s.ctx, path, node.Data, zk.AnyVersion))
			nodes[path] = node
		} else if s.direct.Delete(s.ctx, path, zk.AnyVersion) == nil {
			delete(nodes, path)
		}
		switch step % 100 {
		case 50:
			p.proxy.Refuse()
		case 70:
			p.proxy.Heal()
			check(p.WaitConnected(s.ctx))
		}
	}
	return nodes
}

func TestCacheAndItsChangesCatchUp(t *testing.T) {
	onEach(t, func(s *site) {
		p := s.peer()
		told := map[string]zk.Node{}
		cache := must(recipes.NewTreeCache(s.ctx, p.Client, "/t", func(changes []zk.Change) {
			for _, change := range changes {
				if _, had := told[change.Path]; had == (change.Type == zk.ChangeCreated) {
					s.Errorf("%s %v, though known is %v", change.Path, change.Type, had)
				}
				if told[change.Path] = change.Node; change.Type == zk.ChangeDeleted {
					delete(told, change.Path)
				}
			}
		}))
		defer cache.Close()
		s.create("/tangent")
		want := describe(churn(s, p))
		s.awaitCache(cache, want)
		cache.Close()
		s.wantErr(cache.Err(), context.Canceled)
		wantEqual(s, describe(told), want)
		for path := range told {
			wantSlice(s, cache.Children(path), slices.Sorted(slices.Values(s.children(path)))...)
		}
		wantEqual(s, len(p.proxy.Requests(proxy.Ops(proto.OpSubscribe))) > 0, s.feed)
		wantEqual(s, len(p.proxy.Requests(proxy.Ops(proto.OpAddWatch))) > 0, !s.feed)
	})
}

func TestCacheSeesANodeReplacedWhileItWasAway(t *testing.T) {
	onEach(t, func(s *site) {
		s.create("/t")
		p, told := s.peer(), make(chan zk.ChangeType, 10)
		cache := must(recipes.NewTreeCache(s.ctx, p.Client, "/t", func(changes []zk.Change) {
			for _, change := range changes {
				told <- change.Type
			}
		}))
		defer cache.Close()
		p.proxy.Refuse()
		check(s.direct.Delete(s.ctx, "/t", zk.AnyVersion))
		s.create("/t")
		p.proxy.Heal()
		for _, want := range []zk.ChangeType{zk.ChangeCreated, zk.ChangeDeleted, zk.ChangeCreated} {
			wantEqual(s, receive(s, told), want)
		}

		s.expire(p)
		receive(s, cache.Done())
		s.wantErr(cache.Err(), zk.ErrSessionExpired)
		node, _ := cache.Get("/t")
		wantEqual(s, node.Stat.Czxid, must(s.direct.Exists(s.ctx, "/t")).Czxid)
	})
}

func TestCacheLeavesOutWhatItMayNotRead(t *testing.T) {
	onEach(t, func(s *site) {
		s.create("/t")
		hidden := zk.WithACL(zk.WorldACL(zk.PermWrite))
		must(s.direct.Create(s.ctx, "/t/early", nil, hidden))
		cache := must(recipes.NewTreeCache(s.ctx, s.direct, "/t", nil))
		defer cache.Close()
		must(s.direct.Create(s.ctx, "/t/late", nil, hidden))
		s.create("/t/open")
		s.awaitCache(cache, "/t= /t/open=")
	})
}

func TestConfigKeepsTheLastGoodValue(t *testing.T) {
	onEach(t, func(s *site) {
		p := s.peer()
		s.wantErr(errOf(recipes.NewConfig(s.ctx, p.Client, "/c", decodeInt)), zk.ErrNoNode)
		s.create("/c")
		s.wantErr(errOf(recipes.NewConfig(s.ctx, p.Client, "/c", decodeInt)), strconv.ErrSyntax)
		must(s.direct.Set(s.ctx, "/c", []byte("1"), zk.AnyVersion))
		config := must(recipes.NewConfig(s.ctx, p.Client, "/c", decodeInt))
		defer config.Close()
		edit := func(op zk.Op, want int, problem error) {
			s.Helper()
			_, changed := config.Observe()
			must(s.direct.Multi(s.ctx, op))
			receive(s, changed)
			wantEqual(s, config.Get(), want)
			s.wantErr(config.Err(), problem)
		}
		edit(zk.SetOp("/c", []byte("one"), zk.AnyVersion), 1, strconv.ErrSyntax)
		edit(zk.DeleteOp("/c", zk.AnyVersion), 1, zk.ErrNoNode)
		edit(zk.CreateOp("/c", []byte("2")), 2, nil)
		must(s.direct.Create(s.ctx, "/c/child", []byte("9")))
		p.proxy.Cut()
		edit(zk.SetOp("/c", []byte("3"), zk.AnyVersion), 3, nil)
		wantEqual(s, len(p.proxy.Requests(proxy.Ops(proto.OpSubscribe))) > 0, s.feed)

		s.expire(p)
		receive(s, config.Done())
		wantEqual(s, config.Get(), 3)
		wantEqual(s, errors.Is(config.Err(), zk.ErrSessionExpired), true)
	})
}
