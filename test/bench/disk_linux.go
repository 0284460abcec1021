package main

import (
	"fmt"
	"os"
	"syscall"
)

// checkDisk refuses a file system in memory, where a sync costs nothing.
func checkDisk(dir string) error {
	const tmpfs = 0x01021994
	if dir == "" {
		dir = os.TempDir()
	}
	var fs syscall.Statfs_t
	if err := syscall.Statfs(dir, &fs); err != nil {
		return fmt.Errorf("-dir %s: %w", dir, err)
	}
	if fs.Type == tmpfs {
		return fmt.Errorf("%s is in memory, so writes would not be durable: name a directory on a disk with -dir", dir)
	}
	return nil
}
