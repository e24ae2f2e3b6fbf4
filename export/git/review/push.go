package review

import (
	"context"
	"errors"

	"agentapprovals/export/git/remote"
	"agentapprovals/export/git/repo"
	"agentapprovals/gate"
)

// Format is that of a Push in JSON.
const Format gate.Format = "git-push"

// Target is the remote that a push goes to.
type Target struct {
	// Address is shown to the reviewer.
	Address string
	remote.Listing
	// Mirror holds what the remote has, and none of the pushed objects.
	Mirror repo.Repo
}

// Push is the review of a push.
type Push struct {
	Remote string `json:"remote"`
}

// Facts is what a plan holds of a push beside its review.
type Facts struct {
	// Updates have Forced worked out. Paths are sorted, and name every file that a commit or the net change touches.
	Updates []remote.Update
	Paths   []string
	// Warnings are whole sentences, the gravest first, and only a few of each kind.
	Warnings []string
	// Bases are the remote's commits whose history the review leaves out, other than the refs' old values.
	Bases []string
	// FirstCommits are the oldest new commit of each ref.
	FirstCommits []string
}

// ComputePush reviews updates whose names, IDs and old values have been checked.
func ComputePush(_ context.Context, _ *repo.Quarantine, _ Target, _ []remote.Update) (*Push, Facts, error) {
	return nil, Facts{}, errors.New("pushes cannot be reviewed yet")
}
