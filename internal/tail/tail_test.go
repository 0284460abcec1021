package tail

import (
	"bufio"
	"context"
	"errors"
	"io"
	"strings"
	"testing"
	"time"

	"example.com/warren/test/proxy"
	"example.com/warren/warrentest"
	"example.com/warren/zk"
)

func TestOutlivesItsSession(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	server := warrentest.Start(t)
	c, err := zk.Connect(ctx, server.Hosts())
	if err != nil {
		t.Fatal(err)
	}
	defer c.Close()
	create := func(path string) zk.Node {
		node, err := c.Create(ctx, path, nil)
		if err != nil {
			t.Fatal(err)
		}
		return node
	}
	start := create("/a").Stat.Czxid
	p := proxy.Start(t, server.Hosts())
	reader, writer := io.Pipe()
	var notes strings.Builder
	ended := make(chan error, 1)
	go func() {
		defer writer.Close()
		attempts := 0
		ended <- Run(ctx, Options{
			Hosts: p.Addr(), Path: "/a", Feed: zk.FeedOptions{Recursive: true, Start: zk.After(start)},
			Connect: func(ctx context.Context, hosts string) (*zk.Client, error) {
				if attempts++; attempts == 2 {
					return nil, context.DeadlineExceeded
				}
				return zk.Connect(ctx, hosts)
			},
		}, writer, &notes)
	}()
	lines := bufio.NewScanner(reader)
	expect := func(path string) {
		t.Helper()
		if !lines.Scan() || !strings.HasSuffix(lines.Text(), ` created "`+path+`"`) {
			t.Fatalf("got %q, want %s", lines.Text(), path)
		}
	}
	create("/a/before")
	expect("/a/before")
	p.Refuse()
	server.ExpireSession(p.LastSession())
	create("/a/between")
	p.Heal()
	expect("/a/between")
	cancel()
	if err := <-ended; !errors.Is(err, context.Canceled) || !strings.Contains(notes.String(), "session expired") {
		t.Errorf("ended with %v after %q", err, &notes)
	}
}
