package zk

import (
	"bytes"
	"context"

	"example.com/warren/internal/proto"
)

// feedWindow is the credit of a feed: the bytes that may wait for its reader.
const feedWindow = 4 << 20

// subscription is a feed on one connection.
type subscription struct {
	client   *Client
	wake     chan struct{}
	taken    []feedFrame // Moved out of frames, for the reader alone.
	consumed int         // Bytes read and not yet credited.

	// Guarded by Client.mu, until open has returned.
	conn *conn
	id   int32
	// Guarded by Client.mu.
	frames []feedFrame
}

type feedFrame struct {
	proto.FeedHeader
	code    proto.Code
	size    int
	changes []proto.Change
}

// open returns the zxid after which the changes start.
func (s *subscription) open(ctx context.Context, path string, options FeedOptions) (int64, error) {
	r := request{op: proto.OpSubscribe, name: "changes", path: path, feature: proto.FeatureChangeFeed}
	r.body = proto.AppendSubscribe(nil, &proto.Subscribe{
		Path: s.client.serverPath(path), Recursive: options.Recursive,
		Start: options.Start.start, AfterZxid: options.Start.zxid, Window: feedWindow,
	})
	r.prepare = func(cn *conn, r *request) {
		for s.id = cn.nextXid(); cn.feeds[s.id] != nil; {
			s.id = cn.nextXid()
		}
		s.conn, cn.feeds[s.id] = cn, s
		proto.PutInt(r.body, s.id)
	}
	return send(ctx, s.client, r, func(d *proto.Decoder) (int64, error) { return d.Long(), nil }, nil).Wait()
}

// close returns the address of the server that had the subscription, if any had.
func (s *subscription) close() string {
	s.client.mu.Lock()
	defer s.client.mu.Unlock()
	if s.conn == nil {
		return ""
	}
	delete(s.conn.feeds, s.id)
	s.tellLocked(proto.OpUnsubscribe, proto.AppendInt(nil, s.id))
	return s.conn.address
}

func (s *subscription) tellLocked(op proto.Op, body []byte) {
	if s.client.conn == s.conn {
		s.client.tellLocked(request{op: op, body: body, feature: proto.FeatureChangeFeed})
	}
}

// next waits for a frame, and returns credit for those already read.
func (s *subscription) next(ctx context.Context, owner *Client) (feedFrame, error) {
	for len(s.taken) == 0 {
		s.client.mu.Lock()
		s.taken, s.frames = s.frames, nil
		s.client.mu.Unlock()
		if len(s.taken) > 0 {
			break
		}
		select {
		case <-s.wake:
		case <-s.conn.lost:
			return feedFrame{}, ErrConnectionLoss
		case <-owner.Done():
			return feedFrame{}, owner.Err()
		case <-ctx.Done():
			return feedFrame{}, ctx.Err()
		}
	}
	frame := s.taken[0]
	s.taken[0], s.taken = feedFrame{}, s.taken[1:]
	if s.consumed += frame.size; s.consumed >= feedWindow/4 {
		s.client.mu.Lock()
		s.tellLocked(proto.OpFeedCredit, proto.AppendFeedCredit(nil, proto.FeedCredit{Feed: s.id, Bytes: int32(s.consumed)}))
		s.client.mu.Unlock()
		s.consumed = 0
	}
	return frame, ctx.Err()
}

func (c *Client) receiveFeedFrame(cn *conn, code proto.Code, size int, d *proto.Decoder) {
	frame := feedFrame{FeedHeader: d.FeedHeader(), changes: d.Changes(), code: code, size: size}
	if d.Err() != nil {
		return
	}
	for i := range frame.changes {
		frame.changes[i].Data = bytes.Clone(frame.changes[i].Data)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	// Frames may still be on their way after an unsubscribe.
	if s := cn.feeds[frame.Feed]; s != nil {
		s.frames = append(s.frames, frame)
		signal(s.wake)
	}
}
