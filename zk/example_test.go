package zk_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"example.com/warren/zk"
)

// exampleHosts is the connect string of a server that lives as long as the tests.
var exampleHosts string

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func Example() {
	ctx := context.Background()
	c, err := zk.Connect(ctx, exampleHosts)
	check(err)
	defer c.Close()

	node, err := c.Create(ctx, "/greeting", []byte("hello"))
	check(err)
	_, err = c.Set(ctx, "/greeting", []byte("goodbye"), node.Stat.Version)
	check(err)
	_, err = c.Set(ctx, "/greeting", []byte("too late"), node.Stat.Version)
	fmt.Println(errors.Is(err, zk.ErrBadVersion), err)
	check(c.Delete(ctx, "/greeting", zk.AnyVersion))
	// Output: true zk: set /greeting: version does not match
}

func ExampleClient_Multi() {
	ctx := context.Background()
	c, err := zk.Connect(ctx, exampleHosts)
	check(err)
	defer c.Close()

	_, err = c.Multi(ctx, zk.CreateOp("/order", nil), zk.DeleteOp("/stock", zk.AnyVersion))
	fmt.Println(err)
	stat, err := c.Exists(ctx, "/order")
	check(err)
	fmt.Println("order exists:", stat != nil)
	// Output:
	// zk: multi delete /stock: node does not exist
	// order exists: false
}

func ExampleClient_Async() {
	ctx := context.Background()
	c, err := zk.Connect(ctx, exampleHosts)
	check(err)
	defer c.Close()

	c.Async().Create(ctx, "/counter", nil, nil, zk.Ephemeral)
	for i := range 1000 {
		c.Async().Set(ctx, "/counter", fmt.Append(nil, i), zk.AnyVersion, func(_ zk.Stat, err error) { check(err) })
	}
	node, err := c.Async().Get(ctx, "/counter", nil).Wait()
	check(err)
	fmt.Println(string(node.Data))
	// Output: 999
}

func ExampleClient_Watch() {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel() // Ends the watch.
	c, err := zk.Connect(ctx, exampleHosts)
	check(err)
	defer c.Close()

	events, err := c.Watch(ctx, "/service", zk.WatchRecursive)
	check(err)
	_, err = c.Create(ctx, "/service", nil, zk.Ephemeral)
	check(err)
	event := <-events
	fmt.Println(event.Type, event.Path)
	// Output: created /service
}

func ExampleClient_Changes() {
	ctx := context.Background()
	c, err := zk.Connect(ctx, exampleHosts)
	check(err)
	defer c.Close()

	node, err := c.Create(ctx, "/colour", []byte("red"), zk.Ephemeral)
	check(err)
	_, err = c.Multi(ctx, zk.SetOp("/colour", []byte("green"), 0), zk.SetOp("/colour", []byte("blue"), 1))
	check(err)
	for txn, err := range c.Changes(ctx, "/colour", zk.FeedOptions{Start: zk.After(node.Stat.Mzxid)}) {
		check(err)
		for _, change := range txn.Changes {
			fmt.Println(change.Type, change.Path, string(change.Data))
		}
		if len(txn.Changes) > 0 {
			break
		}
	}
	// Output:
	// dataChanged /colour green
	// dataChanged /colour blue
}
