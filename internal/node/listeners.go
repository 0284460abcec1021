package node

import (
	"fmt"
	"net"
	"strconv"

	"example.com/warren/internal/config"
)

// Listeners are a server's ports. Those left nil are opened from the settings.
type Listeners struct {
	Client, SecureClient, Peer, Admin, Metrics net.Listener
}

func (l *Listeners) open(cfg *config.Config) error {
	if err := listen(&l.Client, cfg.ClientAddr, "stop what is using it, or set another clientPort"); err != nil {
		return err
	}
	if err := listen(&l.SecureClient, cfg.SecureClientAddr, "stop what is using it, or set another secureClientPort"); err != nil {
		return err
	}
	self, ok := cfg.Self()
	if !ok {
		return nil
	}
	addr := self.PeerAddr()
	if cfg.ListenOnAllIPs {
		addr = ":" + strconv.Itoa(self.PeerPort)
	}
	return listen(&l.Peer, addr, fmt.Sprintf(
		"this is the address of server.%d; check that myid is right, and not a duplicate of a running server's", self.ID))
}

func listen(listener *net.Listener, addr, advice string) (err error) {
	if *listener == nil && addr != "" {
		if *listener, err = net.Listen("tcp", addr); err != nil {
			return fmt.Errorf("%w; %s", err, advice)
		}
	}
	return nil
}

func (l *Listeners) close() {
	for _, listener := range []net.Listener{l.Client, l.SecureClient, l.Peer, l.Admin, l.Metrics} {
		if listener != nil {
			listener.Close()
		}
	}
}
