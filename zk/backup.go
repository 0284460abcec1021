package zk

import (
	"bytes"
	"context"
	"io"

	"example.com/warren/internal/proto"
)

// Backup writes a file for "warren restore" to w. It holds the whole tree,
// whatever the chroot, with every write acknowledged before the call.
//
// It fails with [ErrNoAuth] for all but a superuser, with [ErrThrottled] while
// the server sends another backup, and with [ErrUnsupported] on Apache. After
// any error, what w has received is of no use.
func (c *Client) Backup(ctx context.Context, w io.Writer) error {
	decode := func(d *proto.Decoder) ([]byte, error) { return bytes.Clone(d.Buffer()), nil }
	if err := c.Sync(ctx, "/"); err != nil {
		return err
	}
	for offset := int64(0); ; {
		r := request{op: proto.OpBackup, feature: proto.FeatureBackup, body: proto.AppendLong(nil, offset)}
		chunk, err := send(ctx, c, r, decode, nil).Wait()
		if err != nil || len(chunk) == 0 {
			return err
		}
		if _, err := w.Write(chunk); err != nil {
			return err
		}
		offset += int64(len(chunk))
	}
}
