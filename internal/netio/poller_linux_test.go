package netio

import (
	"bytes"
	"errors"
	"io"
	"net"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

const pieceSize = 100

type pollRig struct {
	*testing.T
	*Poller
	clock    atomic.Int64
	listener *net.TCPListener
}

func (r *pollRig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func newPollRig(t *testing.T) *pollRig {
	r := &pollRig{T: t}
	var err error
	r.Poller, err = NewPoller(func() time.Duration { return time.Duration(r.clock.Load()) })
	r.must(err)
	t.Cleanup(r.Close)
	r.listener, err = net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	r.must(err)
	t.Cleanup(func() { r.listener.Close() })
	return r
}

// connect gives take each piece that is read, and then the error that ends them.
func (r *pollRig) connect(take func([]byte, error)) (client *net.TCPConn, polled *Polled) {
	client, err := net.DialTCP("tcp", nil, r.listener.Addr().(*net.TCPAddr))
	r.must(err)
	r.must(client.SetDeadline(time.Now().Add(time.Minute)))
	accepted, err := r.listener.AcceptTCP()
	r.must(err)
	buf, ended := make([]byte, pieceSize), make(chan struct{})
	polled, err = r.Adopt(accepted, func() bool {
		select {
		case <-ended:
			return false
		default:
		}
		n, more, err := polled.Read(buf)
		if n > 0 || err != nil {
			take(buf[:n], err)
		}
		if err != nil {
			close(ended)
		}
		return more
	})
	r.must(err)
	polled.Start()
	r.Cleanup(func() {
		client.Close()
		<-ended
		polled.Close()
	})
	return client, polled
}

// holdUp keeps the poller in another socket's turn, until the result is called.
func (r *pollRig) holdUp() (release func()) {
	held, released := make(chan struct{}), make(chan struct{})
	client, _ := r.connect(func(piece []byte, _ error) {
		if len(piece) > 0 && onPoller() {
			close(held)
			<-released
		}
	})
	for {
		_, err := client.Write([]byte{1})
		r.must(err)
		select {
		case <-held:
			return func() { close(released) }
		case <-time.After(10 * time.Millisecond):
		}
	}
}

func TestBytesAndTheEndThatComeTogetherAreAllRead(t *testing.T) {
	for _, size := range []int{0, 1, 100, 250, 20_000} {
		r := newPollRig(t)
		var got []byte
		end := make(chan error, 1)
		client, _ := r.connect(func(piece []byte, err error) {
			if got = append(got, piece...); err != nil {
				end <- err
			}
		})
		release := r.holdUp()
		sent := bytes.Repeat([]byte("x"), size)
		_, err := client.Write(sent)
		r.must(errors.Join(err, client.CloseWrite()))
		release()
		if err := <-end; !errors.Is(err, io.EOF) || !bytes.Equal(got, sent) {
			t.Errorf("of %d bytes %d were read, and then %v", size, len(got), err)
		}
	}
}

func TestWriteWaitsForTheReader(t *testing.T) {
	r := newPollRig(t)
	client, polled := r.connect(func([]byte, error) {})
	sent, written := bytes.Repeat([]byte("0123456"), 4<<20), make(chan error)
	go func() { written <- polled.Write(sent, nil) }()
	got := make([]byte, len(sent))
	_, err := io.ReadFull(client, got)
	r.must(errors.Join(err, <-written))
	if !bytes.Equal(got, sent) {
		t.Error("the bytes differ")
	}
	cancel := make(chan struct{})
	close(cancel)
	if err := polled.Write(sent, cancel); !errors.Is(err, net.ErrClosed) {
		t.Errorf("a cancelled write that nobody reads gave %v", err)
	}
}

func TestLagShowsAPollerThatIsHeldUp(t *testing.T) {
	r := newPollRig(t)
	_, polled := r.connect(func([]byte, error) {})
	release := r.holdUp()
	if lag := polled.Lag(time.Hour); lag < time.Hour-time.Second {
		t.Errorf("the lag is %v after an hour", lag)
	}
	release()
	for deadline := time.Now().Add(time.Minute); polled.Lag(time.Hour) != 0; time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("an idle poller lags")
		}
	}
}

