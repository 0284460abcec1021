package peer

import (
	"context"
	"errors"
	"io"
	"net"
	"testing"
	"testing/synctest"
	"time"
)

func TestPeerThatReturnsIsReachedBeforeTheKernelTriesAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		conn, err := connect(t.Context(), func(ctx context.Context) (net.Conn, error) {
			if time.Since(began) < 300*time.Millisecond {
				<-ctx.Done()
				return nil, ctx.Err()
			}
			near, _ := net.Pipe()
			return near, nil
		})
		if took := time.Since(began); conn == nil || err != nil || took != 2*dialAgain {
			t.Errorf("got %v, %v after %v", conn, err, took)
		}
	})
}

func TestDistantPeerKeepsItsFirstConnectionOnly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ends := make(chan [2]net.Conn, 10)
		conn, err := connect(t.Context(), func(context.Context) (net.Conn, error) {
			time.Sleep(dialAgain + time.Millisecond)
			near, far := net.Pipe()
			ends <- [2]net.Conn{near, far}
			return near, nil
		})
		if first := <-ends; conn != first[0] || err != nil {
			t.Fatalf("got %v, %v", conn, err)
		}
		if _, err := (<-ends)[1].Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
			t.Errorf("the second connection was not closed: %v", err)
		}
	})
}

func TestDialsEndTogether(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		_, err := connect(t.Context(), func(ctx context.Context) (net.Conn, error) {
			<-ctx.Done()
			return nil, ctx.Err()
		})
		if took := time.Since(began); !errors.Is(err, context.DeadlineExceeded) || took != dialTimeout {
			t.Errorf("got %v after %v", err, took)
		}
	})
}
