package zk_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"example.com/warren/zk"
)

func testNodes(f *fixture) {
	created := must(f.c.Create(f.ctx, "/a", []byte("one")))
	f.equal(created.Stat.DataLength, int32(3))
	f.equal(must(f.c.Get(f.ctx, "/a")), zk.Node{Path: "/a", Data: []byte("one"), Stat: created.Stat})
	for version, data := range [][]byte{nil, {}, make([]byte, 900_000)} {
		stat := must(f.c.Set(f.ctx, "/a", data, int32(version)))
		f.equal(must(f.c.Get(f.ctx, "/a")), zk.Node{Path: "/a", Data: data, Stat: stat})
		f.equal(*must(f.c.Exists(f.ctx, "/a")), stat)
	}
	f.create("/a/b", "/a/b/c")
	children := must(f.c.Children(f.ctx, "/a"))
	f.equal(children.Names, []string{"b"})
	f.equal(children.Stat.NumChildren, int32(1))
	f.equal(must(f.c.CountDescendants(f.ctx, "/a")), 2)
	f.ok(f.c.Sync(f.ctx, "/a"))
	f.ok(f.c.Delete(f.ctx, "/a/b/c", 0))
	f.equal(f.exists("/a/b/c"), false)
}

func testNodeKinds(f *fixture) {
	f.equal(must(f.c.Create(f.ctx, "/s-", nil, zk.Sequential)).Path, "/s-0000000000")
	f.equal(must(f.c.Create(f.ctx, "/", nil, zk.Sequential)).Path, "/0000000001")
	ephemeral := must(f.c.Create(f.ctx, "/e", nil, zk.Ephemeral, zk.Sequential))
	f.equal(ephemeral.Stat.EphemeralOwner, f.c.Session().ID)
	f.equal(must(f.c.Ephemerals(f.ctx, "/")), []string{"/e0000000002"})
	f.equal(len(must(f.c.Ephemerals(f.ctx, "/x"))), 0)
	f.equal(must(f.c.Create(f.ctx, "/c", nil, zk.Container)).Path, "/c")
	f.equal(must(f.c.Create(f.ctx, "/t", nil, zk.TTL(time.Hour), zk.Sequential)).Path, "/t0000000004")
	f.is(errOf(f.c.Create(f.ctx, "/x", nil, zk.Container, zk.Ephemeral)), zk.ErrBadArguments)
	f.is(errOf(f.c.Create(f.ctx, "/x", nil, zk.TTL(-time.Second))), zk.ErrBadArguments)
}

func testErrors(f *fixture) {
	f.create("/a", "/a/b")
	_, err := f.c.Get(f.ctx, "/missing")
	f.is(err, zk.ErrNoNode)
	f.equal(err.Error(), "zk: get /missing: node does not exist")
	f.is(errOf(f.c.Create(f.ctx, "/a", nil)), zk.ErrNodeExists)
	f.is(f.c.Delete(f.ctx, "/a", zk.AnyVersion), zk.ErrNotEmpty)
	f.is(errOf(f.c.Set(f.ctx, "/a", nil, 7)), zk.ErrBadVersion)
	f.is(errOf(f.c.Create(f.ctx, "/x", nil, zk.WithACL())), zk.ErrInvalidACL)
	f.is(errOf(f.c.Reconfig(f.ctx, zk.MemberChange{Leaving: []string{"9"}}, -1)), zk.ErrReconfigDisabled)
	for _, path := range []string{"", "a", "/a/", "/a//b", "/a/..", "/\x1b[2J"} {
		_, err := f.c.Get(f.ctx, path)
		f.is(err, zk.ErrInvalidPath)
		f.equal(strings.Contains(err.Error(), "\x1b"), false)
	}
	_, changed := f.c.Observe()
	f.is(errOf(f.c.Set(f.ctx, "/a", make([]byte, 1<<20), zk.AnyVersion)), zk.ErrTooLarge)
	cancelled, cancel := context.WithCancel(f.ctx)
	cancel()
	f.is(errOf(f.c.Create(cancelled, "/never", nil)), context.Canceled)
	f.equal(f.exists("/never"), false)
	_, same := f.c.Observe()
	f.equal(changed == same, true)
}

