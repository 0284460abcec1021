package node

import (
	"fmt"
	"sync"
	"testing"

	"example.com/warren/internal/proto"
	"example.com/warren/test/harness"
	"example.com/warren/test/wire"
)

// followVersions reads /a with a watch, over and over, between writes of its own. It checks
// that it hears of a change before it sees one, never before it has asked, and in zxid order.
func followVersions(conn *wire.Conn, rounds int) error {
	armed, version, zxid := false, int32(0), int64(0)
	for round := range rounds {
		requests := []wire.Request{wire.SetData("/other", nil), wire.GetData("/a", true)}[round%2:]
		var last int32
		for _, request := range requests {
			var err error
			if last, err = conn.Send(request); err != nil {
				return err
			}
		}
		for answered := false; !answered; {
			frame, err := conn.Receive()
			if err != nil || frame.Code != proto.OK || frame.Zxid < zxid {
				return fmt.Errorf("after zxid %x came %+v: %w", zxid, frame.ReplyHeader, err)
			}
			zxid, answered = frame.Zxid, frame.Xid == last
			switch d := frame.Decoder(); {
			case frame.Xid == proto.XidEvent && !armed:
				return fmt.Errorf("an event at zxid %x came before the reply that set its watch", zxid)
			case frame.Xid == proto.XidEvent:
				armed = false
			case answered:
				d.Buffer()
				seen := d.Stat().Version
				if armed && seen != version {
					return fmt.Errorf("version %d became %d with no event", version, seen)
				}
				armed, version = true, seen
			}
		}
	}
	return nil
}

// followFeed checks that the versions of /a come one by one.
func followFeed(conn *wire.Conn, upTo int32) error {
	for version := int32(0); version < upTo; {
		frame, err := conn.Receive()
		if err != nil || frame.Code != proto.OK {
			return fmt.Errorf("after version %d came %+v: %w", version, frame.ReplyHeader, err)
		}
		d := frame.Decoder()
		d.FeedHeader()
		for _, change := range d.Changes() {
			if version++; change.Stat.Version != version {
				return fmt.Errorf("the feed gave version %d for %d", change.Stat.Version, version)
			}
		}
	}
	return nil
}

func TestOrderHoldsAmongConcurrentClients(t *testing.T) {
	const rounds = 300
	nodes := start(prepare(t, 3, settings{"audit.enable": "true"})...)
	nodes[0].open(create("/a"), create("/other"))
	feed := wire.Request{Op: proto.OpSubscribe, Body: proto.AppendSubscribe(nil, &proto.Subscribe{Path: "/a", Window: 1 << 30})}
	var clients []func() error
	for _, n := range nodes {
		reader, subscriber, writer := n.open(), n.open(feed), n.open()
		clients = append(clients,
			func() error { return followVersions(reader.Conn, rounds) },
			func() error { return followFeed(subscriber.Conn, rounds*int32(len(nodes))) },
			func() (err error) {
				for i := 0; i < rounds && err == nil; i++ {
					_, err = writer.Do(wire.SetData("/a", nil))
				}
				return err
			},
			func() error { // These hang up with watches set and requests in flight.
				for range rounds / 10 {
					conn, err := wire.Open(n.addr, longTimeout)
					if err != nil {
						continue // An election turns new clients away.
					}
					for _, request := range []wire.Request{feed, wire.Build(proto.OpAddWatch, "/", 1), wire.SetData("/other", nil), wire.GetData("/a", true)} {
						_, _ = conn.Send(request)
					}
					n.Server.Connections()
					conn.Close()
				}
				return nil
			})
	}
	var running sync.WaitGroup
	for _, client := range clients {
		running.Go(func() {
			if err := client(); err != nil {
				t.Error(err)
			}
		})
	}
	running.Wait()
	for _, n := range nodes {
		n.Server.DropConnections()
		harness.Eventually(t, "the watches to go", func() bool {
			watches, _ := n.Server.WatchCount()
			return watches == 0 && n.Server.Clients() == 0
		})
	}
}
