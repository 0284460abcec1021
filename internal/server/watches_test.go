package server

import (
	"flag"
	"fmt"
	"runtime"
	"strconv"
	"testing"
	"time"

	"example.com/warren/internal/proto"
	"example.com/warren/test/wire"
)

var churnFor = flag.Duration("churn", 0, "how long TestWatchChurnLeavesNothingBehind goes on")

func addWatch(path string, mode int32) wire.Request { return wire.Build(proto.OpAddWatch, path, mode) }

func TestPipelinedReadSeesTheWriteBeforeAndNotTheOneAfter(t *testing.T) {
	c := newRig(t).open(create("/a"))
	var requests []wire.Request
	for i := range 2 * maxInFlight {
		requests = append(requests, set("/a", strconv.Itoa(i)), wire.GetData("/a", false))
	}
	c.send(requests...)
	replies := c.replies()
	equal(t, "the number of replies", len(replies), len(requests))
	for i := range len(replies) / 2 {
		write, read := replies[2*i], replies[2*i+1]
		equal(t, "the data", read.Decoder().Text(), strconv.Itoa(i))
		equal(t, "the read's header", read.ReplyHeader, proto.ReplyHeader{Xid: write.Xid + 1, Zxid: write.Zxid})
	}
}

func TestAuthIsAnsweredInOrderAndCountsOnlyForLaterRequests(t *testing.T) {
	r := newRig(t)
	r.open(asAlice, wire.Build(proto.OpCreate, "/a", nil, aliceOnly, 0))
	get := wire.GetData("/a", false)
	r.open().gets("NoAuth, NoAuth, OK, OK, OK", set("/a", ""), get, asAlice, set("/a", ""), get)
}

func TestFailedAuthClosesTheConnectionButNotTheSession(t *testing.T) {
	r := newRig(t)
	c := r.open()
	c.gets("AuthFailed, closed", wire.Auth("nonesuch", "hunter2"), create("/a"))
	r.logged("its auth request failed")
	r.greet(c.resumption()).gets("NoNode", wire.Exists("/a", false))
}

func TestEventFollowsTheReplyThatSetItAndPrecedesAnyThatShowsIt(t *testing.T) {
	r := newRig(t)
	c, other := r.open(create("/a"), create("/b")), r.open()
	c.gets("OK, OK, changed /a, OK, OK", set("/b", ""), wire.GetData("/a", true), set("/a", "x"), wire.GetData("/a", true))

	r.stall(true)
	other.send(set("/a", "y"))
	c.send(set("/b", ""), wire.GetData("/a", false))
	r.stall(false)
	replies := c.hears("changed /a, OK, OK")
	equal(t, "the event's zxid", replies[0].Zxid, other.hears("OK")[0].Zxid)
	equal(t, "the data", replies[2].Decoder().Text(), "y")
}

func TestWatchKinds(t *testing.T) {
	history := []wire.Request{
		set("/a", "1"), set("/a", "2"), wire.Build(proto.OpSetACL, "/a", proto.OpenACL(), -1),
		create("/a/b"), set("/a/b", ""), wire.Delete("/a/b"), wire.Delete("/a"), create("/a"), create("/ab"),
	}
	persistent, recursive := addWatch("/a", proto.AddWatchPersistent), addWatch("/a", proto.AddWatchRecursive)
	for name, test := range map[string]struct {
		watches []wire.Request
		want    string
	}{
		"getData":           {[]wire.Request{wire.GetData("/a", true)}, "changed /a"},
		"exists":            {[]wire.Request{wire.Exists("/a", true)}, "changed /a"},
		"exists, missing":   {[]wire.Request{wire.Exists("/a/b", true)}, "created /a/b"},
		"getData, missing":  {[]wire.Request{wire.GetData("/a/b", true), wire.GetChildren("/a/b", true)}, ""},
		"getChildren":       {[]wire.Request{wire.GetChildren("/a", true)}, "children /a"},
		"getChildren2":      {[]wire.Request{wire.Build(proto.OpGetChildren2, "/", true)}, "children /"},
		"multiRead":         {[]wire.Request{wire.Multi(proto.OpMultiRead, wire.GetData("/a", true))}, ""},
		"persistent":        {[]wire.Request{persistent}, "changed /a, changed /a, children /a, children /a, deleted /a, created /a"},
		"recursive":         {[]wire.Request{recursive}, "changed /a, changed /a, created /a/b, changed /a/b, deleted /a/b, deleted /a, created /a"},
		"one-shot on top":   {[]wire.Request{persistent, wire.GetData("/a", true)}, "changed /a, changed /a, children /a, children /a, deleted /a, created /a"},
		"one frame for all": {[]wire.Request{recursive, persistent, wire.Exists("/a/b", true)}, "changed /a, changed /a, created /a/b, children /a, changed /a/b, deleted /a/b, children /a, deleted /a, created /a"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			c := r.open(create("/a"))
			c.send(test.watches...)
			c.replies()
			r.open(history...)
			c.hears(test.want)
		})
	}
}

