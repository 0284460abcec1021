package zk

import (
	"bytes"
	"context"
	"errors"
	"iter"
	"slices"
	"strings"

	"example.com/warren/internal/proto"
)

const (
	defaultPageSize = 1000
	maxPageSize     = 10_000
	// fallbackReads bounds the reads that a fallback has in flight, and so the data it holds.
	fallbackReads = 64
)

// ListOptions selects what [Client.List] yields.
type ListOptions struct {
	After    string // Only names greater than this: a cursor.
	Prefix   string // Only names that start with this.
	WithData bool   // Fill in each child's Data and Stat.
	PageSize int    // Children for each request: 1,000 by default, 10,000 at most.
}

// Child is one entry of [Client.List].
type Child struct {
	Name string
	Node
	// Denied is set, in place of Data and Stat, if the client may not read the child.
	Denied bool
}

type page struct {
	children []Child
	more     bool
}

// List yields a node's children in byte order of their names, a page at a time.
// A child that exists throughout appears exactly once. An error ends the
// sequence; continue with After. On Apache it fetches all the names at once.
func (c *Client) List(ctx context.Context, path string, options ListOptions) iter.Seq2[Child, error] {
	if options.PageSize <= 0 {
		options.PageSize = defaultPageSize
	}
	options.PageSize = min(options.PageSize, maxPageSize)
	return func(yield func(Child, error) bool) {
		options := options
		for {
			next, err := c.listPage(ctx, path, options)
			if errors.Is(err, ErrUnsupported) {
				err = c.listWhole(ctx, path, options, yield)
			}
			if err != nil {
				yield(Child{}, err)
				return
			}
			for _, child := range next.children {
				if options.After = child.Name; !yield(child, nil) {
					return
				}
			}
			if !next.more {
				return
			}
		}
	}
}

func (c *Client) listPage(ctx context.Context, path string, options ListOptions) (page, error) {
	r := c.pathRequest(proto.OpListPage, "list", path, 0)
	r.feature = proto.FeatureListPage
	r.body = proto.AppendString(proto.AppendString(r.body, options.After), options.Prefix)
	r.body = proto.AppendBool(proto.AppendInt(r.body, int32(options.PageSize)), options.WithData)
	return send(ctx, c, r, func(d *proto.Decoder) (page, error) {
		d.Stat()
		next := page{more: d.Bool(), children: make([]Child, max(d.Count(4), 0))}
		for i := range next.children {
			child := &next.children[i]
			child.Name = d.Text()
			child.Path = proto.JoinPath(path, child.Name)
			if child.Denied = options.WithData && d.Int() != 0; options.WithData && !child.Denied {
				child.Data, child.Stat = bytes.Clone(d.Buffer()), Stat(d.Stat())
			}
		}
		return next, nil
	}, nil).Wait()
}

func (c *Client) listWhole(ctx context.Context, path string, options ListOptions, yield func(Child, error) bool) error {
	all, err := c.Children(ctx, path)
	if err != nil {
		return err
	}
	names := slices.DeleteFunc(all.Names, func(name string) bool {
		return name <= options.After || !strings.HasPrefix(name, options.Prefix)
	})
	slices.Sort(names)
	for batch := range slices.Chunk(names, min(options.PageSize, fallbackReads)) {
		var reads []*Future[Node]
		if options.WithData {
			for _, name := range batch {
				reads = append(reads, c.Async().Get(ctx, proto.JoinPath(path, name), nil))
			}
		}
		for i, name := range batch {
			child := Child{Name: name, Node: Node{Path: proto.JoinPath(path, name)}}
			if options.WithData {
				switch node, err := reads[i].Wait(); {
				case errors.Is(err, ErrNoNode):
					continue
				case errors.Is(err, ErrNoAuth):
					child.Denied = true
				case err != nil:
					return err
				default:
					child.Node = node
				}
			}
			if !yield(child, nil) {
				return nil
			}
		}
	}
	return nil
}
