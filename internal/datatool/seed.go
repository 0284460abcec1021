package datatool

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"

	"example.com/warren/internal/apache"
	"example.com/warren/internal/replica"
	"example.com/warren/internal/store"
	"example.com/warren/internal/vfs"
)

// Both files lie outside warren/, so that they outlast its loss or replacement.
func (s Site) seedPath() string   { return filepath.Join(s.DataDir, "warren.seed") }
func (s Site) markerPath() string { return filepath.Join(s.DataDir, "warren.marker") }

const markerFormat = 1

// marker says that the server has had data of its own, which makes Apache's files stale.
type marker struct {
	Format int `json:"format"`
	// ApacheLog names Apache's newest log at that time. A later one means that Apache has run again.
	ApacheLog int64 `json:"apacheLog"`
}

// readMarker gives nil if there is none.
func (s Site) readMarker() (*marker, error) {
	text, err := os.ReadFile(s.markerPath())
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	var m marker
	if json.Unmarshal(text, &m) != nil || m.Format != markerFormat {
		return nil, fmt.Errorf("%s is damaged or from a later release; move it and %s out of the directory if Apache's files are stale", s.markerPath(), apache.Subdir)
	}
	return &m, nil
}

// Founding is what a starting server may found an ensemble from.
type Founding struct {
	// Seed is nil for a server that has data of its own, or nothing to offer.
	Seed *replica.Seed
	// JoinOnly is set for a server that lost its own data and has only stale files of Apache's.
	JoinOnly bool

	site      Site
	apacheLog int64
}

// Prepare looks at what lies beside a server's store, which the caller has locked.
// Until Settled it changes nothing that a repeat would miss.
func (s Site) Prepare(blank, standalone bool, log *slog.Logger) (*Founding, error) {
	dir, err := s.scanApache()
	if err != nil {
		return nil, err
	}
	f := &Founding{site: s, apacheLog: dir.NewestLog()}
	var m *marker
	if !dir.Empty() {
		if m, err = s.readMarker(); err != nil {
			return nil, err
		}
	}
	apacheRanAgain := m != nil && dir.NewestLog() > m.ApacheLog
	switch {
	case !blank && apacheRanAgain:
		return nil, fmt.Errorf("Apache has written to %s since Warren took over, so there are two histories; "+ //nolint:staticcheck // A name.
			"to go on from Apache's, run `warren import --force` on this server; to go on from Warren's, move %s away",
			s.DataLogDir, apache.Subdir)
	case !blank:
		return f, nil
	case exists(s.seedPath()):
		log.Info("reading the data to found the ensemble from", "file", s.seedPath())
		f.Seed, err = s.readSeed()
	case dir.Empty():
		if standalone && exists(s.markerPath()) {
			log.Warn("this server's earlier data is gone, so it starts empty; if that is not meant, stop it and run `warren restore`",
				"dir", s.ownDirs()[0])
		}
	case m == nil || apacheRanAgain:
		f.Seed, err = s.adopt(dir, standalone, log)
	case standalone:
		return nil, fmt.Errorf("this server's data in %s is gone, and Apache's files beside it are from before Warren took over; "+
			"run `warren restore` with a backup, or `warren import --force` to go back to those files", s.ownDirs()[0])
	default:
		f.JoinOnly = true
		return f, nil
	}
	if err != nil {
		return nil, err
	}
	if apacheRanAgain {
		// Or a crash before Settled would leave the new data beside the old marker.
		return f, removeDurably(s.markerPath())
	}
	return f, nil
}

func (s Site) adopt(dir *apache.Dir, standalone bool, log *slog.Logger) (*replica.Seed, error) {
	log.Info("reading Apache's data", "dataDir", s.DataDir)
	progress := &Console{Err: os.Stderr}
	s.Apache.Progress = progress.reading
	result, err := dir.Load(s.Apache)
	progress.end()
	if err != nil {
		remedy := "repair or replace the files; `warren import --check` tries them"
		if !standalone {
			remedy = "once the other members serve, move " + apache.Subdir + " away and this one will copy their data"
		}
		return nil, fmt.Errorf("cannot adopt Apache's data, and will not start without it: %w\n%s", err, remedy)
	}
	for _, warning := range result.Warnings {
		log.Warn("reading Apache's data", "note", warning)
	}
	counts := result.State.Counts()
	log.Info("read Apache's data", "zxid", hex(result.State.Zxid()), "nodes", counts.Nodes, "sessions", counts.Sessions,
		"transactions", result.Transactions, "digestsMatched", result.DigestsMatched)
	return &replica.Seed{State: result.State, Epoch: result.Epoch}, nil
}

// Settled records that the server has durable data of its own. It may be called again.
func (f *Founding) Settled() error {
	if !exists(f.site.markerPath()) {
		err := store.WriteFileAtomic(vfs.OS, f.site.markerPath(), func(w io.Writer) error {
			return json.NewEncoder(w).Encode(marker{Format: markerFormat, ApacheLog: f.apacheLog})
		})
		if err != nil {
			return err
		}
	}
	return removeDurably(f.site.seedPath())
}

func (s Site) readSeed() (*replica.Seed, error) {
	seed, err := ReadBackup(s.seedPath(), nil)
	if err != nil {
		return nil, err
	}
	return &replica.Seed{State: seed, Epoch: uint64(seed.Zxid() >> 32), Restored: true}, nil
}
