package netio

import (
	"errors"
	"os"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

// gate is where one goroutine waits for an epoll. Go's scheduler waits on the gate and not on
// the epoll itself, so that shutting it spares the goroutine, and opening it wakes no thread.
type gate struct {
	file      *os.File
	fd, epoll int
	// unattended is set while the goroutine is on an errand.
	unattended atomic.Bool
}

// newGate leaves it shut.
func newGate(epoll int) (*gate, error) {
	fd, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return nil, err
	}
	err = errors.Join(unix.SetNonblock(fd, true), unix.EpollCtl(fd, unix.EPOLL_CTL_ADD, epoll, &unix.EpollEvent{}))
	g := &gate{file: os.NewFile(uintptr(fd), "poller"), fd: fd, epoll: epoll}
	if err = errors.Join(err, g.file.SetReadDeadline(time.Time{})); err != nil { // That fails unless Go can wait on it.
		return nil, errors.Join(err, g.file.Close())
	}
	return g, nil
}

// open may wake nobody for what came before it, so the caller must look at the epoll once more.
func (g *gate) open() { g.admit(unix.EPOLLIN) }

func (g *gate) shut() { g.admit(0) }

func (g *gate) admit(events uint32) {
	_ = unix.EpollCtl(g.fd, unix.EPOLL_CTL_MOD, g.epoll, &unix.EpollEvent{Events: events}) // Changing an entry cannot fail.
}

// attend calls woken whenever the epoll may have become ready, until dismiss.
func (g *gate) attend(woken func()) {
	raw, _ := g.file.SyscallConn() // It fails only for a nil file.
	// All happens within one Read, since each new one forgets that the gate has become ready.
	_ = raw.Read(func(uintptr) bool {
		woken()
		return false
	})
}

func (g *gate) dismiss() {
	_ = g.file.SetReadDeadline(time.Unix(1, 0)) // It worked in newGate.
}
