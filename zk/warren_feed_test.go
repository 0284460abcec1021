package zk_test

import (
	"fmt"
	"iter"
	"testing"

	"example.com/warren/warrentest"
	"example.com/warren/zk"
)

type feedReader struct {
	f     *fixture
	pull  func() (zk.Txn, error, bool)
	first zk.Txn
}

func (f *fixture) feed(c *zk.Client, path string, options zk.FeedOptions) *feedReader {
	f.Helper()
	pull, stop := iter.Pull2(c.Changes(f.ctx, path, options))
	f.Cleanup(stop)
	first, err, _ := pull()
	f.ok(err)
	return &feedReader{f, pull, first}
}

// next skips progress marks.
func (r *feedReader) next() (zk.Txn, error) {
	for {
		if txn, err, _ := r.pull(); err != nil || len(txn.Changes) > 0 {
			return txn, err
		}
	}
}

func (r *feedReader) expect(want ...string) zk.Txn {
	r.f.Helper()
	txn, err := r.next()
	r.f.ok(err)
	r.f.equal(describeChanges(txn), want)
	return txn
}

func describeChanges(txn zk.Txn) (texts []string) {
	for _, change := range txn.Changes {
		texts = append(texts, fmt.Sprintf("%v %s=%.9s", change.Type, change.Path, change.Data))
	}
	return texts
}

func TestFeedStartsAndScopes(t *testing.T) {
	f, _ := startEnsemble(t)
	f.create("/a", "/a/b", "/ab")
	tree := f.feed(f.c, "/a", zk.FeedOptions{Recursive: true, Start: zk.FromListing()})
	f.equal(tree.first.Listing, true)
	f.equal(describeChanges(tree.first), []string{"created /a=/a", "created /a/b=/a/b"})
	node := f.feed(f.c, "/a", zk.FeedOptions{})
	absent := f.feed(f.c, "/absent", zk.FeedOptions{Start: zk.FromListing()})
	f.equal([]any{absent.first.Listing, len(absent.first.Changes)}, []any{true, 0})

	f.set("/ab", "outside")
	must(f.c.Create(f.ctx, "/a/secret", nil, zk.WithACL(zk.DigestACL(zk.PermAll, "ann", "pw"))))
	results := must(f.c.Multi(f.ctx, zk.SetOp("/a", []byte("1"), 0), zk.SetOp("/a", []byte("2"), 1), zk.DeleteOp("/a/b", 0)))
	must(f.c.SetACL(f.ctx, "/a", []zk.ACL{zk.WorldACL(zk.PermRead)}, 0))
	multi := tree.expect("dataChanged /a=1", "dataChanged /a=2", "deleted /a/b=")
	f.equal([]any{multi.Zxid, multi.Changes[0].Stat}, []any{results[0].Stat.Mzxid, results[0].Stat})
	tree.expect("aclChanged /a=2")
	node.expect("dataChanged /a=1", "dataChanged /a=2")
	f.feed(f.connect(f.addr), "/a", zk.FeedOptions{Start: zk.After(multi.Zxid)}).expect("aclChanged /a=2")

	f.create("/elsewhere")
	for last := f.c.Session().LastZxid; absent.first.Zxid < last; {
		var err error
		absent.first, err, _ = absent.pull()
		f.ok(err)
	}
}

func TestFeedLargerThanItsWindowAndCutHalfway(t *testing.T) {
	f, _ := startEnsemble(t)
	const nodes = 30
	for i := range nodes {
		must(f.c.Create(f.ctx, fmt.Sprint("/", i), make([]byte, 300_000)))
	}
	c, p := f.proxied()
	cut := p.CutMidFeed()
	feed := f.feed(c, "/", zk.FeedOptions{Recursive: true, Start: zk.FromListing()})
	receive(f, cut)
	f.equal(len(feed.first.Changes), 1+nodes)

	cut = p.CutMidFeed()
	big := make([]byte, 300_000)
	must(f.c.Multi(f.ctx, zk.SetOp("/0", big, 0), zk.SetOp("/1", big, 0), zk.SetOp("/2", big, 0)))
	f.set("/3", "after")
	f.equal(len(must(feed.next()).Changes), 3)
	receive(f, cut)
	feed.expect("dataChanged /3=after")
}

func TestStalledFeedHoldsUpNothingAndThenFails(t *testing.T) {
	f, _ := startEnsemble(t, warrentest.Setting("warren.historyBytes", "1000000"))
	f.create("/n")
	feed := f.feed(f.c, "/n", zk.FeedOptions{})
	for range 100 {
		must(f.c.Set(f.ctx, "/n", make([]byte, 100_000), zk.AnyVersion))
	}
	txn, err := feed.next()
	for version := int32(1); err == nil; version++ {
		f.equal(txn.Changes[0].Stat.Version, version)
		txn, err = feed.next()
	}
	f.is(err, zk.ErrHistoryGone)
}

func TestFeedMissesNothingWhileMembersStop(t *testing.T) {
	f, server := startEnsemble(t, warrentest.Members(3))
	f.create("/n")
	reader := f.connect(f.addr)
	f.ok(reader.Sync(f.ctx, "/"))
	feed := f.feed(reader, "/n", zk.FeedOptions{})
	version := int32(0)
	for member := range 3 {
		server.Stop(member)
		for i := range int32(50) {
			f.setOnce(version + i + 1)
		}
		server.Restart(member)
		for range 50 {
			version++
			feed.expect(fmt.Sprint("dataChanged /n=", version))
		}
	}
}
