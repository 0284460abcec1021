package store

import (
	"io"

	"example.com/warren/internal/vfs"
)

// Exists reports whether dir holds any file of a store, intact or not.
func Exists(dir string) bool {
	s := Store{opts: Options{FS: vfs.OS, DataDir: dir, LogDir: dir}}
	files, _ := s.listFiles() // What cannot be listed cannot be opened, and Open says why.
	return len(files) > 0
}

// IsSnapshot reports whether r begins as a snapshot file does.
func IsSnapshot(r io.Reader) bool {
	magic := make([]byte, len(snapshotMagic))
	_, err := io.ReadFull(r, magic)
	return err == nil && string(magic) == snapshotMagic
}
