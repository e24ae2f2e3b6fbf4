package setup

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"time"

	"agentapprovals/cmd/aactl/internal/admin/system"
	"agentapprovals/daemon/api"
)

const answerTimeout = 10 * time.Second

const ownerDropIn = `# Written by "aactl setup", which also changes the owner.
[Socket]
SocketUser=%d
SocketMode=0600
`

// startUnits leaves the units enabled and serving the owner. What already does is not interrupted.
func startUnits(ctx context.Context, owner, service system.Account, configChanged bool) error {
	for _, unit := range []string{system.ReviewerSocket, system.RunSocket} {
		if _, err := system.WriteFile(system.OwnerDropIn(unit), fmt.Appendf(nil, ownerDropIn, owner.UID), 0o644); err != nil {
			return err
		}
	}
	if err := hideHome(owner); err != nil {
		return err
	}
	layout := api.NewLayout("")
	closed := func(path string) bool { return system.Is(path, owner.UID, fs.ModeSocket|0o600) }
	steps := [][]string{{"daemon-reload"}, {"enable", system.Service, system.RunSocket}}
	if !closed(system.RunSocketPath) {
		// Whatever another owner launched ends with that owner's access.
		steps = append(steps, []string{"stop", system.RunSocket, "agentapprovals-run@*.service"})
	}
	if !system.Is(layout.AgentSocket, 0, fs.ModeSocket|0o666) {
		steps = append(steps, []string{"stop", system.Service, system.AgentSocket})
	}
	if configChanged || !closed(layout.ReviewerSocket) || answers(ctx, owner) != nil {
		// A socket unit makes its file anew only while its service is down.
		steps = append(steps, []string{"stop", system.Service, system.ReviewerSocket})
	}
	steps = append(steps,
		[]string{"reset-failed", "agentapprovals*"},
		[]string{"start", system.AgentSocket, system.ReviewerSocket, system.RunSocket, system.Service})
	// Removing the package disables the upstreams too.
	if upstreams := system.Upstreams(); len(upstreams) > 0 {
		enable := []string{"enable", "--now"}
		for _, u := range upstreams {
			enable = append(enable, u.Socket())
			if !system.Is(api.UpstreamSocket(string(u)), service.UID, fs.ModeSocket|0o600) {
				steps = append(steps, []string{"stop", u.Socket()})
			}
		}
		steps = append(steps, enable)
	}
	for _, step := range steps {
		if err := system.Systemctl(ctx, step...); err != nil {
			return err
		}
	}
	for _, socket := range []struct{ unit, path string }{{system.ReviewerSocket, layout.ReviewerSocket}, {system.RunSocket, system.RunSocketPath}} {
		if !closed(socket.path) {
			return fmt.Errorf("%s is not the owner's alone; remove the drop-in that overrides it, which `systemctl cat %s` shows", socket.path, socket.unit)
		}
	}
	if err := answers(ctx, owner); err != nil {
		return fmt.Errorf("the service does not answer %s: %w; see `sudo journalctl -u agentapprovals`", owner.Name, err)
	}
	return nil
}

// hideHome keeps a home outside /home from what `aactl run` starts. The unit itself hides /home.
func hideHome(owner system.Account) error {
	const dropIn = system.UnitFolder + "/agentapprovals-run@.service.d/home.conf"
	home := owner.OutlyingHome()
	if home == "" {
		return os.RemoveAll(dropIn)
	}
	path, err := system.UnitPath(home)
	if err == nil {
		_, err = system.WriteFile(dropIn, []byte("# Written by \"aactl setup\".\n[Service]\nTemporaryFileSystem="+path+"\n"), 0o644)
	}
	return err
}

func answers(ctx context.Context, owner system.Account) error {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	client := system.Reviewer(owner)
	defer client.Close()
	_, err := client.Status(ctx)
	return err
}
