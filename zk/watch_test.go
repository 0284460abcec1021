package zk_test

import (
	"context"
	"fmt"
	"strings"

	"example.com/warren/internal/proto"
	"example.com/warren/test/proxy"
	"example.com/warren/zk"
)

func testOneShotWatches(f *fixture) {
	byDefault, own := newRecorder(), newRecorder()
	c := f.connect(f.addr, zk.DefaultWatcher(byDefault.record))
	w := c.NewWatcher(own.record)
	f.is(errOf(c.Get(f.ctx, "/a", w)), zk.ErrNoNode)
	f.equal(must(c.Exists(f.ctx, "/a", c.DefaultWatcher())), (*zk.Stat)(nil))
	must(c.Children(f.ctx, "/", w))
	f.create("/a", "/b")
	f.set("/a", "unwatched")
	f.heard(c, byDefault, "connected", "created /a")
	f.heard(c, own, "children changed /")

	must(c.Get(f.ctx, "/a", w, c.DefaultWatcher()))
	must(c.Exists(f.ctx, "/a", w))
	f.set("/a", "1")
	f.set("/a", "2")
	f.heard(c, byDefault, "data changed /a")
	f.heard(c, own, "data changed /a")

	must(c.Get(f.ctx, "/a", w))
	must(c.Children(f.ctx, "/a", w))
	f.ok(f.c.Delete(f.ctx, "/a", zk.AnyVersion))
	f.heard(c, own, "deleted /a")
	f.is(errOf(f.c.Get(f.ctx, "/b", w)), zk.ErrBadArguments)
}

func testDeliveryOrder(f *fixture) {
	f.create("/a")
	log := newRecorder()
	w := f.c.NewWatcher(func(e zk.Event) {
		must(f.c.Get(f.ctx, "/a")) // A watcher may wait for the client.
		log.record(e)
	})
	var want []string
	for range 50 {
		f.c.Async().Get(f.ctx, "/a", func(zk.Node, error) { log <- "get" }, w)
		f.c.Async().Set(f.ctx, "/a", nil, zk.AnyVersion, func(zk.Stat, error) { log <- "set" })
		want = append(want, "get", "data changed /a", "set")
	}
	f.heard(f.c, log, want...)
}

func testRemoveWatches(f *fixture) {
	f.create("/a")
	c, p := f.proxied()
	first, second := newRecorder(), newRecorder()
	w1, w2 := c.NewWatcher(first.record), c.NewWatcher(second.record)
	must(c.Get(f.ctx, "/a", w1, w2))
	f.is(c.RemoveWatches(f.ctx, "/a", zk.WatchChildren), zk.ErrNoWatcher)
	f.ok(c.RemoveWatches(f.ctx, "/a", zk.WatchData, w1))
	f.set("/a", "1")
	f.heard(c, first, "watch removed /a")
	f.heard(c, second, "data changed /a")
	f.equal(len(p.Requests(proxy.Ops(proto.OpRemoveWatches))), 0)

	must(c.Children(f.ctx, "/a", w1))
	f.ok(c.AddWatch(f.ctx, "/a", zk.WatchRecursive, w2))
	f.ok(c.RemoveWatches(f.ctx, "/a", zk.WatchAny))
	f.create("/a/b")
	f.heard(c, first, "watch removed /a")
	f.heard(c, second, "watch removed /a")
	f.equal(len(p.Requests(proxy.Ops(proto.OpRemoveWatches))), 1)
	f.is(c.RemoveWatches(f.ctx, "/a", zk.WatchAny), zk.ErrNoWatcher)
}

func testWatcherClose(f *fixture) {
	f.create("/a", "/b")
	c, p := f.proxied()
	closed, kept := newRecorder(), newRecorder()
	w := c.NewWatcher(closed.record)
	must(c.Get(f.ctx, "/a", w))
	// Closing must not take the server's watch from a request in flight.
	c.Async().Get(f.ctx, "/a", nil, c.NewWatcher(kept.record))
	inFlight := c.Async().Get(f.ctx, "/b", nil, w)
	w.Close()
	must(inFlight.Wait())
	f.heard(c, closed)
	removals := p.Requests(proxy.Ops(proto.OpRemoveWatches))
	f.equal([]any{len(removals), removals[0].Path}, []any{1, f.root + "/b"})
	f.set("/a", "1")
	f.set("/b", "1")
	f.heard(c, closed)
	f.heard(c, kept, "data changed /a")
	f.equal(c.WatchTableSize(), 0)
}

