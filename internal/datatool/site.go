// Package datatool moves data into, out of and between Warren's directories:
// adoption, import, export, backup, restore, recovery and inspection.
//
// Invariant: nothing here deletes or rewrites data. What has to make way is
// renamed, and only when the caller says force.
package datatool

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"math"
	"os"
	"path/filepath"
	"slices"
	"time"

	"example.com/warren/internal/apache"
	"example.com/warren/internal/config"
	"example.com/warren/internal/replica"
	"example.com/warren/internal/store"
	"example.com/warren/internal/vfs"
)

// ownSubdir holds the store, below dataDir and dataLogDir.
const ownSubdir = "warren"

// Site is where one server keeps its files.
type Site struct {
	DataDir, DataLogDir string
	Apache              apache.Options
}

// SiteOf is the site of a configured server.
func SiteOf(cfg *config.Config) Site {
	return Site{
		DataDir: cfg.DataDir, DataLogDir: cmp.Or(cfg.DataLogDir, cfg.DataDir),
		Apache: apache.Options{IgnoreDigest: !cfg.CheckApacheDigest, TrustEmpty: cfg.TrustEmptySnapshot},
	}
}

// Locate finds a site from its zoo.cfg or its dataDir, which need not exist yet.
// A dataLogDir that is not empty overrides.
func Locate(path, dataLogDir string) (Site, error) {
	site := Site{DataDir: above(path), DataLogDir: above(path)}
	if info, err := os.Stat(path); err == nil && !info.IsDir() || err != nil && filepath.Ext(path) == ".cfg" {
		cfg, err := config.Load(path, nil, os.Environ())
		if err != nil {
			return Site{}, err
		}
		site = SiteOf(cfg)
	}
	if dataLogDir != "" {
		site.DataLogDir = above(dataLogDir)
	}
	return site, nil
}

// above lets people name the subdirectory that they see the files in.
func above(dir string) string {
	dir = filepath.Clean(dir)
	if filepath.Base(dir) == apache.Subdir || filepath.Base(dir) == ownSubdir && store.Exists(dir) {
		return filepath.Dir(dir)
	}
	return dir
}

func (s Site) ownDirs() []string {
	return slices.Compact([]string{filepath.Join(s.DataDir, ownSubdir), filepath.Join(s.DataLogDir, ownSubdir)})
}

func (s Site) scanApache() (*apache.Dir, error) { return apache.Scan(s.DataDir, s.DataLogDir) }

func (s Site) openStore(log *slog.Logger) (*store.Store, *store.Recovered, error) {
	st, recovered, err := store.OpenReadOnly(store.Options{
		DataDir: filepath.Join(s.DataDir, ownSubdir), LogDir: filepath.Join(s.DataLogDir, ownSubdir), Logger: log,
	})
	switch {
	case errors.Is(err, store.ErrLocked):
		return nil, nil, fmt.Errorf("%s is %w; stop the server first, or use `warren backup`", s.DataDir, store.ErrLocked)
	case errors.Is(err, fs.ErrNotExist) && slices.ContainsFunc(s.ownDirs(), store.Exists):
		return nil, nil, fmt.Errorf("%w: %w", store.ErrDamaged, err)
	case errors.Is(err, fs.ErrNotExist):
		return nil, nil, fmt.Errorf("%s %w", s.DataDir, errNoData)
	case err != nil:
		return nil, nil, err
	case recovered.Snapshot.Index == 0:
		st.Close()
		return nil, nil, fmt.Errorf("%s %w", s.DataDir, errNoData)
	}
	return st, recovered, nil
}

var errNoData = errors.New("holds no Warren data")

// replay rebuilds a stopped server's state from its whole log. The stored
// commit index can trail acknowledged writes, so it is no place to stop.
func (s Site) replay(c *Console, observer replica.Observer) (*replica.Ledger, *store.Recovered, error) {
	defer c.end()
	st, recovered, err := s.openStore(slog.New(slog.NewTextHandler(c.Err, &slog.HandlerOptions{Level: slog.LevelWarn})))
	if err != nil {
		return nil, nil, err
	}
	defer st.Close()
	c.begin("reading "+s.DataDir, -1, false)
	ledger, err := replica.Replay(st, recovered, math.MaxUint64, observer)
	return ledger, recovered, err
}

// hasOwnData counts damaged data too. It fails if the server is running.
func (s Site) hasOwnData() (bool, error) {
	st, _, err := s.openStore(nil)
	switch {
	case err == nil:
		return true, st.Close()
	case errors.Is(err, errNoData):
		return false, nil
	case errors.Is(err, store.ErrDamaged):
		return true, nil
	}
	return false, err
}

// startOver makes the server blank, with the seed that prepare leaves. It keeps
// a server from starting meanwhile. The seed comes first, so that no crash
// leaves a server that would start empty.
func (s Site) startOver(out io.Writer, prepare func() error) error {
	dirs := slices.DeleteFunc(s.ownDirs(), func(dir string) bool { return !exists(dir) })
	lock, err := vfs.OS.Lock(dirs...)
	if err != nil {
		return err
	}
	defer lock.Close()
	if err := vfs.OS.MkdirAll(s.DataDir); err != nil {
		return err
	}
	if err := prepare(); err != nil {
		return err
	}
	return setAside(out, dirs...)
}

// setAside renames those of the paths that exist.
func setAside(out io.Writer, paths ...string) error {
	stamp := ".replaced-" + time.Now().UTC().Format("20060102T150405.000")
	for _, path := range paths {
		if err := os.Rename(path, path+stamp); errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return err
		}
		if err := vfs.OS.SyncDir(filepath.Dir(path)); err != nil {
			return err
		}
		fmt.Fprintf(out, "Kept the old %s as %s\n", path, path+stamp)
	}
	return nil
}

// draftBeside makes a private directory. Under a fixed name a draft could
// overwrite somebody's file, and inherit its mode.
func draftBeside(path string) (string, error) {
	return os.MkdirTemp(filepath.Dir(path), filepath.Base(path)+".draft-")
}

// exists errs on the side of yes, so that the next step reports what is wrong.
func exists(path string) bool {
	_, err := os.Lstat(path)
	return !errors.Is(err, fs.ErrNotExist)
}

func removeDurably(path string) error {
	if !exists(path) {
		return nil
	}
	if err := os.Remove(path); err != nil {
		return err
	}
	return vfs.OS.SyncDir(filepath.Dir(path))
}
