package server

import (
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"example.com/warren/internal/netio"
)

// deafAfter is how far a poller may fall behind before its clients' pings count as unread.
const deafAfter = 100 * time.Millisecond

// socket is a Socket over a net.Conn. A goroutine reads it, unless a poller can.
type socket struct {
	network   *Network
	conn      *Conn
	raw, pipe net.Conn
	eager     *netio.Eager
	poller    *netio.Poller
	// polled takes the place of raw, pipe and eager, before the first request is read.
	polled    atomic.Pointer[netio.Polled]
	resume    chan struct{}
	closed    chan struct{}
	closeOnce sync.Once

	// These belong to the reader.
	intake        intake
	paused, ended bool

	mu      sync.Mutex
	retired bool
}

// readRequests ends the connection in the end, or leaves that to a poller.
func (s *socket) readRequests(first []byte) {
	s.intake = intake{conn: s.conn, buf: make([]byte, 0, minReadBuffer)}
	s.paused = !s.intake.give(copy(s.intake.room(), first))
	if tcp, plain := s.pipe.(*net.TCPConn); plain && s.poller != nil {
		if polled, err := s.poller.Adopt(tcp, s.poll); err == nil {
			s.polled.Store(polled)
			polled.Start()
			return
		}
	}
	s.end(s.readAndWait())
}

func (s *socket) readAndWait() (cause string) {
	for reader := netio.NewReader(s.pipe); ; {
		for ; s.paused; s.paused = !s.intake.give(0) {
			select {
			case <-s.resume:
			case <-s.closed:
				return ""
			}
		}
		n, err := reader.Read(s.intake.room())
		if n == 0 && err != nil {
			return cutShort(len(s.intake.buf))
		}
		s.paused = !s.intake.give(n)
	}
}

// poll is one step of readAndWait, which never waits. It reports whether another is due at once.
func (s *socket) poll() (more bool) {
	if s.ended {
		return false
	}
	select {
	case <-s.closed:
		s.endSoon("")
		return false
	default:
	}
	if s.paused {
		select {
		case <-s.resume:
			s.paused = !s.intake.give(0)
		default:
		}
		return !s.paused
	}
	n, more, err := s.polled.Load().Read(s.intake.room())
	if err != nil {
		s.endSoon(cutShort(len(s.intake.buf)))
	} else if n > 0 {
		s.paused = !s.intake.give(n)
	}
	return more
}

// endSoon spares the poller, since a connection may have a million watches to forget.
func (s *socket) endSoon(cause string) {
	s.ended = true
	go s.end(cause)
}

// end frees the connection's place before it closes the socket, so a client that sees the end can connect again at once.
func (s *socket) end(cause string) {
	s.conn.Drop(cause)
	s.conn.Closed()
	s.mu.Lock()
	s.retired = true
	s.mu.Unlock()
	if polled := s.polled.Load(); polled != nil {
		polled.Close()
	} else {
		s.raw.Close()
	}
	s.network.sockets.Add(-1)
	s.network.running.Done()
}

func (s *socket) TryWrite(b []byte) int {
	if polled := s.polled.Load(); polled != nil {
		n, _ := polled.TryWrite(b) // An error shows again in WriteLater.
		return n
	}
	return s.eager.TryWrite(b)
}

func (s *socket) WriteLater(b []byte) {
	s.Go(func() {
		var err error
		if polled := s.polled.Load(); polled != nil {
			err = polled.Write(b, s.closed)
		} else {
			_, err = s.pipe.Write(b)
		}
		if err != nil {
			s.conn.Drop("")
		}
		s.conn.Written()
	})
}

func (s *socket) Resume() {
	select {
	case s.resume <- struct{}{}:
	default:
	}
	s.wake()
}

func (s *socket) wake() {
	if polled := s.polled.Load(); polled != nil {
		polled.Wake()
	}
}

func (s *socket) Deaf(now time.Duration) bool {
	polled := s.polled.Load()
	return polled != nil && polled.Lag(now) > deafAfter
}

// Go starts nothing once the connection has ended: Network.Close may be past its wait by then.
func (s *socket) Go(work func()) (started bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.retired {
		s.network.running.Go(work)
	}
	return !s.retired
}

func (s *socket) Then(errand func()) {
	if polled := s.polled.Load(); polled != nil {
		polled.Then(errand)
	} else {
		s.Go(errand)
	}
}

// Close only interrupts the reader and the writer. The reader then calls end.
func (s *socket) Close() {
	s.closeOnce.Do(func() {
		close(s.closed)
		_ = s.raw.SetDeadline(time.Unix(1, 0)) // It fails only if closed already.
		s.wake()
	})
}

// answerWord waits for the client to hang up: closing over its unread newline would reset the connection.
func (s *socket) answerWord(answer []byte) {
	_, _ = s.pipe.Write(answer) // A client that has left needs no answer.
	s.conn.server.conns.remove(s.conn)
	_ = s.raw.SetDeadline(time.Now().Add(250 * time.Millisecond))
	half, ok := s.pipe.(interface{ CloseWrite() error })
	if !ok {
		return
	}
	if err := half.CloseWrite(); err == nil {
		_, _ = io.CopyN(io.Discard, s.raw, 4096)
	}
}
