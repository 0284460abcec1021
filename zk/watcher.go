package zk

import (
	"context"
	"sync/atomic"
)

// EventType says what an [Event] reports.
type EventType int

// The events.
const (
	// EventSession reports a new State to every watcher that has a watch, and to the default one.
	EventSession EventType = iota
	EventCreated
	EventDeleted
	EventDataChanged
	EventChildrenChanged
	// EventWatchRemoved follows [Client.RemoveWatches].
	EventWatchRemoved
	// EventMissed tells a lasting watch that changes may have gone unreported: read
	// again. It follows a reconnect, or a backlog of over a million events.
	EventMissed
)

func (t EventType) String() string {
	return enumName(int(t), "session", "created", "deleted", "data changed", "children changed", "watch removed", "missed")
}

// Event is what a watcher hears.
type Event struct {
	Type  EventType
	State State
	Path  string // Empty for EventSession.
	Zxid  int64  // The change's transaction, or 0 if the server did not say.
}

// WatchKind names a kind of watch.
type WatchKind int

// The kinds of watch. The last two are lasting; the others fire once.
const (
	WatchChildren   WatchKind = iota + 1 // Set by Children.
	WatchData                            // Set by Get and Exists.
	WatchAny                             // Every kind, for RemoveWatches.
	WatchPersistent                      // A node's data and its list of children.
	WatchRecursive                       // Creates, deletes and data, of a node and all below it.
)

// Watcher receives the events of the watches set with it, on the client that
// made it. However many of its watches match a change, it is called once.
type Watcher struct {
	client  *Client
	onEvent func(Event)
	queue   *deliveryQueue
	closed  atomic.Bool
	paths   map[string]*pathWatches // Guarded by Client.mu.
}

// NewWatcher returns a watcher to pass to Exists, Get, Children and AddWatch.
func (c *Client) NewWatcher(onEvent func(Event)) *Watcher {
	return &Watcher{client: c, onEvent: onEvent, queue: &c.deliveries}
}

// DefaultWatcher returns the watcher of the [DefaultWatcher] option.
func (c *Client) DefaultWatcher() *Watcher { return c.defaultWatcher }

// Close drops the watcher for good, with its watches, those still being set,
// and the events it has yet to hear. It never waits and needs no connection.
func (w *Watcher) Close() {
	c := w.client
	c.mu.Lock()
	defer c.mu.Unlock()
	w.closed.Store(true)
	for _, entry := range w.paths {
		entry.leftover |= entry.watchers[w]
		c.takeLocked(entry, w, allTables)
		c.tidyLocked(entry)
	}
}

func (w *Watcher) deliver(event Event) {
	if w.onEvent != nil {
		w.queue.push(func() { w.hear(event) })
	}
}

func (w *Watcher) hear(event Event) {
	if w.onEvent != nil && !w.closed.Load() {
		w.onEvent(event)
	}
}

// Watch sets a lasting watch, [WatchPersistent] or [WatchRecursive], and returns
// its events, session events and [EventMissed] among them. The node need not
// exist. The channel is closed when ctx ends, or after the event of a final
// state or of the watch's removal. A slow reader holds up nothing else; one
// that stops reading must end ctx.
func (c *Client) Watch(ctx context.Context, path string, kind WatchKind) (<-chan Event, error) {
	ctx, cancel := context.WithCancel(ctx)
	events := make(chan Event)
	w := &Watcher{client: c, queue: new(deliveryQueue)}
	w.onEvent = func(event Event) {
		select {
		case events <- event:
		case <-ctx.Done():
		}
		if event.State.Final() || event.Type == EventWatchRemoved {
			cancel()
		}
	}
	context.AfterFunc(ctx, func() {
		w.Close()
		w.queue.push(func() { close(events) })
	})
	if err := c.AddWatch(ctx, path, kind, w); err != nil {
		cancel()
		return nil, err
	}
	return events, nil
}