func TestMultiFiresInOrderAndOnlyIfItSucceeds(t *testing.T) {
	c := newRig(t).open(create("/a"), wire.GetData("/a", true), wire.GetChildren("/a", true), wire.GetChildren("/", true))
	c.gets("OK", wire.Multi(proto.OpMulti, wire.Delete("/a"), wire.Delete("/missing")))
	c.gets("deleted /a, children /, OK", wire.Multi(proto.OpMulti, wire.Delete("/a"), create("/a")))
}

func TestSetWatchesCatchesUp(t *testing.T) {
	r := newRig(t)
	writer := r.open(create("/same"), create("/set"), create("/gone"), create("/parent"))
	seen := r.state.Zxid()
	writer.gets("OK, OK, OK, OK", set("/set", ""), wire.Delete("/gone"), create("/parent/child"), create("/new"))
	c := r.open()
	replies := c.gets("changed /set, deleted /gone, created /new, children /parent, deleted /gone, OK",
		wire.Build(proto.OpSetWatches2, seen, []string{"/same", "/set", "/gone"}, []string{"/new", "/later"},
			[]string{"/parent", "/gone", "/same"}, []string{"/new"}, []string{"/parent"}))
	equal(t, "a catch-up event's zxid", replies[0].Zxid, -1)
	r.open(set("/set", ""), create("/gone"), set("/same", ""), create("/later"), create("/same/x"), set("/new", ""), set("/parent/child", ""))
	c.hears("changed /same, created /later, children /same, changed /new, changed /parent/child")
}

func TestNotificationsNeedReadPermission(t *testing.T) {
	r := newRig(t)
	alice := r.open(asAlice, wire.Build(proto.OpCreate, "/secret", nil, aliceOnly, 0))
	watchAll := []wire.Request{addWatch("/", proto.AddWatchRecursive), addWatch("/secret", proto.AddWatchPersistent)}
	allowed, stranger := r.open(append(watchAll, asAlice)...), r.open(append(watchAll, wire.Auth("digest", "alice:guess"))...)
	alice.gets("OK, OK", set("/secret", ""), create("/secret/open"))
	allowed.hears("changed /secret, created /secret/open, children /secret")
	stranger.hears("created /secret/open")

	secret := []string{"/secret"}
	catchUp := wire.Build(proto.OpSetWatches, int64(0), secret, secret, secret)
	stranger.gets("OK", catchUp)
	allowed.gets("changed /secret, created /secret, children /secret, OK", catchUp)
}

func TestCheckAndRemoveWatches(t *testing.T) {
	setters := map[proto.WatchType]wire.Request{
		proto.WatchChildren: wire.GetChildren("/a", true), proto.WatchData: wire.GetData("/a", true),
		proto.WatchPersistent: addWatch("/a", proto.AddWatchPersistent), proto.WatchRecursive: addWatch("/a", proto.AddWatchRecursive),
	}
	for has, setter := range setters {
		for asked := proto.WatchChildren; asked <= proto.WatchRecursive; asked++ {
			r := newRig(t)
			c := r.open(create("/a"), setter)
			check, remove := wire.Build(proto.OpCheckWatches, "/a", asked), wire.Build(proto.OpRemoveWatches, "/a", asked)
			r.open().gets("NoWatcher, NoWatcher", check, remove)
			if asked == has || asked == proto.WatchAny {
				c.gets("OK, OK, NoWatcher, OK", check, remove, check, wire.Delete("/a"))
			} else {
				c.gets("NoWatcher, NoWatcher, deleted /a, OK", check, remove, wire.Delete("/a"))
			}
		}
	}
}

func TestWatchChurnLeavesNothingBehind(t *testing.T) {
	r := newRig(t, func(o *Options) { o.HistoryBytes = 64 << 10 })
	writer, reported := r.open(), time.Now()
	for round, end := 0, time.Now().Add(*churnFor); round < 20 || time.Now().Before(end); round++ {
		var watch, fire []wire.Request
		for i := range 100 {
			path := fmt.Sprintf("/%d-%d", round, i)
			watch = append(watch, wire.Exists(path, true), wire.Exists(path+"-never", true))
			fire = append(fire, create(path), wire.Delete(path))
		}
		c := r.open(addWatch("/elsewhere", proto.AddWatchRecursive))
		c.send(watch...)
		writer.send(fire...)
		equal(t, "the frames heard", len(c.replies())+len(writer.replies()), 500)
		watches, paths := r.server.WatchCount()
		equal(t, "watches and paths after firing", [2]int{watches, paths}, [2]int{101, 101})
		c.gets("OK, closed", closeSession)
		watches, paths = r.server.WatchCount()
		equal(t, "watches, paths and connections after closing", [3]int{watches, paths, r.server.Clients()}, [3]int{0, 0, 1})
		r.clients = r.clients[:1]
		if time.Since(reported) > 20*time.Second {
			var memory runtime.MemStats
			runtime.GC()
			runtime.ReadMemStats(&memory)
			t.Logf("%d watches set, %d KiB live", 201*round, memory.HeapAlloc>>10)
			reported = time.Now()
		}
	}
}
