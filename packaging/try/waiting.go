package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"strings"

	"agentapprovals/daemon/api"
	"agentapprovals/daemon/apiclient"
)

var planLine = regexp.MustCompile(`^aa(?:call)?: Plan (\S+):`)

// whileItWaits runs an agent's command that makes a plan, and has decide play the owner while it waits.
// The command's later output is held back until then.
func (d *demo) whileItWaits(ctx context.Context, cmd *exec.Cmd, decide func(api.Proposal) error) (succeeded bool, err error) {
	pipe, err := cmd.StderrPipe()
	if err == nil {
		cmd.Stdout = cmd.Stderr
		err = cmd.Start()
	}
	if err != nil {
		return false, err
	}
	output := bufio.NewReader(pipe)
	plan, err := d.awaitPlan(ctx, output)
	if err == nil {
		fmt.Println()
		err = decide(plan)
	}
	if err == nil {
		plan, err = d.plan(ctx, plan.ID)
	}
	if err == nil && plan.Waiting() {
		err = fmt.Errorf("the plan is still %s", plan.State)
	}
	if err == nil {
		fmt.Println("The agent's command has waited meanwhile, and now ends:")
		_, err = io.Copy(os.Stdout, output)
	} else {
		_ = cmd.Process.Kill()
	}
	return cmd.Wait() == nil, err
}

// awaitPlan shows the lines with which a command names its plan and says that it waits.
func (d *demo) awaitPlan(ctx context.Context, output *bufio.Reader) (api.Proposal, error) {
	var text string
	for !strings.Contains(text, "Waiting up to") {
		line, err := output.ReadString('\n')
		fmt.Print(line)
		if text += line; err != nil {
			break
		}
	}
	found := planLine.FindStringSubmatch(text)
	if found == nil {
		return api.Proposal{}, errors.New("the command made no plan")
	}
	return d.plan(ctx, found[1])
}

func (d *demo) plan(ctx context.Context, id string) (api.Proposal, error) {
	owner := apiclient.NewReviewer(apiclient.Socket(d.ReviewerSocket))
	defer owner.Close()
	review, err := owner.Review(ctx, id)
	return review.Proposal, err
}
