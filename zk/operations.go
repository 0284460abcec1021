package zk

import "context"

// Create makes a node, and returns its Stat and its path, which differs from the one given if it is [Sequential].
func (c *Client) Create(ctx context.Context, path string, data []byte, options ...CreateOption) (Node, error) {
	return c.Async().Create(ctx, path, data, nil, options...).Wait()
}

// Delete removes a childless node that has the version, or [AnyVersion].
func (c *Client) Delete(ctx context.Context, path string, version int32) error {
	_, err := c.Async().Delete(ctx, path, version, nil).Wait()
	return err
}

// Exists returns a node's Stat, or nil if there is no such node. Either way each
// watcher hears once of the node's next creation, change of data or deletion.
func (c *Client) Exists(ctx context.Context, path string, watchers ...*Watcher) (*Stat, error) {
	return c.Async().Exists(ctx, path, nil, watchers...).Wait()
}

// Get reads a node. On success each watcher hears once of its next change of data or its deletion.
func (c *Client) Get(ctx context.Context, path string, watchers ...*Watcher) (Node, error) {
	return c.Async().Get(ctx, path, nil, watchers...).Wait()
}

// Set replaces the data of a node that has the version, or [AnyVersion].
func (c *Client) Set(ctx context.Context, path string, data []byte, version int32) (Stat, error) {
	return c.Async().Set(ctx, path, data, version, nil).Wait()
}

// Children names a node's children. On success each watcher hears once of the
// next child created or deleted, or of the node's deletion. See also [Client.List].
func (c *Client) Children(ctx context.Context, path string, watchers ...*Watcher) (ChildList, error) {
	return c.Async().Children(ctx, path, nil, watchers...).Wait()
}

// GetACL reads a node's access control list.
func (c *Client) GetACL(ctx context.Context, path string) (NodeACL, error) {
	return c.Async().GetACL(ctx, path, nil).Wait()
}

// SetACL replaces the access control list of a node that has the Aversion, or [AnyVersion].
func (c *Client) SetACL(ctx context.Context, path string, acl []ACL, aversion int32) (Stat, error) {
	return c.Async().SetACL(ctx, path, acl, aversion, nil).Wait()
}

// Sync brings the server up to date, so that later reads see every write completed before it.
func (c *Client) Sync(ctx context.Context, path string) error {
	_, err := c.Async().Sync(ctx, path, nil).Wait()
	return err
}

// CountDescendants counts the nodes below a node, at every depth.
func (c *Client) CountDescendants(ctx context.Context, path string) (int, error) {
	return c.Async().CountDescendants(ctx, path, nil).Wait()
}

// Ephemerals returns the paths of this session's ephemeral nodes that start with the text prefix; "/" gives all.
func (c *Client) Ephemerals(ctx context.Context, prefix string) ([]string, error) {
	return c.Async().Ephemerals(ctx, prefix, nil).Wait()
}

// AddAuth presents a credential, such as "user:password" under "digest". Once
// accepted it is presented on every later connection. A server that refuses it
// also hangs up, and the client reconnects without it.
func (c *Client) AddAuth(ctx context.Context, scheme string, secret []byte) error {
	_, err := c.Async().AddAuth(ctx, scheme, secret, nil).Wait()
	return err
}

// WhoAmI returns the identities that the server holds for this connection.
func (c *Client) WhoAmI(ctx context.Context) ([]Identity, error) {
	return c.Async().WhoAmI(ctx, nil).Wait()
}

// AddWatch sets a lasting watch, [WatchPersistent] or [WatchRecursive]. The node
// need not exist. [Client.Watch] does the same with a channel.
func (c *Client) AddWatch(ctx context.Context, path string, kind WatchKind, watcher *Watcher) error {
	_, err := c.Async().AddWatch(ctx, path, kind, watcher, nil).Wait()
	return err
}

// RemoveWatches removes a path's watches of one kind: those of the given watchers,
// or everyone's if none is given. Each hears [EventWatchRemoved]. If there was
// no such watch the error is [ErrNoWatcher]. See also [Watcher.Close].
func (c *Client) RemoveWatches(ctx context.Context, path string, kind WatchKind, watchers ...*Watcher) error {
	_, err := c.Async().RemoveWatches(ctx, path, kind, nil, watchers...).Wait()
	return err
}

// GetConfig is [Client.Get] of the ensemble's membership, /zookeeper/config, whatever the chroot.
func (c *Client) GetConfig(ctx context.Context, watchers ...*Watcher) (Node, error) {
	return c.Async().GetConfig(ctx, nil, watchers...).Wait()
}

// MemberChange is a change of an ensemble's members. A server is written as in
// zoo.cfg, "server.4=host:2888:3888;2181".
type MemberChange struct {
	Joining []string // Servers to add or change.
	Leaving []string // Ids of servers to remove.
	Members []string // Every server, instead of Joining and Leaving.
}

// Reconfig changes the membership if it has the version, or -1 for any, and returns the new one.
func (c *Client) Reconfig(ctx context.Context, change MemberChange, version int64) (Node, error) {
	return c.Async().Reconfig(ctx, change, version, nil).Wait()
}
