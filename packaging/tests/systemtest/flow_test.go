//go:build system

package systemtest

import (
	"strings"
	"testing"

	"agentapprovals/daemon/tests/daemontest"
	"agentapprovals/gate"
)

// TestFlow takes a document from the agent's account to the owner's hands.
func TestFlow(t *testing.T) {
	t.Parallel()
	m := Boot(t)
	// One shell from before set-up to the end: reading the export needs no new login.
	sh := openOwnerShell(t, m)
	sh.enter(`sudo aactl setup; echo "status $?"`, "status 0")

	host := daemontest.Connect(t, m.Command(Owner, "aactl", "run", "--", "agentapprovals-mcp"), nil)
	document := daemontest.Document("Release notes")
	p := host.Proposal("request_approval", daemontest.Args{Markdown: document, RequestKey: "flow"})
	if p.State != gate.Pending || p.Agent != "aa-agent" || p.Cooperative {
		t.Fatalf("got %+v, want a pending proposal of an isolated aa-agent", p)
	}
	id := daemontest.Args{ProposalID: p.ID}
	if _, err := host.Try("export_approved_markdown", id); err == nil {
		t.Fatal("a pending document was exported")
	}
	m.Must(t, Owner, launchChecks+"ends 1 'only the owner' aactl run -- aactl approve "+p.ID+" "+p.Digest)

	sh.start("aactl approve "+p.ID, "Release notes")
	sh.expect("[y/N] ")
	sh.enter("y", "")
	if p = host.Proposal("approval_status", id); p.State != gate.Approved {
		t.Fatalf("the proposal is %s after the owner's yes", p.State)
	}
	host.Proposal("export_approved_markdown", id)
	if p = host.Proposal("verify_export", id); p.Verified == nil || !*p.Verified {
		t.Fatalf("the export is not verified: %+v", p)
	}

	sh.enter("cat "+p.File, strings.TrimSpace(document))
	sh.enter("sha256sum "+p.File, p.Digest)
	sh.enter("aactl run -- cat "+p.File, "Permission denied")
}
