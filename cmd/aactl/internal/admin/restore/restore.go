// Package restore puts a backup in the place of the daemon's database.
//
// It only moves files, and deletes no database. The daemon keeps an effect from happening twice: when it
// starts on a backup, it closes every proposal that was open, and ends again the tokens that were ended since.
package restore

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"
	"time"

	"agentapprovals/cmd/aactl/internal/admin/system"
	"agentapprovals/daemon/api"
	"agentapprovals/daemon/apiclient"
	"agentapprovals/gate"
)

// Result is what a restore did.
type Result struct {
	// Kept is the folder that holds the former database, if there was one.
	Kept string `json:"kept,omitempty"`
	// Started is whether the daemon runs on the copy. If not, nothing has been closed yet.
	Started bool `json:"started"`
	// Closed holds the event that ended each proposal which was open in the copy.
	Closed []gate.Event `json:"closed"`
}

// Folder restores the backup at path for a daemon that was run with --dir, and is stopped.
func Folder(layout api.Layout, path string) (r Result, err error) {
	backup, err := open(path)
	if err != nil {
		return r, err
	}
	defer backup.Close()
	err = withCopy(layout, backup, func(s *state, staged string) error {
		kept, err := s.swap(staged, s.name("before"))
		if err != nil {
			return fmt.Errorf("cannot replace %s: %w", layout.Database(), err)
		}
		if kept != "" {
			r.Kept = s.path(kept)
		}
		return nil
	})
	return r, err
}

// withCopy stages the backup in the state folder, and deletes that copy if install does not move it.
func withCopy(layout api.Layout, backup io.Reader, install func(s *state, staged string) error) error {
	if err := os.MkdirAll(layout.State, 0o711); err != nil {
		return fmt.Errorf("cannot create the state folder: %w", err)
	}
	s, err := openState(layout.State)
	if err != nil {
		return err
	}
	defer s.close()
	staged := s.name("incoming")
	defer func() { _ = s.RemoveAll(staged) }()
	if err := s.stage(staged, backup); err != nil {
		return fmt.Errorf("cannot copy the backup into %s: %w; nothing was changed", layout.State, err)
	}
	return install(s, staged)
}

// Service restores the backup at path for the installed service. It needs root, and reports long waits through tell.
func Service(ctx context.Context, path string, tell func(...string)) (r Result, err error) {
	_, owner, err := system.Installed(ctx)
	if err != nil {
		return r, err
	}
	backup, err := open(path)
	if err != nil {
		return r, err
	}
	defer backup.Close()
	system.DrainService(ctx, owner, tell)
	// From here on, an interrupt would leave the service down.
	signal.Ignore(syscall.SIGINT, syscall.SIGHUP)
	var stopped time.Time
	err = withCopy(api.NewLayout(""), backup, func(s *state, staged string) error {
		var kept string
		err := whileStopped(ctx, func() (err error) {
			stopped = time.Now()
			kept, err = s.swap(staged, s.name("before"))
			return err
		})
		if kept != "" {
			if r.Kept = s.path(kept); err != nil {
				return rollBack(ctx, s, kept)
			}
		}
		return err
	})
	if err != nil {
		return r, err
	}
	client := system.Reviewer(owner)
	defer client.Close()
	if r.Started, err = true, r.finish(ctx, client, stopped); err != nil {
		err = fmt.Errorf("the backup is restored, but the journal may not say so: %w; run `sudo aactl doctor`", err)
	}
	return r, err
}

// whileStopped stops the sockets too, since a call on one would start the service.
func whileStopped(ctx context.Context, work func() error) error {
	err := system.Systemctl(ctx, "stop", system.AgentSocket, system.ReviewerSocket, system.Service)
	if err == nil {
		err = work()
	}
	// A damaged database has used up the service's starts. A unit that has not failed may refuse this.
	_ = system.Systemctl(ctx, "reset-failed", system.AgentSocket, system.ReviewerSocket, system.Service)
	return errors.Join(err, system.Systemctl(ctx, "start", system.Service))
}

func rollBack(ctx context.Context, s *state, kept string) error {
	const failure = "the service did not start on the backup, and `sudo journalctl -u agentapprovals` says why"
	var refused string
	err := whileStopped(ctx, func() (err error) {
		refused, err = s.swap(kept, s.name("refused"))
		return err
	})
	switch {
	case refused == "":
		return fmt.Errorf("%s; the former database is still in %s: %w", failure, s.path(kept), err)
	case err != nil:
		return fmt.Errorf("%s; the former database is back in place, and does not start either", failure)
	}
	return fmt.Errorf("%s; it runs on the former database again", failure)
}

// finish records the restore in the journal, and collects the proposals that it closed. It comes last, so that
// the journal's earlier heads still count after a restore that was rolled back.
func (r *Result) finish(ctx context.Context, client *apiclient.Reviewer, since time.Time) error {
	status, err := client.Status(ctx)
	if err != nil {
		return err
	}
	if err := system.WriteMark(ctx, "backup restored", status.Head); err != nil {
		return err
	}
	for q := (gate.EventQuery{Since: since, Limit: gate.MaxEvents}); q.After < status.Head.Seq; {
		events, err := client.Events(ctx, q, 0)
		if err != nil || len(events) == 0 {
			return err
		}
		for _, e := range events {
			if code := gate.Code(e.Detail); e.Role == gate.RoleDaemon && (code == gate.CodeRestored || code == gate.CodeInterrupted) {
				r.Closed = append(r.Closed, e)
			}
			q.After = e.Seq
		}
	}
	return nil
}
