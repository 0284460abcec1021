package server

import (
	"bytes"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"

	"example.com/warren/internal/netio"
)

// Network connects a Server to real sockets.
type Network struct {
	Server *Server
	// Word answers a four-letter word, or reports that there is no such word.
	// Rest is the connection, for a word with an argument.
	Word func(word string, rest net.Conn) (answer []byte, known bool)
	// MaxSockets, if set, is how many file descriptors the clients may take.
	MaxSockets int

	sockets   atomic.Int64
	mu        sync.Mutex
	closed    bool
	listeners []net.Listener
	running   sync.WaitGroup
	// pollers read the plain TCP connections, where the system has them. Any other connection has a goroutine.
	pollers []*netio.Poller
}

const maxPollers = 8

// Port says what a listener speaks. With both fields set it takes either.
type Port struct {
	Plain bool
	TLS   *tls.Config
	// Secured is the TLS session of a client whose bytes the caller has decrypted already.
	Secured *tls.ConnectionState
}

// Listen serves the listener's connections in the background, until Close.
func (n *Network) Listen(listener net.Listener, port Port) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.listeners = append(n.listeners, listener)
	for port.Plain && len(n.pollers) < min(halfOfProcessors(), maxPollers) {
		poller, err := netio.NewPoller(n.Server.opts.Clock.Now)
		if err != nil {
			break
		}
		n.pollers = append(n.pollers, poller)
	}
	n.running.Go(func() {
		netio.AcceptLoop(listener, n.Server.opts.Logger, func(conn net.Conn) {
			remote := conn.RemoteAddr().(*net.TCPAddr).AddrPort()
			n.Serve(conn, netip.AddrPortFrom(remote.Addr().Unmap(), remote.Port()), port)
		})
	})
}

// Serve serves one connection in the background, as coming from remote.
func (n *Network) Serve(conn net.Conn, remote netip.AddrPort, port Port) {
	s := &socket{
		network: n, raw: conn, pipe: conn, eager: netio.NewEager(conn),
		resume: make(chan struct{}, 1), closed: make(chan struct{}),
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	switch {
	case n.closed:
	case n.MaxSockets > 0 && n.sockets.Load() >= int64(n.MaxSockets):
		n.Server.refuse(remote, fmt.Errorf("%d connections take all the file descriptors that can be spared; raise `ulimit -n`", n.MaxSockets))
	default:
		s.conn = n.Server.Accept(s, remote)
	}
	if s.conn == nil {
		conn.Close()
		return
	}
	if port.Secured != nil {
		s.conn.Secure(port.Secured)
	}
	if len(n.pollers) > 0 {
		s.poller = n.pollers[s.conn.token%uint64(len(n.pollers))]
	}
	n.sockets.Add(1)
	n.running.Add(1) // Until s.end.
	go func() {
		if first, cause := n.introduce(s, port); first != nil {
			s.readRequests(first)
		} else {
			s.end(cause)
		}
	}()
}

// StopListening refuses new connections.
func (n *Network) StopListening() {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.closed = true
	for _, listener := range n.listeners {
		listener.Close()
	}
}

// Close ends every connection and waits for their goroutines.
func (n *Network) Close() {
	n.StopListening()
	n.Server.DropConnections()
	n.running.Wait()
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, poller := range n.pollers {
		poller.Close()
	}
	n.pollers = nil
}

// introduce finds out what a connection speaks, and returns the first bytes of its first request.
// If there is none to come, it returns the cause if that is worth logging.
func (n *Network) introduce(s *socket, port Port) (first []byte, cause string) {
	first = make([]byte, 4)
	if got, err := io.ReadFull(s.pipe, first); err != nil {
		return nil, cutShort(got)
	}
	const tlsHandshake = 0x16
	switch {
	case first[0] == tlsHandshake && port.TLS != nil:
		secure := tls.Server(replayConn{s.raw, io.MultiReader(bytes.NewReader(bytes.Clone(first)), s.raw)}, port.TLS)
		if err := secure.Handshake(); err != nil {
			return nil, "its TLS handshake failed: " + err.Error()
		}
		s.pipe, s.eager = secure, netio.NewEager(secure)
		s.conn.Secure(new(secure.ConnectionState()))
		if got, err := io.ReadFull(secure, first); err != nil {
			return nil, cutShort(got)
		}
	case first[0] == tlsHandshake:
		return nil, "it speaks TLS, but this port does not; use secureClientPort or client.portUnification"
	case !port.Plain:
		return nil, "it speaks plaintext on the TLS port"
	}
	if first[0] >= 'a' && first[0] <= 'z' && n.Word != nil {
		answer, known := n.Word(string(first), s.pipe)
		if !known {
			return nil, fmt.Sprintf("%q is not a four-letter word", first)
		}
		s.answerWord(answer)
		return nil, ""
	}
	return first, ""
}

func cutShort(bytes int) string {
	if bytes == 0 {
		return ""
	}
	return fmt.Sprintf("it hung up %d bytes into a frame", bytes)
}

// replayConn gives back the bytes that were read to tell TLS from plaintext.
type replayConn struct {
	net.Conn
	reader io.Reader
}

func (c replayConn) Read(b []byte) (int, error) { return c.reader.Read(b) }
