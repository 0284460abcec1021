package recipes_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"sync"

	"example.com/warren/zk"
	"example.com/warren/zk/recipes"
)

// hosts is a connect string, such as "zk1:2181,zk2:2181,zk3:2181".
var hosts string

func connect() *zk.Client {
	client, err := zk.Connect(context.Background(), hosts)
	check(err)
	return client
}

func check(err error) {
	if err != nil {
		log.Panic(err)
	}
}

// ledger is a resource guarded by a lock. It refuses a holder who has been overtaken.
type ledger struct {
	mu      sync.Mutex
	token   int64
	entries int
}

func (l *ledger) append(ctx context.Context, token int64) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if ctx.Err() != nil {
		return context.Cause(ctx)
	} else if token < l.token {
		return recipes.ErrLost
	}
	l.token = token
	l.entries++
	return nil
}

// Three workers take turns. One that may have lost the lock stops, and asks again.
func ExampleLock() {
	ctx := context.Background()
	var book ledger
	var workers sync.WaitGroup
	for range 3 {
		workers.Go(func() {
			client := connect()
			defer client.Close()
			lock := recipes.NewLock(client, "/locks/ledger")
			for {
				hold, err := lock.Acquire(ctx)
				check(err)
				err = book.append(hold.Context(), hold.Token())
				check(hold.Release(ctx))
				if !errors.Is(err, recipes.ErrLost) {
					check(err)
					return
				}
			}
		})
	}
	workers.Wait()
	fmt.Println(book.entries, "entries")
	// Output: 3 entries
}

// The standby takes over when the leader resigns.
func ExampleElection() {
	ctx := context.Background()
	blue, green := connect(), connect()
	defer blue.Close()
	defer green.Close()
	election, standby := recipes.NewElection(blue, "/scheduler"), recipes.NewElection(green, "/scheduler")

	term, err := election.Campaign(ctx, []byte("blue"))
	check(err)
	won := make(chan *recipes.Hold)
	go func() {
		term, err := standby.Campaign(ctx, []byte("green"))
		check(err)
		won <- term
	}()
	leader, err := standby.Leader(ctx)
	check(err)
	fmt.Printf("%s leads\n", leader.Data)

	// A real leader works until term.Context() ends.
	check(term.Release(ctx))
	next := <-won
	leader, err = election.Leader(ctx)
	check(err)
	fmt.Printf("%s leads, with a greater token: %v\n", leader.Data, next.Token() > term.Token())
	check(next.Release(ctx))
	// Output:
	// blue leads
	// green leads, with a greater token: true
}

// An item leaves the queue only when its taker is done with it.
func ExampleQueue() {
	ctx := context.Background()
	client := connect()
	defer client.Close()
	queue := recipes.NewQueue(client, "/jobs")

	jobs := []string{"resize", "encode", "publish"}
	for _, job := range jobs {
		check(queue.Put(ctx, []byte(job)))
	}
	for range jobs {
		item, err := queue.Take(ctx)
		check(err)
		fmt.Printf("%s\n", item.Data)
		check(item.Done(ctx))
	}
	// Output:
	// resize
	// encode
	// publish
}

// A bad edit leaves the last good value in force.
func ExampleConfig() {
	ctx := context.Background()
	client := connect()
	defer client.Close()
	publish := func(text string) {
		for {
			_, err := client.Set(ctx, "/limits", []byte(text), zk.AnyVersion)
			if errors.Is(err, zk.ErrNoNode) {
				_, err = client.Create(ctx, "/limits", []byte(text))
			}
			if !errors.Is(err, zk.ErrConnectionLoss) && !errors.Is(err, zk.ErrNodeExists) {
				check(err)
				return
			}
		}
	}
	publish(`{"Rate": 100}`)

	type limits struct{ Rate int }
	config, err := recipes.NewConfig(ctx, client, "/limits", func(data []byte) (l limits, err error) {
		err = json.Unmarshal(data, &l)
		return l, err
	})
	check(err)
	defer config.Close()
	fmt.Println("rate", config.Get().Rate)

	publish(`{"Rate": 250}`)
	for l, changed := config.Observe(); l.Rate != 250; l, changed = config.Observe() {
		<-changed
	}
	fmt.Println("rate", config.Get().Rate)

	publish(`{"Rate": `)
	for _, changed := config.Observe(); config.Err() == nil; _, changed = config.Observe() {
		<-changed
	}
	fmt.Println("rate", config.Get().Rate, "despite:", errors.Unwrap(errors.Unwrap(config.Err())))
	// Output:
	// rate 100
	// rate 250
	// rate 250 despite: unexpected end of JSON input
}
