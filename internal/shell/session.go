package shell

import (
	"context"
	"errors"
	"net"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"example.com/warren/zk"
)

// patience is how long a command waits for a server, once it has tried them all.
const patience = 3 * time.Second

// A session is one client. The connect command replaces it.
type session struct {
	client *zk.Client
	hosts  string
	dials  atomic.Int64
	// wasUp is set by the first connection, under shell.printing.
	wasUp bool
}

func (s *shell) connect(hosts string) error {
	next := &session{hosts: hosts}
	client, err := zk.New(hosts, slices.Concat(s.Client, []zk.Option{
		zk.SessionTimeout(s.Timeout),
		zk.DefaultWatcher(func(event zk.Event) { s.printEvent(next, event) }),
		zk.Dialer(func(ctx context.Context, network, address string) (net.Conn, error) {
			next.dials.Add(1)
			return s.Dial(ctx, network, address)
		}),
	})...)
	if err != nil {
		return err
	}
	if s.session != nil {
		s.client.Close()
	}
	next.client, s.session = client, next
	return nil
}

// whileReachable runs work, and ends it if no server can be reached. The client alone would wait for ever.
func (s *shell) whileReachable(ctx context.Context, work func(context.Context) error) error {
	ctx, cancel := context.WithCancel(ctx)
	gaveUp := make(chan error, 1)
	go func() {
		defer cancel()
		for {
			err := s.awaitServer(ctx)
			state, changed := s.client.Observe()
			if err != nil || ctx.Err() != nil {
				if ctx.Err() != nil {
					err = nil
				}
				gaveUp <- err
				return
			}
			if state != zk.StateDisconnected {
				select {
				case <-changed:
				case <-ctx.Done():
				}
			}
		}
	}()
	err := work(ctx)
	cancel()
	if reason := <-gaveUp; reason != nil && errors.Is(err, context.Canceled) {
		return unreachable{path: pathOf(err), reason: reason}
	}
	return err
}

// awaitServer fails once every server has been tried in vain, or after the timeout.
func (s *shell) awaitServer(ctx context.Context) error {
	deadline := time.Now().Add(s.Timeout)
	// One dial more than there are servers shows that the last one has failed.
	allTried := s.dials.Load() + int64(strings.Count(s.hosts, ",")) + 2
	for {
		round, cancel := context.WithTimeout(ctx, min(patience, time.Until(deadline)))
		err := s.client.WaitConnected(round)
		cancel()
		if err == nil || !errors.Is(round.Err(), context.DeadlineExceeded) || !time.Now().Before(deadline) ||
			!s.WaitForConnection && s.dials.Load() >= allTried {
			return err
		}
	}
}

// awaitEvents returns once the events received so far are printed. Callbacks run
// in order with watchers, and this call's fails at once, for its empty path.
func (s *shell) awaitEvents() {
	printed := make(chan struct{})
	s.client.Async().Sync(context.Background(), "", func(error) { close(printed) })
	<-printed
}

var keeperStates = map[zk.State]string{
	zk.StateConnected: "SyncConnected", zk.StateReadOnly: "ConnectedReadOnly", zk.StateDisconnected: "Disconnected",
	zk.StateExpired: "Expired", zk.StateAuthFailed: "AuthFailed", zk.StateClosed: "Closed",
}

var promptStates = map[zk.State]string{
	zk.StateConnecting: "CONNECTING", zk.StateConnected: "CONNECTED", zk.StateReadOnly: "CONNECTEDREADONLY",
	zk.StateDisconnected: "CONNECTING", zk.StateExpired: "CLOSED", zk.StateAuthFailed: "AUTH_FAILED", zk.StateClosed: "CLOSED",
}

var eventTypes = map[zk.EventType]string{
	zk.EventSession: "None", zk.EventCreated: "NodeCreated", zk.EventDeleted: "NodeDeleted",
	zk.EventDataChanged: "NodeDataChanged", zk.EventChildrenChanged: "NodeChildrenChanged",
	zk.EventWatchRemoved: "WatchRemoved", zk.EventMissed: "EventsMayBeMissed",
}

func (s *shell) printEvent(from *session, event zk.Event) {
	s.printing.Lock()
	defer s.printing.Unlock()
	// A script's output leaves out the opening and closing that it asked for itself.
	expected := event.Type == zk.EventSession && (event.State == zk.StateClosed || event.State == zk.StateConnected && !from.wasUp)
	from.wasUp = true
	if s.redrawPrompt != nil {
		s.redrawPrompt()
	}
	if !s.printWatches || s.mode == oneShot || s.mode == piped && expected {
		return
	}
	state, kind, path, zxid := keeperStates[event.State], eventTypes[event.Type], event.Path, event.Zxid
	if path == "" {
		path = "null"
	}
	if zxid == 0 {
		zxid = -1
	}
	if s.JSON {
		s.out.object(fields{"event": kind, "state": state, "path": event.Path, "zxid": zxid})
	} else {
		s.out.printf("\nWATCHER::\n\nWatchedEvent state:%s type:%s path:%s zxid: %d\n", state, kind, path, zxid)
	}
	_ = s.out.flush() // The error stays for the next command.
}

// watchers is the default watcher if the command has -w, and otherwise none.
func (s *shell) watchers(args arguments) []*zk.Watcher {
	if !args.has("w") {
		return nil
	}
	return []*zk.Watcher{s.client.DefaultWatcher()}
}
