package auth

import (
	"fmt"
	"log/slog"
	"os"
	"slices"
	"sync"
)

const maxStoreBytes = 16 << 20

// A reloader holds what was built from some files, and builds it again when it is
// asked for after they have changed. A stat costs little beside a handshake, and
// there is no goroutine to stop.
type reloader[T any] struct {
	log   *slog.Logger
	paths []string
	load  func() (T, error)

	mu      sync.Mutex
	seen    []os.FileInfo // nil where a file was missing
	current T
}

// newReloader skips empty paths.
func newReloader[T any](log *slog.Logger, load func() (T, error), paths ...string) (*reloader[T], error) {
	r := &reloader[T]{log: log, load: load, paths: slices.DeleteFunc(paths, func(path string) bool { return path == "" })}
	return r, r.reload(r.stat())
}

// get keeps the old value if the new files are bad, and says so once per change.
func (r *reloader[T]) get() T {
	r.mu.Lock()
	defer r.mu.Unlock()
	if now := r.stat(); !slices.EqualFunc(now, r.seen, unchanged) {
		if err := r.reload(now); err != nil {
			r.log.Error("changed credentials are unusable; keeping the old ones", "cause", err)
		} else {
			r.log.Info("reloaded credentials", "files", r.paths)
		}
	}
	return r.current
}

func (r *reloader[T]) reload(files []os.FileInfo) error {
	r.seen = files
	for i, file := range files {
		if file != nil && (!file.Mode().IsRegular() || file.Size() > maxStoreBytes) {
			return fmt.Errorf("%s: want a plain file of at most %d bytes", r.paths[i], maxStoreBytes)
		}
	}
	loaded, err := r.load()
	if err == nil {
		r.current = loaded
	}
	return err
}

func (r *reloader[T]) stat() []os.FileInfo {
	files := make([]os.FileInfo, len(r.paths))
	for i, path := range r.paths {
		// A missing file is reported by load.
		files[i], _ = os.Stat(path)
	}
	return files
}

func unchanged(a, b os.FileInfo) bool {
	if a == nil || b == nil {
		return a == b
	}
	return os.SameFile(a, b) && a.Size() == b.Size() && a.ModTime().Equal(b.ModTime()) && a.Mode() == b.Mode()
}
