package main

import (
	"agentapprovals/daemon/api"
	"agentapprovals/gate"
)

// reportOutcome says what became of a plan and what to do next.
func reportOutcome(p api.Proposal) exit {
	if p.Edited {
		say("The owner edited the arguments, which are now: %s", p.Arguments)
	}
	status, summary, advice := outcome(p)
	say("Plan %s %s.", p.ID, summary)
	sayLines("The owner's reason: ", p.Reason)
	sayLines("", p.Message)
	sayLines("", advice)
	return status
}

func outcome(p api.Proposal) (status exit, summary, advice string) {
	resume := "Wait for it again with `aacall --resume " + p.ID + "`."
	switch p.State {
	case gate.Applied:
		if p.Verified == nil || !*p.Verified {
			return 0, "is applied, but not verified", ""
		}
		return 0, "is applied and verified", ""
	case gate.Pending:
		return exitWaiting, "is still pending", "Nothing has run yet. Tell the owner to run `aactl approve " + p.ID + "`; the gate then runs it by itself. " + resume
	case gate.Approved:
		return exitWaiting, "is approved, and still queued", resume
	case gate.Running:
		return exitWaiting, "is still running", resume
	case gate.Rejected:
		return exitNotApproved, "was rejected by the owner", "Do not make the same call again. Stop, or make one that answers the reason."
	case gate.Revoked:
		return exitNotApproved, "was revoked by the owner", "Nothing has run. Stop, and ask what they want."
	case gate.Withdrawn:
		return exitNotApproved, "was withdrawn", "Nothing has run."
	case gate.Expired:
		return exitNotApproved, "expired before an approval", "Nothing has run. Call again if it is still wanted."
	case gate.Failed:
		if p.ExitStatus != nil && *p.ExitStatus != 0 {
			return exit(*p.ExitStatus), "failed", ""
		}
		return exitFailed, "failed", p.Next
	case gate.Unknown:
		return exitUnknown, "has an unknown outcome", "It may have had its effect. Do not call again; ask the owner to run `aactl reconcile " + p.ID + "`."
	}
	return exitUnknown, "was closed with its outcome unknown", "Stop, and ask the owner what they want."
}
