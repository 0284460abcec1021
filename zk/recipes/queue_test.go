package recipes_test

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"
	"sync"
	"testing"

	"example.com/warren/internal/proto"
	"example.com/warren/test/proxy"
	"example.com/warren/zk"
	"example.com/warren/zk/recipes"
)

func TestAnUnfinishedItemReturnsToItsPlace(t *testing.T) {
	onEach(t, func(s *site) {
		queue := recipes.NewQueue(s.direct, "/q")
		for _, job := range []string{"a", "b", "c"} {
			check(queue.Put(s.ctx, []byte(job)))
		}
		take := func(want string) *recipes.Item {
			s.Helper()
			item := must(queue.Take(s.ctx))
			wantEqual(s, string(item.Data), want)
			return item
		}
		p := s.peer()
		abandoned := must(recipes.NewQueue(p.Client, "/q").Take(s.ctx))
		released := take("b")
		check(released.Release(s.ctx))
		s.wantErr(released.Done(s.ctx), recipes.ErrLost)
		take("b")
		item := take("c")
		check(item.Done(item.Context()))

		waiter := begin(s.ctx, queue.Take)
		s.awaitChildren("/q/takers", 1)
		s.expire(p)
		item = must(waiter.wait())
		wantEqual(s, string(item.Data), "a")
		wantEqual(s, item.Token() > abandoned.Token(), true)
		s.wantErr(abandoned.Done(s.ctx), zk.ErrSessionExpired)
	})
}

func TestAPutWakesOnlyTheFirstTaker(t *testing.T) {
	onEach(t, func(s *site) {
		queue := recipes.NewQueue(s.direct, "/q")
		head := begin(s.ctx, queue.Take)
		s.awaitChildren("/q/takers", 1)
		var l line[*recipes.Item]
		for range 3 {
			l.join(s, func(c *zk.Client) func(context.Context) (*recipes.Item, error) { return recipes.NewQueue(c, "/q").Take })
		}
		for i, taker := range append([]*pending[*recipes.Item]{head}, l.calls...) {
			l.wantAsleep(s, i)
			check(queue.Put(s.ctx, []byte{byte(i)}))
			wantSlice(s, must(taker.wait()).Data, byte(i))
		}
	})
}

// A producer could not tell from the items whether this put happened.
func TestAnItemTakenBeforeItsPutIsAnsweredIsNotPutAgain(t *testing.T) {
	onEach(t, func(s *site) {
		s.create("/q", "/q/items")
		taken := make(chan struct{})
		first := true
		p := s.peer()
		p.proxy.DropReply(proxy.Ops(proto.OpMulti))
		p.proxy.DropRequest(func(r proxy.Request) bool {
			if r.Op == proto.OpMulti && first {
				first = false
				<-taken
			}
			return false
		})
		put := beginErr(s.ctx, func(ctx context.Context) error { return recipes.NewQueue(p.Client, "/q").Put(ctx, nil) })
		check(must(recipes.NewQueue(s.direct, "/q").Take(s.ctx)).Done(s.ctx))
		close(taken)
		must(put.wait())
		wantSlice(s, s.children("/q/items"))
	})
}

// together runs work on several peers, each of which loses the replies of some transactions.
func together(s *site, peers int, work func(i int, c *zk.Client)) {
	var wg sync.WaitGroup
	for i := range peers {
		p, seen := s.peer(), 0
		for range 3 {
			p.proxy.DropReply(func(r proxy.Request) bool {
				seen++
				return r.Op == proto.OpMulti && seen%2 == 0
			})
		}
		wg.Go(func() { work(i, p.Client) })
	}
	wg.Wait()
}

func TestEveryItemIsTakenOnce(t *testing.T) {
	onEach(t, func(s *site) {
		const each = 15
		var taken sync.Map
		together(s, 6, func(i int, c *zk.Client) {
			queue := recipes.NewQueue(c, "/q")
			for n := range each {
				if i%2 == 0 {
					check(queue.Put(s.ctx, fmt.Append(nil, i, n)))
					continue
				}
				item := must(queue.Take(s.ctx))
				if _, again := taken.LoadOrStore(string(item.Data), true); again {
					s.Errorf("item %s came twice", item.Data)
				}
				check(item.Done(s.ctx))
			}
		})
		wantSlice(s, s.children("/q/items"))
	})
}

func TestEveryAddCountsOnce(t *testing.T) {
	onEach(t, func(s *site) {
		const peers, each = 4, 15
		sums := make([]int64, peers*each)
		together(s, peers, func(i int, c *zk.Client) {
			for n := range each {
				sums[i*each+n] = must(recipes.NewCounter(c, "/n").Add(s.ctx, 1))
			}
		})
		slices.Sort(sums)
		for i, sum := range sums {
			wantEqual(s, sum, int64(i+1))
		}
		wantEqual(s, string(must(s.direct.Get(s.ctx, "/n")).Data), "60")
	})
}

func TestCounterReadsTypedTextAndRefusesTheRest(t *testing.T) {
	onEach(t, func(s *site) {
		counter := recipes.NewCounter(s.direct, "/n")
		wantEqual(s, must(counter.Get(s.ctx)), 0)
		must(s.direct.Create(s.ctx, "/n", []byte(" 41\r\n")))
		wantEqual(s, must(counter.Add(s.ctx, 1)), 42)
		s.wantErr(errOf(counter.Add(s.ctx, math.MaxInt64)), strconv.ErrRange)
		wantEqual(s, must(counter.Add(s.ctx, -43)), -1)
		s.wantErr(errOf(counter.Add(s.ctx, math.MinInt64)), strconv.ErrRange)
		must(s.direct.Set(s.ctx, "/n", []byte("many"), zk.AnyVersion))
		s.wantErr(errOf(counter.Add(s.ctx, 1)), strconv.ErrSyntax)
	})
}
