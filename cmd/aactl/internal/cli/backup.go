package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/spf13/cobra"
)

func (a *app) backup() *cobra.Command {
	return &cobra.Command{
		Use:   "backup FILE",
		Short: "Copy the database to a new file",
		Long: `Write a consistent copy of the database to a new file that only you can read, while
agents carry on. It holds the log, the proposals and the agents, and neither the config
nor the exported files. "sudo aactl restore FILE" puts it back.`,
		Example: `  aactl backup "approvals-$(date +%F).db"`,
		Args:    takes(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if args[0] == "" || args[0] == "-" {
				return usageError("name a new file for the backup")
			}
			// An interrupt must leave no part of a copy behind.
			ctx, stop := signal.NotifyContext(cmd.Context(), syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
			defer stop()
			size, err := a.save(ctx, args[0])
			if errors.Is(err, fs.ErrExist) {
				return fmt.Errorf("cannot write %s: it exists, and a backup never overwrites; choose another name", args[0])
			} else if err != nil {
				return err
			}
			return a.print(struct {
				File  string `json:"file"`
				Bytes int64  `json:"bytes"`
			}{args[0], size}, a.out.style().Field("Saved", fmt.Sprintf("%s, %d bytes", args[0], size))...)
		},
	}
}

// save names the copy only once it is complete and on disk. It uses a hard link, because a rename would overwrite.
func (a *app) save(ctx context.Context, path string) (int64, error) {
	if _, err := os.Lstat(path); err == nil {
		return 0, fs.ErrExist
	}
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return 0, fmt.Errorf("cannot write %s: %w", path, err)
	}
	defer dir.Close()
	f, err := os.CreateTemp(dir.Name(), ".aactl-backup-*")
	if err != nil {
		return 0, fmt.Errorf("cannot write %s: %w", path, errors.Unwrap(err))
	}
	defer os.Remove(f.Name())
	size, err := a.client.Backup(ctx, f)
	if err = errors.Join(err, f.Sync(), f.Close()); err == nil {
		err = os.Link(f.Name(), path)
	}
	if err == nil {
		err = errors.Join(os.Remove(f.Name()), dir.Sync())
	}
	if err != nil {
		return 0, fmt.Errorf("cannot back up to %s: %w", path, err)
	}
	return size, nil
}
