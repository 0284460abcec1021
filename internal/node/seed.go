package node

import (
	"fmt"
	"log/slog"
	"path/filepath"

	"example.com/warren/internal/config"
	"example.com/warren/internal/replica"
	"example.com/warren/internal/vfs"
)

// prepareSeed decides what a blank server may found an ensemble from.
func prepareSeed(cfg *config.Config, fs vfs.FS, _ *slog.Logger, blank bool, _ *replica.Options) error {
	dir := filepath.Join(cfg.DataDir, "version-2")
	if names, _ := fs.List(dir); blank && len(names) > 0 {
		return fmt.Errorf("%s holds Apache ZooKeeper's data, and this server will not start empty beside it", dir)
	}
	return nil
}