// errandClient has an errand run for each byte that it sends. One reports where it runs, and then waits for finish.
type errandClient struct {
	*pollRig
	conn     *net.TCPConn
	inPlace  chan bool
	finished chan struct{}
}

func (r *pollRig) connectWithErrands() *errandClient {
	c := &errandClient{pollRig: r, inPlace: make(chan bool), finished: make(chan struct{})}
	var polled atomic.Pointer[Polled]
	conn, p := r.connect(func(piece []byte, _ error) {
		if len(piece) > 0 {
			polled.Load().Then(func() {
				c.inPlace <- bytes.Contains(debug.Stack(), []byte("(*Poller).woken("))
				<-c.finished
			})
		}
	})
	polled.Store(p)
	c.conn = conn
	return c
}

func (c *errandClient) begin() (inPlace bool) {
	_, err := c.conn.Write([]byte{1})
	c.must(err)
	return <-c.inPlace
}

func (c *errandClient) finish() { c.finished <- struct{}{} }

// beginInPlace may take several tries, since the last errand's goroutine may not be back at its gate.
func (c *errandClient) beginInPlace() {
	for deadline := time.Now().Add(time.Minute); !c.begin(); {
		if c.finish(); time.Now().After(deadline) {
			c.Fatal("an idle poller runs no errand itself")
		}
	}
}

func TestSocketsAreServedWhileErrandsBlock(t *testing.T) {
	r := newPollRig(t)
	first, second, third := r.connectWithErrands(), r.connectWithErrands(), r.connectWithErrands()
	for range 200 {
		first.beginInPlace()
		if secondInPlace, thirdInPlace := second.begin(), third.begin(); secondInPlace || thirdInPlace {
			t.Error("the goroutine that was left with the sockets went on an errand too")
		}
		for _, c := range []*errandClient{first, second, third} {
			c.finish()
		}
	}
}

func TestEveryErrandIsRunWhenManyComeAtOnce(t *testing.T) {
	r := newPollRig(t)
	var clients sync.WaitGroup
	for range 8 {
		c := r.connectWithErrands()
		clients.Go(func() {
			for range 1000 {
				c.begin()
				c.finish()
			}
		})
	}
	clients.Wait() // It hangs if a socket's bytes or an errand are overlooked.
}

func TestAnErrandIsRunThoughItsSocketHasMoreToRead(t *testing.T) {
	r := newPollRig(t)
	c := r.connectWithErrands()
	_, err := c.conn.Write(make([]byte, pieceSize)) // A full buffer may have more behind it.
	r.must(err)
	if inPlace := <-c.inPlace; inPlace {
		t.Error("the rest of the socket waited for it")
	}
	c.finish()
}

func TestASocketWithHeavyOutputIsServedBesideThePoller(t *testing.T) {
	r := newPollRig(t)
	served := make(chan bool, 1)
	client, polled := r.connect(func(piece []byte, _ error) {
		if len(piece) > 0 {
			served <- onPoller()
		}
	})
	askAfter := func(output int) (onPoller bool) {
		written := make(chan error)
		go func() { written <- polled.Write(make([]byte, output), nil) }()
		_, err := io.CopyN(io.Discard, client, int64(output))
		r.must(errors.Join(err, <-written))
		_, err = client.Write([]byte{1})
		r.must(err)
		return <-served
	}
	for range 20 {
		if askAfter(heavyOutput) {
			t.Fatal("the poller served it itself")
		}
		// The goroutine that served the last byte may still be there for the next.
		for deadline := time.Now().Add(time.Minute); !askAfter(100); {
			if time.Now().After(deadline) {
				t.Fatal("the poller does not take it back")
			}
		}
	}
}

// onPoller tells the poller's goroutine from one that serves what it left.
func onPoller() bool { return bytes.Contains(debug.Stack(), []byte("(*Poller).serveReady(")) }