func testLastingWatch(f *fixture) {
	c, p := f.proxied()
	ctx, cancel := context.WithCancel(f.ctx)
	defer cancel()
	tree, node := must(c.Watch(ctx, "/a", zk.WatchRecursive)), must(c.Watch(ctx, "/", zk.WatchPersistent))
	expect := func(events <-chan zk.Event, want ...string) {
		f.Helper()
		for _, event := range want {
			f.equal(describe(receive(f, events)), event)
		}
	}
	f.create("/a", "/a/b", "/ab")
	f.set("/a/b", "1")
	f.set("/", "1")
	expect(tree, "created /a", "created /a/b", "data changed /a/b")
	expect(node, "children changed /", "children changed /", "data changed /")

	f.reconnect(c, p)
	f.ok(c.Delete(f.ctx, "/a/b", zk.AnyVersion))
	expect(tree, "disconnected", "connected", "missed /a", "deleted /a/b")
	cancel()
	for range tree {
	}
	for range node {
	}
	f.equal(c.WatchTableSize(), 0)

	last := must(c.Watch(f.ctx, "/a", zk.WatchRecursive))
	f.ok(c.Close())
	expect(last, "closed")
	_, open := <-last
	f.equal(open, false)
}

func testOneShotBesideLasting(f *fixture) {
	for kind, path := range map[zk.WatchKind]string{zk.WatchPersistent: "/p", zk.WatchRecursive: "/r"} {
		f.create(path)
		lasting, once := newRecorder(), newRecorder()
		w := f.c.NewWatcher(lasting.record)
		f.ok(f.c.AddWatch(f.ctx, path, kind, w))
		f.ok(f.c.AddWatch(f.ctx, "/", zk.WatchRecursive, w))
		f.ok(f.c.RemoveWatches(f.ctx, "/", zk.WatchRecursive, w))
		must(f.c.Get(f.ctx, path, f.c.NewWatcher(once.record)))
		f.set(path, "1")
		f.set(path, "2")
		f.heard(f.c, once, "data changed "+path)
		f.heard(f.c, lasting, "watch removed /", "data changed "+path, "data changed "+path)

		f.ok(f.c.AddWatch(f.ctx, "/", zk.WatchRecursive, w))
		f.set(path, "two watches, one event")
		f.heard(f.c, lasting, "data changed "+path)
		w.Close()
	}
}

// testRestoreWatches has more watches than one request may name.
func testRestoreWatches(f *fixture) {
	f.create("/data", "/parent", "/quiet")
	c, p := f.proxied()
	data, child, exist := newRecorder(), newRecorder(), newRecorder()
	w := c.NewWatcher(data.record)
	must(c.Get(f.ctx, "/data", w))
	must(c.Get(f.ctx, "/quiet", w))
	w = c.NewWatcher(exist.record)
	long := func(i int) string { return fmt.Sprintf("/%s%d", strings.Repeat("x", 1000), i) }
	for i := range 1200 {
		c.Async().Exists(f.ctx, long(i), nil, w)
	}
	must(c.Children(f.ctx, "/parent", c.NewWatcher(child.record)))

	p.Refuse()
	f.awaitState(c, zk.StateDisconnected)
	f.set("/data", "missed")
	f.create("/parent/a", long(3))
	p.Heal()
	f.heard(c, data, "disconnected", "connected", "data changed /data")
	f.heard(c, child, "disconnected", "connected", "children changed /parent")
	f.create(long(1199))
	f.set("/quiet", "later")
	f.heard(c, exist, "disconnected", "connected", "created "+long(3), "created "+long(1199))
	f.heard(c, data, "data changed /quiet")
	for _, frame := range p.Requests(proxy.Ops(proto.OpSetWatches)) {
		f.equal(frame.Size < 129<<10, true)
	}
}
