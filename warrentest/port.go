package warrentest

import (
	"log/slog"
	"net"
	"sync"
	"sync/atomic"

	"example.com/warren/internal/netio"
)

// port stays bound while its member is stopped, so that no other program can take it.
type port struct {
	net.Listener
	loan     atomic.Pointer[loan]
	accepted sync.WaitGroup
}

// loan is the port as one run of a member sees it.
type loan struct {
	addr   net.Addr
	conns  chan net.Conn
	closed chan struct{}
	once   sync.Once
}

func openPort() (*port, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	p := &port{Listener: listener}
	p.lend().Close()
	p.accepted.Go(func() {
		netio.AcceptLoop(listener, slog.Default(), func(conn net.Conn) {
			l := p.loan.Load()
			select {
			case l.conns <- conn:
			case <-l.closed:
				conn.Close()
			}
		})
	})
	return p, nil
}

func (p *port) lend() net.Listener {
	l := &loan{addr: p.Addr(), conns: make(chan net.Conn), closed: make(chan struct{})}
	p.loan.Store(l)
	return l
}

func (p *port) close() {
	if p != nil {
		p.Close()
		p.accepted.Wait()
	}
}

func (l *loan) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *loan) Close() error {
	l.once.Do(func() { close(l.closed) })
	return nil
}

func (l *loan) Addr() net.Addr { return l.addr }
