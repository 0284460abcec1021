package web

import (
	"context"
	"errors"

	"example.com/warren/zk"
)

type creation struct {
	Path       string
	Data       []byte
	Sequential bool
	// Private gives the node to the login alone.
	Private bool
}

func create(ctx context.Context, client *zk.Client, c creation) (any, error) {
	var options []zk.CreateOption
	if c.Sequential {
		options = append(options, zk.Sequential)
	}
	if c.Private {
		options = append(options, zk.WithACL(zk.CreatorACL(zk.PermAll)))
	}
	created, err := client.Create(ctx, c.Path, c.Data, options...)
	if errors.Is(err, zk.ErrNoNode) {
		err = errors.New("the parent does not exist; create it first")
	}
	return map[string]string{"path": created.Path}, err
}

// target is a node as the user saw it.
type target struct {
	Path    string
	Czxid   hexID
	Version int32
	Data    []byte
	// Descendants is how many nodes below it the user agreed to delete.
	Descendants int
}

// check catches what a version cannot: a node that was deleted and made again.
func (t target) check(ctx context.Context, client *zk.Client) error {
	now, err := client.GetACL(ctx, t.Path)
	if err == nil && (hexID(now.Stat.Czxid) != t.Czxid || now.Stat.Version != t.Version) {
		return errChanged
	}
	return err
}

func set(ctx context.Context, client *zk.Client, t target) (any, error) {
	err := t.check(ctx, client)
	if err == nil {
		_, err = client.Set(ctx, t.Path, t.Data, t.Version)
	}
	return nil, err
}

func count(ctx context.Context, client *zk.Client, t target) (any, error) {
	return client.CountDescendants(ctx, t.Path)
}

func remove(ctx context.Context, client *zk.Client, t target) (any, error) {
	if err := t.check(ctx, client); err != nil {
		return nil, err
	}
	if t.Descendants <= 0 {
		return 1, client.Delete(ctx, t.Path, t.Version)
	}
	return client.DeleteTree(ctx, t.Path, t.Version, t.Descendants+1)
}
