package store

import (
	"errors"
	"fmt"
	"io"
	"path/filepath"

	"example.com/warren/internal/vfs"
)

// syncEvery bounds the unsynced bytes of a big file: the log's syncs queue
// behind their flush.
const syncEvery = 2 << 20

const tempSuffix = ".tmp"

// errUnsettled marks a replacement that is visible but may not survive a power cut.
var errUnsettled = errors.New("the file was replaced but its directory was not synced")

// WriteFileAtomic durably replaces the file at path. After a crash it holds its
// old or its new contents.
func WriteFileAtomic(fs vfs.FS, path string, write func(io.Writer) error) error {
	temp := path + tempSuffix
	w, err := createFile(fs, temp)
	if err != nil {
		return err
	}
	if err = write(w); err == nil {
		err = w.finish()
	}
	if err == nil {
		err = fs.Rename(temp, path)
	}
	if err != nil {
		w.discard()
		return err
	}
	if err := fs.SyncDir(filepath.Dir(path)); err != nil {
		return fmt.Errorf("%w: %w", errUnsettled, err)
	}
	return nil
}

// fileWriter writes a new file from start to end. Its first error sticks.
type fileWriter struct {
	fs           vfs.FS
	path         string
	file         vfs.File
	size, synced int64
	err          error
}

func createFile(fs vfs.FS, path string) (*fileWriter, error) {
	file, err := fs.Create(path)
	if err != nil {
		return nil, err
	}
	return &fileWriter{fs: fs, path: path, file: file}, nil
}

func (w *fileWriter) Write(p []byte) (n int, err error) {
	if w.err != nil {
		return 0, w.err
	}
	n, w.err = w.file.WriteAt(p, w.size)
	w.size += int64(n)
	if w.size-w.synced >= syncEvery {
		return n, w.sync()
	}
	return n, w.err
}

func (w *fileWriter) sync() error {
	if w.err == nil {
		w.synced, w.err = w.size, w.file.Sync()
	}
	return w.err
}

// finish syncs and closes the file.
func (w *fileWriter) finish() error {
	if err := w.sync(); err != nil {
		return err
	}
	return w.file.Close()
}

// publish makes the file and its name durable, ready for a manifest to name it.
func (w *fileWriter) publish() error {
	if err := w.finish(); err != nil {
		return err
	}
	return w.fs.SyncDir(filepath.Dir(w.path))
}

// discard removes the file. If that fails, the next Open does it.
func (w *fileWriter) discard() {
	_ = w.file.Close()
	_ = w.fs.Remove(w.path)
}
