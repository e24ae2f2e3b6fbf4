package setup

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"slices"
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

// startUnits leaves the units enabled and serving the owner. Units that already do are not restarted.
// It calls drain before anything that would wait for a running plan.
func startUnits(ctx context.Context, owner, service system.Account, configChanged bool, drain func()) error {
	for _, unit := range []string{system.ReviewerSocket, system.RunSocket} {
		if _, err := system.WriteFile(system.OwnerDropIn(unit), fmt.Appendf(nil, ownerDropIn, owner.UID), 0o644); err != nil {
			return err
		}
	}
	if err := hideHome(owner); err != nil {
		return err
	}
	layout := api.NewLayout("")
	closed := func(path string) bool { return system.HasOwnerAndMode(path, owner.UID, fs.ModeSocket|0o600) }
	steps := [][]string{{"daemon-reload"}, {"enable", system.Service, system.RunSocket}}
	if !closed(system.RunSocketPath) {
		// Whatever another owner launched ends with that owner's access.
		steps = append(steps, []string{"stop", system.RunSocket, "agentapprovals-run@*.service"})
	}
	if !system.HasOwnerAndMode(layout.AgentSocket, 0, fs.ModeSocket|0o666) {
		steps = append(steps, []string{"stop", system.Service, system.AgentSocket})
	}
	if configChanged || !closed(layout.ReviewerSocket) || ping(ctx, owner) != nil {
		// A socket unit makes its file anew only while its service is down.
		steps = append(steps, []string{"stop", system.Service, system.ReviewerSocket})
	}
	// A service that is stopping, as after an upgrade, starts again only when its plans have ended.
	p, err := system.Show(ctx, system.Service)
	if err != nil {
		return err
	}
	if p["ActiveState"] == "deactivating" || slices.ContainsFunc(steps, func(step []string) bool { return step[0] == "stop" && step[1] == system.Service }) {
		drain()
	}
	steps = append(steps,
		[]string{"reset-failed", "agentapprovals*"},
		[]string{"start", system.AgentSocket, system.ReviewerSocket, system.RunSocket, system.Service})
	// Removing the package disables the upstreams too.
	if upstreams := system.Upstreams(); len(upstreams) > 0 {
		enable := []string{"enable", "--now"}
		for _, u := range upstreams {
			enable = append(enable, u.Socket())
			if !system.HasOwnerAndMode(api.UpstreamSocket(string(u)), service.UID, fs.ModeSocket|0o600) {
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
	if err := ping(ctx, owner); err != nil {
		return fmt.Errorf("the service does not answer %s: %w; see `sudo journalctl -u agentapprovals`", owner.Name, err)
	}
	return nil
}

// hideHome keeps a home outside /home from what `aactl run` starts. The unit itself hides /home.
func hideHome(owner system.Account) error {
	const dropIn = system.UnitFolder + "/agentapprovals-run@.service.d/home.conf"
	home := owner.NonstandardHome()
	if home == "" {
		return os.RemoveAll(dropIn)
	}
	path, err := system.UnitPath(home)
	if err == nil {
		_, err = system.WriteFile(dropIn, []byte("# Written by \"aactl setup\".\n[Service]\nTemporaryFileSystem="+path+"\n"), 0o644)
	}
	return err
}

func ping(ctx context.Context, owner system.Account) error {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	client := system.Reviewer(owner)
	defer client.Close()
	_, err := client.Status(ctx)
	return err
}
