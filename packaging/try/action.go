package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"agentapprovals/daemon/api"
)

// actions deploy a page by copying it into the upstream's own folder.
const actions = `[upstream.ops]
read = ["status"]

[upstream.ops.action.status]
description = "Show the page that is live"
run = ["/bin/sh", "-c", 'cat "$HOME/$1" 2>/dev/null || echo Nothing is deployed.', "sh", "{env}"]
params.env = { enum = ["staging", "prod"] }

[upstream.ops.action.deploy]
description = "Deploy the home page"
run     = ["/bin/sh", "-c", 'cp "$2" "$HOME/$1" && echo "Deployed to $1."', "sh", "{env}", "{page}"]
preview = ["/bin/sh", "-c", 'echo "Would deploy $(wc -c <"$2") bytes to $1."', "sh", "{env}", "{page}"]
check   = ["/bin/sh", "-c", 'cmp "$2" "$HOME/$1"', "sh", "{env}", "{page}"]
params.env  = { enum = ["staging", "prod"] }
params.page = { type = "file" }
`

// tryAction takes aacall through a read, a value that is refused, and a deploy.
func tryAction(ctx context.Context, bin string) error {
	d, err := newDemo(bin)
	if err != nil {
		return err
	}
	defer d.close()
	if err := d.start([]byte(actions)); err != nil {
		return err
	}
	fmt.Print("A throwaway daemon is running. It is cooperative: agent and owner share your account, so nothing is isolated.\n" +
		"As its owner, you have declared two actions:\n\n" + actions)
	if err = walkAction(ctx, d); errors.Is(err, errDeclined) {
		fmt.Println("You did not approve the plan, so nothing was deployed. Run `make try-action` again and answer y to see the rest.")
		return nil
	}
	return err
}

func walkAction(ctx context.Context, d *demo) error {
	page := filepath.Join(d.State, "index.html")
	step("1. The agent lists the actions, and calls the read, which needs no approval.")
	if err := errors.Join(os.WriteFile(page, []byte(newPage), 0o600), d.aacall("ops").Run(), d.aacall("ops", "status", "env=prod").Run()); err != nil {
		return err
	}

	step("2. It can only fill the slots. A value that you did not allow is refused before it reaches you.")
	if d.aacall("ops", "deploy", "env=--force", "page=index.html").Run() == nil {
		return errors.New("a wrong value was accepted")
	}

	step("3. A deploy waits for you. Meanwhile the agent changes the file, which changes nothing in the plan.")
	deploy := d.aacall("--note", "Corrects the opening hours", "ops", "deploy", "env=prod", "page=index.html")
	deploy.Stderr = nil
	deployed, err := d.whileItWaits(ctx, deploy, func(p api.Proposal) error {
		if err := os.WriteFile(page, []byte("<h1>Closed</h1>\n"), 0o600); err != nil {
			return err
		}
		return d.review(ctx, p)
	})
	if err != nil {
		return err
	} else if !deployed {
		return errors.New("the deploy failed, and the walk-through goes on only when it succeeds")
	}

	step("4. What is live is exactly what you reviewed.")
	return d.aacall("ops", "status", "env=prod").Run()
}

// aacall shows a command of the agent's, and returns it.
func (d *demo) aacall(args ...string) *exec.Cmd {
	fmt.Println("agent$ aacall", commandLine(args))
	cmd := d.command("aacall", args...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = d.State, append(cmd.Env, "AA_WAIT=1h"), os.Stdout, os.Stdout
	return cmd
}
