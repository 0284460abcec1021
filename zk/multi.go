package zk

import (
	"context"

	"example.com/warren/internal/proto"
)

// Op is one operation of [Client.Multi].
type Op struct{ request func(*Client) request }

// CreateOp is [Client.Create] within a Multi.
func CreateOp(path string, data []byte, options ...CreateOption) Op {
	return Op{func(c *Client) request { return c.createRequest(path, data, options) }}
}

// SetOp is [Client.Set] within a Multi.
func SetOp(path string, data []byte, version int32) Op {
	return Op{func(c *Client) request { return c.setRequest(path, data, version) }}
}

// DeleteOp is [Client.Delete] within a Multi.
func DeleteOp(path string, version int32) Op {
	return Op{func(c *Client) request { return c.versionRequest(proto.OpDelete, path, version) }}
}

// CheckOp fails a Multi unless the node exists and has the version, or [AnyVersion].
func CheckOp(path string, version int32) Op {
	return Op{func(c *Client) request { return c.versionRequest(proto.OpCheck, path, version) }}
}

// ReadOp is one operation of [Client.MultiRead].
type ReadOp struct{ request func(*Client) request }

// GetOp is [Client.Get] within a MultiRead.
func GetOp(path string) ReadOp {
	return ReadOp{func(c *Client) request { return c.readRequest(proto.OpGetData, "get", path, 0, nil) }}
}

// ChildrenOp is [Client.Children] within a MultiRead. It gives no Stat.
func ChildrenOp(path string) ReadOp {
	return ReadOp{func(c *Client) request { return c.readRequest(proto.OpGetChildren, "children", path, 0, nil) }}
}

// ReadResult is the outcome of one [ReadOp].
type ReadResult struct {
	Node
	Children []string
	Err      error
}

// Multi applies all the operations as one transaction, or none; then the
// [*Error] has the Path and Index of the one that failed. Each result has a Path,
// and a set or create has a Stat too (a plain create only from Apache 3.9).
func (c *Client) Multi(ctx context.Context, ops ...Op) ([]Node, error) {
	return c.Async().Multi(ctx, nil, ops...).Wait()
}

// MultiRead makes several reads in one request. Each fails or succeeds on its own.
func (c *Client) MultiRead(ctx context.Context, ops ...ReadOp) ([]ReadResult, error) {
	return c.Async().MultiRead(ctx, nil, ops...).Wait()
}

type multiEntry struct{ name, path string }

func multiRequest[T Op | ReadOp](c *Client, op proto.Op, ops []T) (r request, entries []multiEntry) {
	r, entries = request{op: op}, make([]multiEntry, len(ops))
	for i, each := range ops {
		part := request{invalid: ErrBadArguments}
		if build := Op(each).request; build != nil {
			part = build(c)
		}
		if part.invalid != nil {
			return request{op: op, invalid: &Error{Op: op.String() + " " + part.name, Path: part.path, Index: i, Err: part.invalid}}, nil
		}
		entries[i] = multiEntry{part.name, part.path}
		r.body = append(proto.AppendMultiHeader(r.body, part.op, -1), part.body...)
	}
	if len(entries) > 0 {
		r.path = entries[0].path
	}
	r.body = proto.AppendMultiEnd(r.body)
	return r, entries
}

// Multi is [Client.Multi].
func (a Async) Multi(ctx context.Context, done func([]Node, error), ops ...Op) *Future[[]Node] {
	r, entries := multiRequest(a.c, proto.OpMulti, ops)
	return send(ctx, a.c, r, func(d *proto.Decoder) ([]Node, error) {
		nodes := make([]Node, len(entries))
		for i, entry := range entries {
			nodes[i].Path = entry.path
			switch header := d.MultiHeader(); {
			case header.Done:
				d.Fail()
			case header.Op == proto.OpError:
				if code := Code(d.Int()); code != 0 {
					return nil, &Error{Op: "multi " + entry.name, Path: entry.path, Index: i, Err: code}
				}
			case header.Op == proto.OpCreate:
				nodes[i].Path = a.c.clientPath(d.Text())
			case header.Op == proto.OpCreate2:
				nodes[i] = Node{Path: a.c.clientPath(d.Text()), Stat: Stat(d.Stat())}
			case header.Op == proto.OpSetData:
				nodes[i].Stat = Stat(d.Stat())
			}
		}
		return nodes, nil
	}, done)
}

// MultiRead is [Client.MultiRead].
func (a Async) MultiRead(ctx context.Context, done func([]ReadResult, error), ops ...ReadOp) *Future[[]ReadResult] {
	r, entries := multiRequest(a.c, proto.OpMultiRead, ops)
	return send(ctx, a.c, r, func(d *proto.Decoder) ([]ReadResult, error) {
		results := make([]ReadResult, len(entries))
		for i, entry := range entries {
			results[i].Path = entry.path
			switch d.MultiHeader().Op {
			case proto.OpGetData:
				results[i].Node = decodeNode(d, entry.path)
			case proto.OpGetChildren:
				results[i].Children = d.Texts()
			case proto.OpError:
				results[i].Err = newError(entry.name, entry.path, Code(d.Int()))
			default:
				d.Fail()
			}
		}
		return results, nil
	}, done)
}
