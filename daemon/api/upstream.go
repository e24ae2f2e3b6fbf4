package api

import (
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"agentapprovals/gate"
)

// KindPlan is one call to an upstream, or a batch of them.
const KindPlan gate.KindName = "plan"

// NoteArgument is the argument of a proposed call that gives the agent's reason. The daemon takes it
// out of the call, unless the tool has an argument of that name itself.
const NoteArgument = "approval_note"

// SecretMask stands where an upstream's reply held one of its secrets.
const SecretMask = "[masked-secret]"

// PlanDetails are the members that a plan adds to a Proposal.
type PlanDetails struct {
	PlanID string `json:"plan_id,omitempty"`
	Diff   string `json:"diff,omitempty"`
	// Arguments are the owner's, after an edit.
	Arguments jsontext.Value `json:"arguments,omitzero"`
	// Result is the upstream's reply.
	Result jsontext.Value `json:"result,omitzero"`
	// Preview is the end of what an action's preview printed, until the plan runs. ExitStatus is that of its program, once it has run.
	Preview    string `json:"preview,omitempty"`
	ExitStatus *int   `json:"exitStatus,omitzero"`
	// Expected and Found are the two values of a drift, or of a read-back that did not match.
	Expected jsontext.Value `json:"expected,omitzero"`
	Found    jsontext.Value `json:"found,omitzero"`
	// Calls says what became of each call of a batch, once that has begun.
	Calls []CallOutcome `json:"calls,omitempty"`
	// NotUndone names the calls that the undo of a batch leaves out, and why.
	NotUndone []string `json:"notUndone,omitempty"`
}

// UpstreamSocket is where the installed service reaches an upstream's unit.
func UpstreamSocket(name string) string { return "/run/agentapprovals/upstream/" + name + ".sock" }

// Remotes are the git upstreams. An agent may know them, since their addresses hold no secret.
type Remotes struct {
	Remotes []Remote `json:"upstreams"`
}

// Remote is a git upstream.
type Remote struct {
	Name string `json:"name"`
	Git  string `json:"git"`
}

// Tools are what an agent is offered of an upstream.
type Tools struct {
	Tools []Tool `json:"tools"`
	// Features are those of the server's that the agent may use.
	Features Features `json:"features,omitzero"`
	// Withheld are the tools that the agent would be offered, and cannot be now.
	Withheld []Withheld `json:"withheld,omitempty"`
	// Undo is whether any tool has an undo.
	Undo bool `json:"undo,omitzero"`
}

// Withheld is a tool's offered name, and why it cannot be called.
type Withheld struct {
	Name   string `json:"name"`
	Reason string `json:"reason"`
}

// HostServer is the name under which a host knows an upstream's adapter.
func HostServer(upstream string) string { return "plans-" + strings.ReplaceAll(upstream, ".", "_") }

// Tool is one upstream tool, under the name that the agent calls.
type Tool struct {
	Name string `json:"name"`
	// Original is the upstream's own name for it.
	Original string `json:"original"`
	// Action is whether the owner has declared it. Files names the arguments for which the agent gives a path, and the client sends a File.
	Action bool     `json:"action,omitzero"`
	Files  []string `json:"files,omitempty"`
	// Read is whether a call passes through. Otherwise it proposes a plan.
	Read bool `json:"read"`
	// Stream is whether a call carries bytes beside its arguments, as those of a git upstream do.
	Stream bool `json:"stream,omitzero"`
	// Definition is the upstream's own, as pinned: name, title, description, both schemas and annotations.
	Definition jsontext.Value `json:"definition"`
	// Rules are the messages of the owner's rules.
	Rules []string `json:"rules,omitempty"`
}

// Called answers a call: a read with the upstream's MCP tool result or an action's exit, and any other with a plan.
type Called struct {
	Result jsontext.Value `json:"result,omitzero"`
	Exit   *Exit          `json:"exit,omitzero"`
	Plan   *Proposal      `json:"plan,omitzero"`
	// WaitSeconds is how long the owner wants the adapter to wait for the plan's outcome.
	WaitSeconds float64 `json:"waitSeconds,omitzero"`
}

// Preparation is a plan as an upstream of our own has drawn it up.
type Preparation struct {
	// Arguments take the place of the agent's. Before and After are the value that the call changes.
	Arguments jsontext.Value `json:"arguments"`
	Before    jsontext.Value `json:"before"`
	After     jsontext.Value `json:"after"`
	Label     string         `json:"label"`
	Warnings  []string       `json:"warnings"`
	// Topics name what the plan is about, so that a rejected version of it can be found.
	Topics []string `json:"topics"`
	// HeldBytes is the space that the plan takes in the upstream's folder.
	HeldBytes     int64       `json:"heldBytes"`
	PreviewBytes  int64       `json:"previewBytes"`
	PreviewFormat gate.Format `json:"previewFormat"`
}

// UndoRequest proposes to undo an applied plan.
type UndoRequest struct {
	PlanID string `json:"plan_id"`
	Note   string `json:"approval_note,omitempty"`
}

// Upstreams lists every upstream.
type Upstreams struct {
	Upstreams []Upstream `json:"upstreams"`
}

// Upstream is a server as the owner sees it. Whoever shows its texts must escape them.
type Upstream struct {
	Name    string   `json:"name"`
	Command []string `json:"command,omitempty"`
	URL     string   `json:"url,omitempty"`
	Git     string   `json:"git,omitempty"`
	// Env holds the variables that are no secret. Shared is whether all agents use one session.
	Env    map[string]string `json:"env,omitempty"`
	Shared bool              `json:"shared,omitzero"`
	// Actions holds the command line of each action, with its slots.
	Actions map[string][]string `json:"actions,omitempty"`
	// Error is why it did not list its tools, and Stderr the last that it wrote, if the daemon started it.
	Error  string         `json:"error,omitempty"`
	Stderr string         `json:"stderr,omitempty"`
	Tools  []UpstreamTool `json:"tools"`
	// Features are the server's. ReadsResources and OffersPrompts say whether the owner lets agents use those.
	Features       Features `json:"features,omitzero"`
	ReadsResources bool     `json:"readsResources,omitzero"`
	OffersPrompts  bool     `json:"offersPrompts,omitzero"`
	// NeedsOwner is whether Error lasts until the owner does what it says.
	NeedsOwner bool `json:"needsOwner,omitzero"`
	// Missing are the tools that the config names and the server does not list.
	Missing []string `json:"missing,omitempty"`
	// Digest names the changed definitions, if there are any. Accepting them takes it.
	Digest string `json:"digest,omitempty"`
}

// UpstreamTool is one of a server's tools.
type UpstreamTool struct {
	Name string `json:"name"`
	// Mode is read, plan or deny.
	Mode       string         `json:"mode"`
	OfferedAs  string         `json:"offeredAs,omitempty"`
	Withheld   string         `json:"withheld,omitempty"`
	Definition jsontext.Value `json:"definition"`
	// Changed says that Definition differs from Pinned.
	Changed bool           `json:"changed,omitzero"`
	Pinned  jsontext.Value `json:"pinned,omitzero"`
}
