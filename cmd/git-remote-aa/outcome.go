package main

import (
	"strings"

	"agentapprovals/daemon/api"
	"agentapprovals/gate"
)

// codeUpstreamError is the cause of a plan that the remote refused.
const codeUpstreamError gate.Code = "upstream_error"

// reportOutcome says what became of a plan and what to do next. Unless it is applied, it returns a few words for git's own report.
func reportOutcome(p api.Proposal) (failure string) {
	summary, advice := outcome(p)
	say("Plan %s %s.", p.ID, summary)
	for line := range strings.Lines(p.Reason) {
		say("The owner's reason: %s", strings.TrimRight(line, "\r\n"))
	}
	if p.Message != "" {
		say("%s", strings.Join(strings.Fields(p.Message), " "))
	}
	if advice != "" {
		say("%s", advice)
	}
	if p.State == gate.Applied {
		return ""
	}
	return "the plan " + summary
}

func outcome(p api.Proposal) (summary, advice string) {
	const again = "The same push again joins this plan and waits for it."
	switch p.State {
	case gate.Applied:
		if p.Verified == nil || !*p.Verified {
			return "is applied, but not verified", "Check the remote with `git fetch`."
		}
		return "is approved and applied", ""
	case gate.Pending:
		return "is still pending", "Nothing is pushed yet. Tell the owner to run `aactl approve " + p.ID + "`; the gate then pushes by itself. " +
			again + " Do not force it, or look for another way to push."
	case gate.Approved, gate.Running:
		return "is approved, and not finished yet", again
	case gate.Rejected:
		return "was rejected by the owner", "Do not push the same commits again. Stop, or push commits that answer the reason."
	case gate.Revoked:
		return "was revoked by the owner", "Nothing was pushed. Stop, and ask what they want."
	case gate.Withdrawn:
		return "was withdrawn", "Nothing was pushed."
	case gate.Expired:
		return "expired before an approval", "Nothing was pushed. Push again if it is still wanted."
	case gate.Failed:
		return failedOutcome(p.Code)
	case gate.Unknown:
		return "has an unknown outcome", "The remote may have the commits. Do not push again; ask the owner to run `aactl reconcile " + p.ID + "`."
	}
	return "was closed with its outcome unknown", "Stop, and ask the owner what they want."
}

func failedOutcome(code gate.Code) (summary, advice string) {
	switch code {
	case gate.CodeDrift:
		return "failed with drift: the remote has moved", "Fetch, rebase, and push again. Do not force it."
	case codeUpstreamError:
		return "was approved, but the remote refused it", ""
	case gate.CodeCancelled, gate.CodeOwnersWord:
		return "failed", "Ask the owner before you push again."
	}
	return "failed", "Nothing was pushed. Push again once the cause is gone."
}
