//go:build interop

package migration

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"example.com/warren/test/harness"
	"example.com/warren/zk"
)

// apacheConfig makes snapshots frequent, and keeps sessions and containers for as long as a test can take.
var apacheConfig = []string{superDigest, "snapCount=100", "preAllocSize=64", "extendedTypesEnabled=true", "maxSessionTimeout=600000"}

// furnish makes a node of every kind. The ballast makes snapshots slow enough to be fuzzy.
func furnish(t *testing.T, client *zk.Client) {
	t.Helper()
	ctx := patient(t)
	_, err := client.Create(ctx, "/null", nil)
	must(t, err)
	create(t, client, "/empty", "")
	create(t, client, "/café", "ü")
	create(t, client, "/private", "secret", zk.WithACL(zk.DigestACL(zk.PermAll, "owner", "password"), zk.ACL{Perms: zk.PermRead, Scheme: "ip", ID: "10.0.0.0/8"}))
	create(t, client, "/ephemeral", "e", zk.Ephemeral)
	create(t, client, "/ttl", "t", zk.TTL(time.Hour))
	create(t, client, "/container", "", zk.Container)
	create(t, client, "/container/child", "")
	create(t, client, "/queue", "")
	create(t, client, "/queue/item-", "kept", zk.Sequential)
	must(t, client.Delete(ctx, create(t, client, "/queue/item-", "", zk.Sequential).Path, zk.AnyVersion))
	create(t, client, "/zookeeper/quota/queue", "")
	create(t, client, "/zookeeper/quota/queue/zookeeper_limits", "count=100,bytes=-1")
	create(t, client, "/zookeeper/quota/queue/zookeeper_stats", "count=0,bytes=0")
	create(t, client, "/load", "")
	create(t, client, "/ballast", "")
	var ballast []zk.Op
	for i := range 1000 {
		ballast = append(ballast, zk.CreateOp(fmt.Sprint("/ballast/", i), fmt.Append(nil, i)))
	}
	_, err = client.Multi(ctx, ballast...)
	must(t, err)
}

// killUnderLoad returns the last value that was acknowledged as the data of /load.
func killUnderLoad(t *testing.T, e *harness.Ensemble) (acknowledged int64) {
	t.Helper()
	ctx, stop := context.WithCancel(t.Context())
	var writers sync.WaitGroup
	defer writers.Wait()
	defer stop()
	var last atomic.Int64
	for range 3 {
		client := connect(t, e.ConnectString())
		defer client.Detach()
		for range 8 {
			writers.Go(func() {
				for ctx.Err() == nil {
					_ = randomWrite(ctx, client) // Many fail, which Apache logs too.
				}
			})
		}
	}
	counter := connect(t, e.ConnectString())
	defer counter.Detach()
	writers.Go(func() {
		for ctx.Err() == nil {
			if _, err := counter.Set(ctx, "/load", fmt.Append(nil, last.Load()+1), zk.AnyVersion); err == nil {
				last.Add(1)
			}
		}
	})
	writers.Go(func() {
		for ctx.Err() == nil {
			if brief, err := zk.Connect(ctx, e.ConnectString(), zk.SessionTimeout(harness.Patience)); err == nil {
				_, _ = brief.Create(ctx, "/load/brief-", nil, zk.Ephemeral, zk.Sequential)
				detach := context.AfterFunc(ctx, func() { brief.Detach() })
				brief.Close()
				detach()
			}
		}
	})
	harness.Eventually(t, "the load", func() bool { return last.Load() > 60 })
	e.Kill()
	stop()
	return last.Load()
}

func randomWrite(ctx context.Context, client *zk.Client) (err error) {
	path := func() string {
		return fmt.Sprint("/load/", rand.IntN(6), []string{"", "/a", "/b"}[rand.IntN(3)])
	}
	data := fmt.Append(nil, rand.Int())
	switch rand.IntN(8) {
	case 0, 1:
		_, err = client.Create(ctx, path(), data)
	case 2:
		_, err = client.Create(ctx, path(), data, []zk.CreateOption{zk.Ephemeral, zk.TTL(time.Hour)}[rand.IntN(2)])
	case 3, 4:
		err = client.Delete(ctx, path(), zk.AnyVersion)
	case 5:
		_, err = client.Set(ctx, path(), data, zk.AnyVersion)
	case 6:
		_, err = client.SetACL(ctx, path(), []zk.ACL{zk.WorldACL(zk.PermAll), zk.DigestACL(zk.PermRead, "user", string(data))}, zk.AnyVersion)
	default:
		_, err = client.Multi(ctx, zk.CreateOp(path(), data), zk.SetOp(path(), data, zk.AnyVersion), zk.DeleteOp(path(), zk.AnyVersion))
	}
	if errors.Is(err, zk.ErrClosed) {
		<-ctx.Done()
	}
	return err
}