func testMulti(f *fixture) {
	nodes := must(f.c.Multi(f.ctx,
		zk.CreateOp("/a", nil), zk.CreateOp("/a/s", nil, zk.Sequential), zk.SetOp("/a", []byte("x"), 0),
		zk.CheckOp("/a", 1), zk.CreateOp("/c", nil, zk.Container), zk.CreateOp("/t", nil, zk.TTL(time.Hour)), zk.DeleteOp("/t", 0)))
	var paths []string
	for _, node := range nodes {
		paths = append(paths, node.Path)
	}
	f.equal(paths, []string{"/a", "/a/s0000000000", "/a", "/a", "/c", "/t", "/t"})
	f.equal(nodes[2].Stat.Version, int32(1))

	for want, bad := range map[error]zk.Op{zk.ErrBadVersion: zk.CheckOp("/a", 9), zk.ErrInvalidPath: zk.DeleteOp("/a/", 0)} {
		_, err := f.c.Multi(f.ctx, zk.CreateOp("/b", nil), bad, zk.DeleteOp("/c", 0))
		f.is(err, want)
		failure, _ := errors.AsType[*zk.Error](err)
		f.equal([]any{failure.Index, failure.Path[:2]}, []any{1, "/a"})
		f.equal(f.exists("/b"), false)
	}
	f.is(errOf(f.c.Multi(f.ctx, zk.Op{})), zk.ErrBadArguments)
	f.equal(len(must(f.c.Multi(f.ctx))), 0)
}

func testMultiRead(f *fixture) {
	f.create("/a", "/a/b")
	results := must(f.c.MultiRead(f.ctx, zk.GetOp("/a"), zk.GetOp("/missing"), zk.ChildrenOp("/a")))
	f.equal(results[0].Node, must(f.c.Get(f.ctx, "/a")))
	f.is(results[1].Err, zk.ErrNoNode)
	f.equal(results[2].Children, []string{"b"})
}

func testChroot(f *fixture) {
	f.create("/a")
	whole := must(zk.Connect(f.ctx, f.addr))
	defer whole.Close()
	f.equal(string(must(whole.Get(f.ctx, f.root+"/a")).Data), "/a")
	f.equal(must(f.c.GetConfig(f.ctx)), must(whole.Get(f.ctx, "/zookeeper/config")))
	events := newRecorder()
	must(f.c.Get(f.ctx, "/", f.c.NewWatcher(events.record)))
	f.set("/", "x")
	f.heard(f.c, events, "data changed /")
}

func testDigestAuth(f *fixture) {
	acl := []zk.ACL{zk.DigestACL(zk.PermAll, "ann", "pw")}
	ann, annProxy := f.proxied(zk.DigestAuth("ann", "pw"))
	must(ann.Create(f.ctx, "/private", nil, zk.WithACL(zk.CreatorACL(zk.PermAll))))
	f.equal(must(ann.GetACL(f.ctx, "/private")).ACL, acl)
	f.equal(slices.Contains(must(ann.WhoAmI(f.ctx)), zk.Identity{Scheme: "digest", ID: "ann"}), true)

	late, lateProxy := f.proxied()
	f.is(errOf(late.Get(f.ctx, "/private")), zk.ErrNoAuth)
	f.ok(late.AddAuth(f.ctx, "digest", []byte("ann:pw")))
	f.reconnect(ann, annProxy)
	f.reconnect(late, lateProxy)
	f.ok(errOf(late.Get(f.ctx, "/private")))
	f.equal(must(ann.SetACL(f.ctx, "/private", append(acl, zk.WorldACL(zk.PermRead)), 0)).Aversion, int32(1))

	_, changed := late.Observe()
	f.is(late.AddAuth(f.ctx, "nonsense", nil), zk.ErrAuthFailed)
	receive(f, changed)
	f.ok(errOf(late.Set(f.ctx, "/private", nil, zk.AnyVersion)))
	f.is(errOf(zk.Connect(f.ctx, f.addr, zk.Auth("nonsense", nil))), zk.ErrAuthFailed)
}

func testDigestMD5(f *fixture) {
	bob, p := f.proxied(zk.SASL(zk.DigestMD5("bob", "s3cret")))
	must(bob.Create(f.ctx, "/bob", nil, zk.WithACL(zk.ACL{Perms: zk.PermAll, Scheme: "sasl", ID: "bob"})))
	f.reconnect(bob, p)
	f.ok(errOf(bob.Get(f.ctx, "/bob")))
	f.is(errOf(f.c.Get(f.ctx, "/bob")), zk.ErrNoAuth)
	f.is(errOf(zk.Connect(f.ctx, f.addr, zk.SASL(zk.DigestMD5("bob", "wrong")))), zk.ErrAuthFailed)
}

// testPipeline makes more calls than may be unanswered at once.
func testPipeline(f *fixture) {
	const rounds = 10_000
	f.create("/n")
	var versions []int32
	reads := make([]*zk.Future[zk.Node], rounds)
	data := []byte{}
	for i := range rounds {
		data = fmt.Append(data[:0], i)
		f.c.Async().Set(f.ctx, "/n", data, int32(i), func(stat zk.Stat, _ error) { versions = append(versions, stat.Version) })
		reads[i] = f.c.Async().Get(f.ctx, "/n", nil)
	}
	f.heard(f.c, newRecorder())
	for i, read := range reads {
		f.equal(string(must(read.Wait()).Data), fmt.Sprint(i))
		f.equal(versions[i], int32(i+1))
	}
}
