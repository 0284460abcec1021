package peer

import (
	"context"
	"net"
	"sync"
	"time"
)

const (
	dialTimeout = 2 * time.Second
	// The kernel repeats a lost SYN only after a second. A peer that came back
	// meanwhile would miss an election, so another dial starts every dialAgain.
	dialAgain = 250 * time.Millisecond
)

// connect gives the outcome of whichever dial ends first. Earlier ones go on, for a distant peer's sake.
func connect(ctx context.Context, dial func(context.Context) (net.Conn, error)) (conn net.Conn, err error) {
	ctx, stop := context.WithTimeout(ctx, dialTimeout)
	defer stop()
	var dials sync.WaitGroup
	var first sync.Once
	again := time.NewTicker(dialAgain)
	defer again.Stop()
	for {
		dials.Go(func() {
			opened, cause := dial(ctx)
			first.Do(func() { conn, err, opened = opened, cause, nil })
			if stop(); opened != nil {
				opened.Close()
			}
		})
		select {
		case <-again.C:
		case <-ctx.Done():
			dials.Wait()
			return conn, err
		}
	}
}
