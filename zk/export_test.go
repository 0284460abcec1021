package zk

// WatchTableSize counts what the watch tables hold, to show leaks.
func (c *Client) WatchTableSize() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.watches) + len(c.watchers)
}

// FillBacklog makes the client act as if its callbacks were far behind, until undo.
func (c *Client) FillBacklog() (undo func()) {
	c.deliveries.backlog.Add(maxBacklog)
	return func() { c.deliveries.backlog.Add(-maxBacklog) }
}
