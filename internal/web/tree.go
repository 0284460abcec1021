package web

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"example.com/warren/internal/proto"
	"example.com/warren/internal/state"
	"example.com/warren/zk"
)

const (
	// pageSize children of each open folder are read at a time, however many it has.
	pageSize = 100
	// pageBytes cuts a page short where the children hold much data, which comes with their Stat.
	pageBytes  = 8 << 20
	maxFolders = 64

	// changePatience also bounds how stale the page can be about what the feed hides: nodes that it may not read.
	changePatience = 10 * time.Second
	// maxChanges keeps an open page from reading everything that a busy server writes.
	maxChanges = 500
)

// view is what one tab has on screen.
type view struct {
	Folders []struct{ Path, After, Prefix string }
	// Node is the selected path. Have is the mzxid of the data that the tab has of it.
	Node string
	Have *hexID
	// After is, for awaitChange, the zxid that tree returned.
	After hexID
}

type folder struct {
	Children []child  `json:"children"`
	More     bool     `json:"more"`
	Problem  *problem `json:"problem,omitempty"`
}

type child struct {
	Name      string `json:"name"`
	Children  int32  `json:"children,omitempty"`
	Ephemeral bool   `json:"ephemeral,omitempty"`
	Denied    bool   `json:"denied,omitempty"`
}

type stat struct {
	zk.Stat
	Czxid hexID `json:"czxid"`
	Mzxid hexID `json:"mzxid"`
	Pzxid hexID `json:"pzxid"`
	Owner hexID `json:"ephemeralOwner"`
}

type node struct {
	Stat *stat `json:"stat,omitempty"`
	// Data is left out if the tab has it. It is null for null data.
	Data    *[]byte  `json:"data,omitempty"`
	ACL     []zk.ACL `json:"acl,omitempty"`
	Problem *problem `json:"problem,omitempty"`
}

// shown splits an error into one that concerns a single node, and one that fails the whole view.
func shown(err error) (*problem, error) {
	if err == nil {
		return nil, nil
	}
	if errors.Is(err, zk.ErrNoNode) || errors.Is(err, zk.ErrNoAuth) || errors.Is(err, zk.ErrBadArguments) {
		return problemOf(err), nil
	}
	return nil, err
}

func (p *Page) tree(ctx context.Context, client *zk.Client, v view) (any, error) {
	if len(v.Folders) > maxFolders {
		return nil, fmt.Errorf("at most %d folders may be open", maxFolders)
	}
	var result struct {
		Zxid    hexID             `json:"zxid"`
		Folders map[string]folder `json:"folders"`
		Node    node              `json:"node"`
	}
	// The zxid is taken before the reads, so waiting for changes after it misses none.
	p.opts.Network.Server.View(func(st *state.State) { result.Zxid = hexID(st.Zxid()) })
	result.Folders = map[string]folder{}
	for _, open := range v.Folders {
		f, err := readFolder(ctx, client, open.Path, zk.ListOptions{After: open.After, Prefix: open.Prefix})
		if f.Problem, err = shown(err); err != nil {
			return nil, err
		}
		result.Folders[open.Path] = f
	}
	var err error
	result.Node, err = readNode(ctx, client, v.Node, v.Have)
	result.Node.Problem, err = shown(err)
	return result, err
}

func readFolder(ctx context.Context, client *zk.Client, path string, options zk.ListOptions) (folder, error) {
	f, size := folder{Children: []child{}}, 0
	options.WithData, options.PageSize = true, pageSize+1
	for c, err := range client.List(ctx, path, options) {
		if f.More = len(f.Children) == pageSize || size > pageBytes; f.More || err != nil {
			return f, err
		}
		size += len(c.Name) + len(c.Data)
		f.Children = append(f.Children, child{c.Name, c.Stat.NumChildren, c.Stat.EphemeralOwner != 0, c.Denied})
	}
	return f, nil
}

func readNode(ctx context.Context, client *zk.Client, path string, have *hexID) (node, error) {
	acl, err := client.GetACL(ctx, path)
	if err != nil {
		return node{}, err
	}
	n, s := node{ACL: acl.ACL}, acl.Stat
	if have == nil || *have != hexID(s.Mzxid) {
		var read zk.Node
		if read, err = client.Get(ctx, path); err == nil {
			n.Data, s = &read.Data, read.Stat
		}
	}
	n.Stat = &stat{s, hexID(s.Czxid), hexID(s.Mzxid), hexID(s.Pzxid), hexID(s.EphemeralOwner)}
	return n, err
}

// concerns counts a grandchild too, which changes the number shown beside its parent.
func (v *view) concerns(change zk.Change) bool {
	parent, _ := proto.SplitPath(change.Path)
	grandparent, _ := proto.SplitPath(parent)
	if change.Path == v.Node || change.Type == zk.ChangeData {
		return change.Path == v.Node
	}
	return parent == v.Node || slices.ContainsFunc(v.Folders, func(f struct{ Path, After, Prefix string }) bool {
		return f.Path == change.Path || f.Path == parent || f.Path == grandparent
	})
}

// awaitChange follows the change feed until the view is worth reading again.
func awaitChange(ctx context.Context, client *zk.Client, v view) (any, error) {
	if len(v.Folders) > maxFolders {
		return nil, fmt.Errorf("at most %d folders may be open", maxFolders)
	}
	ctx, cancel := context.WithTimeout(ctx, changePatience)
	defer cancel()
	seen := 0
	for txn, err := range client.Changes(ctx, "/", zk.FeedOptions{Recursive: true, Start: zk.After(int64(v.After))}) {
		if err != nil && ctx.Err() == nil && !errors.Is(err, zk.ErrHistoryGone) {
			return nil, err
		}
		if seen += len(txn.Changes); seen > maxChanges || slices.ContainsFunc(txn.Changes, v.concerns) {
			return map[string]bool{"changed": true}, nil
		}
	}
	return map[string]bool{"changed": false}, nil
}
