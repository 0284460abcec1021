package history

import (
	"slices"

	"example.com/warren/internal/proto"
)

// feed is one subscription, and how far it has come.
type feed struct {
	proto.Subscribe
	zxid    int64
	listing bool
	partial []proto.Change
}

func (f *feed) covers(path string) bool {
	return path == f.Path || f.Recursive && proto.Within(path, f.Path)
}

func (f *feed) share(changes []proto.Change) (covered []proto.Change) {
	for _, c := range changes {
		if f.covers(c.Path) {
			covered = append(covered, c)
		}
	}
	return covered
}

// checkFeeds sees that each feed is the journal from its start on, with no gap and no repeat.
func (h *History) checkFeeds(c *Conn) {
	feeds := map[int32]*feed{}
	for _, a := range c.arrivals {
		d := proto.NewDecoder(a.body)
		if r := a.request; r != nil && r.op == proto.OpSubscribe && r.succeeded() {
			body := proto.NewDecoder(r.body)
			f := &feed{Subscribe: body.Subscribe(), zxid: d.Long()}
			if f.Start == proto.StartAfter && f.zxid != f.AfterZxid || f.Start != proto.StartAfter && f.zxid != r.zxid {
				h.fail("feed-exact", "%v starts after zxid %#x", r, f.zxid)
			}
			f.listing, feeds[f.Feed] = f.Start == proto.StartListing, f
		}
		if a.Xid != proto.XidFeed {
			continue
		}
		header := d.FeedHeader()
		f := feeds[header.Feed]
		if f == nil {
			h.fail("feed-exact", "%v got a frame of feed %d, which is not open", c, header.Feed)
			return
		}
		if header.Kind == proto.FeedEnd {
			delete(feeds, header.Feed)
			continue
		}
		if f.partial = append(f.partial, d.Changes()...); !header.Last {
			continue
		}
		if problem := h.feedProblem(f, header); problem != "" {
			h.fail("feed-exact", "%v, feed of %s after zxid %#x: the frame at %#x with %s %s", c, f.Path, f.zxid, header.Zxid, describe(f.partial), problem)
			return
		}
		f.zxid, f.listing, f.partial = header.Zxid, false, nil
	}
}

func (h *History) feedProblem(f *feed, header proto.FeedHeader) string {
	switch {
	case f.listing != (header.Kind == proto.FeedListing):
		return "is of the wrong kind"
	case f.listing:
		want := slices.DeleteFunc(h.journal.tree(f.zxid), func(n *proto.Change) bool { return !f.covers(n.Path) })
		got := slices.DeleteFunc(slices.Clone(f.partial), func(n proto.Change) bool { return builtIn(n.Path) })
		if header.Zxid != f.zxid || len(got) != len(want) || slices.ContainsFunc(want, func(n *proto.Change) bool {
			return !slices.ContainsFunc(got, func(g proto.Change) bool { return g.Path == n.Path && sameNode(&g, n) })
		}) {
			return "is not the tree as it was"
		}
		return ""
	case header.Zxid < f.zxid || header.Zxid == f.zxid && header.Kind == proto.FeedChanges:
		return "is a repeat"
	}
	var want []proto.Change
	for _, zxid := range h.journal.between(f.zxid, header.Zxid) {
		if want = f.share(h.journal.byZxid[zxid]); len(want) > 0 && zxid != header.Zxid {
			return "skips " + describe(want)
		}
	}
	if !sameChanges(want, f.partial) {
		return "should hold " + describe(want)
	}
	return ""
}
