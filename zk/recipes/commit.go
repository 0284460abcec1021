package recipes

import (
	"context"
	"errors"

	"example.com/warren/zk"
)

// commit applies op exactly once, however many replies are lost. The same
// transaction makes a receipt, an ephemeral child of p, on which a repeat fails.
// After the context's error or the session's end, op may or may not have been applied.
func (p place) commit(ctx context.Context, op zk.Op) error {
	receipt := newTicket(p, "receipt")
	receipt.name = receipt.prefix
	err := p.retry(ctx, func() error {
		_, err := p.client.Multi(ctx, zk.CreateOp(receipt.node().path, nil, p.kind(zk.Ephemeral)...), op)
		return err
	})
	switch at := failedAt(err); {
	case at == 0 && errors.Is(err, zk.ErrNodeExists):
		err = nil
	case at >= 0:
		return err
	}
	receipt.discard()
	return err
}

// failedAt returns the index of the operation for which a server refused a transaction, or -1.
func failedAt(err error) int {
	if failure, ok := errors.AsType[*zk.Error](err); ok {
		return failure.Index
	}
	return -1
}
