package vfs

import (
	"errors"
	"syscall"
)

// Sync uses fdatasync, which skips the journal commit for a changed mtime.
// Elsewhere os.File.Sync is right as it is: on macOS it uses F_FULLFSYNC.
func (f osFile) Sync() error {
	for {
		if err := syscall.Fdatasync(int(f.Fd())); !errors.Is(err, syscall.EINTR) {
			return pathError("sync", f.Name(), err)
		}
	}
}
