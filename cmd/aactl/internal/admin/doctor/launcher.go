package doctor

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"agentapprovals/cmd/aactl/internal/admin/system"
	"agentapprovals/cmd/aactl/internal/run/launch"
	"agentapprovals/cmd/aactl/internal/run/lend"
	"agentapprovals/export/git/repo"
	"agentapprovals/gate/escape"
)

// launcher makes the checks that need a session of the kind that `aactl run` starts.
func (e *checkup) launcher(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	session, err := launch.Dial(ctx, e.owner.UID)
	if err != nil {
		e.check("lend", "").fail(Unknown, e.setup(), "cannot try the lent folders: %v", err)
	} else {
		defer session.Close()
		e.lent(ctx, session.Exec)
		e.processes(ctx, session.Exec)
		e.sandboxes(ctx, session.Exec)
	}
	e.servers(err == nil && session.ClosesAbstractSockets)
}

// test runs test(1) inside the launcher, and reports whether the condition holds there.
func (c *check) test(ctx context.Context, agent repo.Runner, args ...string) bool {
	err := agent.Check(ctx, "test", repo.Command{Args: append([]string{"/usr/bin/test"}, args...)})
	if err != nil && !repo.IsNo(err) {
		c.unknown(err)
	}
	return err == nil
}

// processes checks that a launched agent cannot read an upstream's command line, from /proc or through `systemctl status`.
func (e *checkup) processes(ctx context.Context, agent repo.Runner) {
	c := e.check("processes", "")
	const fix = "remove the drop-in that overrides %s, which `systemctl cat agentapprovals-run@.service` shows"
	if c.test(ctx, agent, "-r", "/proc/1/cmdline") {
		c.fail(Hole, fmt.Sprintf(fix, "ProtectProc="), "what `aactl run` starts can read the command lines of other accounts, such as an upstream's")
	}
	if c.test(ctx, agent, "-w", "/run/dbus/system_bus_socket") {
		c.fail(Hole, fmt.Sprintf(fix, "InaccessiblePaths="), "what `aactl run` starts can ask systemd for an upstream's command line")
	}
	c.pass("what `aactl run` starts cannot see an upstream's command line")
}

// lent compares the launcher's mounts with the config's list, and tries each folder from inside the launcher.
func (e *checkup) lent(ctx context.Context, agent repo.Runner) {
	c := e.check("lend", "")
	mounts, err := lend.Plan(e.config.Lent(), e.owner.Home)
	if err != nil {
		c.fail(Hole, "sudoedit "+e.layout.Config+" && "+e.setup(), "%v", err)
		return
	}
	test := func(args ...string) bool { return c.test(ctx, agent, args...) }
	for _, entry := range mounts.Folders {
		switch dir := lend.Expand(entry, e.owner.Home); {
		case !test("-d", dir):
			c.fail(Broken, e.setup(), "%s is in the config, but is not lent yet", entry)
		case test("-w", dir):
			c.fail(Hole, "sudo chmod go-w "+escape.Word(dir), "the agent can write to %s", entry)
		case !test("-r", dir, "-a", "-x", dir):
			c.fail(Broken, "chmod -R o+rX "+escape.Word(dir)+"/", "%s is lent, but its mode keeps the agent out", entry)
		}
	}
	for _, entry := range mounts.Withheld {
		if test("-r", lend.Expand(entry, e.owner.Home)) {
			c.fail(Hole, e.setup(), "the agent can read %s, which looks as if it holds a credential", entry)
		}
	}
	mounted, _ := lend.Installed()
	for _, dir := range mounted {
		listed := slices.ContainsFunc(mounts.Folders, func(entry string) bool { return system.Within(dir, lend.Expand(entry, e.owner.Home)) })
		if !listed && test("-d", dir) {
			c.fail(Hole, e.setup(), "%s is still lent, but is no longer in the config", lend.Abbreviate(dir, e.owner.Home))
		}
	}
	if len(mounts.Folders) == 0 {
		c.pass("no folder is lent")
	} else {
		c.pass("read-only, and no credential file can be read: %s", strings.Join(mounts.Folders, ", "))
	}
}
