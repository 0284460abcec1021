package ensemble

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"example.com/warren/internal/proto"
	"example.com/warren/test/harness"
	"example.com/warren/test/wire"
	"example.com/warren/zk"
)

// load is clients that write all the time, each holding an ephemeral node.
type load struct {
	t       *testing.T
	writers []*writer
	stop    func()
}

type writer struct {
	client *zk.Client
	count  atomic.Int64
	acked  []string
}

func startLoad(t *testing.T, members ...*harness.Member) *load {
	t.Helper()
	create(t, members[0], "/load", "")
	l := &load{t: t}
	var running sync.WaitGroup
	ctx, cancel := context.WithCancel(context.Background())
	l.stop = func() { cancel(); running.Wait() }
	for i := range 3 {
		w := &writer{client: connect(t, longSession, members...)}
		_, err := w.client.Create(patient(t), fmt.Sprint("/load/alive", i), nil, zk.Ephemeral)
		must(t, err)
		w.acked = []string{fmt.Sprint("alive", i)}
		l.writers = append(l.writers, w)
		running.Go(func() { w.run(ctx, t, i) })
	}
	t.Cleanup(l.stop)
	l.awaitProgress()
	return l
}

func (w *writer) run(ctx context.Context, t *testing.T, id int) {
	for n := 0; ctx.Err() == nil; n++ {
		node, err := w.client.Create(ctx, fmt.Sprintf("/load/w%d.%d-", id, n), nil, zk.Sequential)
		if err == nil {
			w.acked = append(w.acked, strings.TrimPrefix(node.Path, "/load/"))
			w.count.Add(1)
		} else if ctx.Err() == nil && !errors.Is(err, zk.ErrConnectionLoss) {
			t.Errorf("writer %d: %v", id, err)
			return
		}
		time.Sleep(10 * time.Millisecond)
	}
}

func (l *load) awaitProgress() {
	l.t.Helper()
	for _, w := range l.writers {
		goal := w.count.Load() + 3
		harness.Eventually(l.t, "more writes", func() bool { return w.count.Load() >= goal })
	}
}

// finish checks that each member has every acknowledged write and ephemeral, and no write twice.
func (l *load) finish(members ...*harness.Member) {
	l.t.Helper()
	l.awaitProgress()
	l.stop()
	for _, m := range members {
		names := do(l.t, open(l.t, m), wire.GetChildren("/load", false)).Texts()
		slices.Sort(names)
		for i := 1; i < len(names); i++ {
			if write, _, ok := strings.Cut(names[i], "-"); ok && strings.HasPrefix(names[i-1], write+"-") {
				l.t.Errorf("%v applied %s twice", m, write)
			}
		}
		for _, w := range l.writers {
			for _, name := range w.acked {
				if _, found := slices.BinarySearch(names, name); !found {
					l.t.Fatalf("%v lost %s", m, name)
				}
			}
		}
	}
}

// pipeline is one connection with conditional writes in flight. Each succeeds
// only if all before it were applied exactly once, in order.
type pipeline struct {
	conn *wire.Conn
	path string
	xids []int32
}

func newPipeline(t *testing.T, m *harness.Member) *pipeline {
	t.Helper()
	p := &pipeline{conn: open(t, m), path: fmt.Sprint("/pipeline", m.ID)}
	do(t, p.conn, wire.Create(p.path, nil, proto.ModePersistent))
	return p
}

func (p *pipeline) send(t *testing.T, count int) {
	t.Helper()
	for range count {
		xid, err := p.conn.Send(wire.Build(proto.OpSetData, p.path, []byte("x"), len(p.xids)))
		must(t, err)
		p.xids = append(p.xids, xid)
	}
}

func (p *pipeline) finish(t *testing.T) {
	t.Helper()
	for i, xid := range p.xids {
		if reply, err := p.conn.Await(xid); err != nil || reply.Code != proto.OK {
			t.Fatalf("write %d of %s: %v, %v", i, p.path, reply.Code, err)
		}
	}
	if stat := do(t, p.conn, wire.Exists(p.path, false)).Stat(); int(stat.Version) != len(p.xids) {
		t.Errorf("%s has version %d after %d writes", p.path, stat.Version, len(p.xids))
	}
}
