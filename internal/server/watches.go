package server

import (
	"fmt"

	"example.com/warren/internal/proto"
	"example.com/warren/internal/watch"
)

func (c *Conn) watch(path string, mode watch.Mode) {
	if c.phase != closed && c.server.watches.Add(&c.watcher, path, mode) > maxWatchBytes {
		c.abort(fmt.Sprintf("its watches take over %d MiB", maxWatchBytes>>20))
	}
}

func (c *Conn) addWatch(body []byte) ([]byte, proto.Code) {
	d := proto.NewDecoder(body)
	path, mode := d.Path(), d.Int()
	switch {
	case d.Err() != nil || mode != proto.AddWatchPersistent && mode != proto.AddWatchRecursive:
		return nil, proto.MarshallingError
	case mode == proto.AddWatchRecursive:
		c.watch(path, watch.Recursive)
	default:
		c.watch(path, watch.Persistent)
	}
	return proto.AppendInt(nil, 0), proto.OK
}

var watchModes = map[proto.WatchType]watch.Mode{
	proto.WatchChildren: watch.Child, proto.WatchData: watch.Data, proto.WatchAny: watch.Any,
	proto.WatchPersistent: watch.Persistent, proto.WatchRecursive: watch.Recursive,
}

func (c *Conn) matchWatches(body []byte, remove bool) proto.Code {
	d := proto.NewDecoder(body)
	path, modes := d.Path(), watchModes[proto.WatchType(d.Int())]
	switch {
	case d.Err() != nil || modes == 0:
		return proto.MarshallingError
	case !c.server.watches.Match(&c.watcher, path, modes, remove):
		return proto.NoWatcher
	}
	return proto.OK
}

// setWatches restores a reconnected client's watches, and fires at once those whose node has changed.
func (c *Conn) setWatches(op proto.Op, body []byte) proto.Code {
	d := proto.NewDecoder(body)
	seen := d.Long()
	lists := make([][]string, 3, 5)
	if op == proto.OpSetWatches2 {
		lists = lists[:5]
	}
	for i := range lists {
		if lists[i] = d.Texts(); lists[i] == nil || d.Err() != nil {
			return proto.MarshallingError
		}
	}
	const data, exist, child = 0, 1, 2
	modes := [...]watch.Mode{watch.Data, watch.Data, watch.Child, watch.Persistent, watch.Recursive}
	for list, paths := range lists {
		for _, path := range paths {
			stat, acl, exists := c.server.state.Lookup(path)
			var missed proto.EventType
			switch {
			case (list == data || list == child) && !exists:
				missed = proto.EventDeleted
			case list == data && stat.Mzxid > seen:
				missed = proto.EventDataChanged
			case list == exist && exists:
				missed = proto.EventCreated
			case list == child && stat.Pzxid > seen:
				missed = proto.EventChildrenChanged
			default:
				c.watch(path, modes[list])
				continue
			}
			if !exists || c.caller.Allowed(acl, proto.PermRead) {
				c.emit(proto.AppendEventFrame(c.output.gathered, -1, missed, path))
			}
		}
	}
	return proto.OK
}
