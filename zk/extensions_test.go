package zk_test

import (
	"errors"
	"fmt"

	"example.com/warren/internal/proto"
	"example.com/warren/test/proxy"
	"example.com/warren/zk"
)

func testList(f *fixture) {
	f.create("/b2", "/é", "/a", "/b1", "/B", "/b3", "/c")
	must(f.c.SetACL(f.ctx, "/b2", []zk.ACL{zk.WorldACL(zk.PermAdmin)}, 0))
	list := func(options zk.ListOptions) (got []string) {
		for child, err := range f.c.List(f.ctx, "/", options) {
			f.ok(err)
			f.equal(child.Path, "/"+child.Name)
			f.equal(int(child.Stat.DataLength), len(child.Data))
			f.equal(child.Denied, options.WithData && child.Name == "b2")
			got = append(got, child.Name+string(child.Data))
		}
		return got
	}
	f.equal(list(zk.ListOptions{PageSize: 2}), []string{"B", "a", "b1", "b2", "b3", "c", "é"})
	f.equal(list(zk.ListOptions{After: "b1", Prefix: "b"}), []string{"b2", "b3"})
	f.equal(list(zk.ListOptions{Prefix: "b", WithData: true, PageSize: 1}), []string{"b1/b1", "b2", "b3/b3"})
	for child, err := range f.c.List(f.ctx, "/", zk.ListOptions{}) {
		f.ok(err)
		f.equal(child.Name, "B")
		break
	}
	var failures []error
	for _, err := range f.c.List(f.ctx, "/missing", zk.ListOptions{}) {
		failures = append(failures, err)
	}
	f.equal(len(failures), 1)
	f.is(failures[0], zk.ErrNoNode)
}

func testDeleteTree(f *fixture) {
	f.create("/t", "/t/a", "/t/a/b", "/t/c", "/tt")
	f.is(errOf(f.c.DeleteTree(f.ctx, "/t", zk.AnyVersion, 3)), zk.ErrTooManyNodes)
	f.is(errOf(f.c.DeleteTree(f.ctx, "/t", 5, 0)), zk.ErrBadVersion)
	f.is(errOf(f.c.DeleteTree(f.ctx, "/missing", zk.AnyVersion, 0)), zk.ErrNoNode)
	must(f.c.SetACL(f.ctx, "/t/a", []zk.ACL{zk.WorldACL(zk.PermAll &^ zk.PermDelete)}, 0))
	f.is(errOf(f.c.DeleteTree(f.ctx, "/t", zk.AnyVersion, 0)), zk.ErrNoAuth)
	f.equal(must(f.c.CountDescendants(f.ctx, "/t")), 3)
	must(f.c.SetACL(f.ctx, "/t/a", []zk.ACL{zk.WorldACL(zk.PermAll)}, 1))
	f.equal(must(f.c.DeleteTree(f.ctx, "/t", 0, 4)), 4)
	f.equal(must(f.c.Children(f.ctx, "/")).Names, []string{"tt"})
}

func testDeleteLargeTree(f *fixture) {
	f.create("/t")
	for i := range 100 {
		f.c.Async().Create(f.ctx, fmt.Sprint("/t/", i), nil, nil)
	}
	f.equal(must(f.c.CountDescendants(f.ctx, "/t")), 100)
	count, err := f.connect(f.addr, zk.MaxRequestSize(1000)).DeleteTree(f.ctx, "/t", zk.AnyVersion, 0)
	if f.warren {
		f.ok(err)
		f.equal(count, 101)
	} else {
		f.is(err, zk.ErrUnsupported)
		f.equal(must(f.c.CountDescendants(f.ctx, "/t")), 100)
	}
}

func testOnlyAnnouncedOpcodes(f *fixture) {
	f.create("/a")
	if !f.warren {
		whole := must(zk.Connect(f.ctx, f.addr))
		defer whole.Close()
		must(whole.Multi(f.ctx, zk.CreateOp("/zookeeper/warren", nil), zk.CreateOp(proto.FeaturesPath, []byte(proto.FeatureListPage))))
	}
	c, p := f.proxied()
	for _, err := range c.List(f.ctx, "/", zk.ListOptions{}) {
		f.ok(err)
	}
	must(c.DeleteTree(f.ctx, "/a", zk.AnyVersion, 0))
	for _, err := range c.Changes(f.ctx, "/", zk.FeedOptions{}) {
		f.equal(errors.Is(err, errors.ErrUnsupported), !f.warren)
		break
	}
	sent := p.Requests(func(r proxy.Request) bool { return r.Op >= proto.OpListPage })
	f.equal(len(sent) > 0, f.warren)
}
