package plan

import (
	"context"
	"errors"
	"io"

	"github.com/go-json-experiment/json/jsontext"

	"agentapprovals/daemon/api"
)

// Server is a connection to an upstream.
type Server interface {
	// Tools returns the server's tools by name. Unless fresh is set, the last list may serve.
	Tools(ctx context.Context, fresh bool) (map[string]Tool, error)
	// Known returns the tools of the last list that any agent was given, if there is one. It asks nothing.
	Known() map[string]Tool
	// Catalog returns all that the server offers. With atOnce, its last list stands in for it while it is not running.
	Catalog(ctx context.Context, atOnce bool) (Catalog, error)
	// Query is like Read, for a prompt or a resource.
	Query(ctx context.Context, q api.Query) (jsontext.Value, error)
	// Read calls a tool that only reads, within the upstream's timeout. It does not wait for a plan,
	// and neither its failure nor its time-out disturbs one.
	Read(ctx context.Context, call Call) (Reply, error)
	// Write sends a plan's call, once, and writes its progress to output.
	// When ctx ends it stops the call. An error means that no reply came: the call was not sent
	// (ErrNotSent), was turned down (ErrRefused), may still be running (*StillRunningError), or else may have run and is over.
	Write(ctx context.Context, call Call, output io.Writer) (Reply, error)
	// Hold keeps the server's session for a plan, from its first read to its read-back.
	Hold() (release func())
}

// Call is a call of a tool.
type Call struct {
	// Plan is the ID of the plan that a write is for.
	Plan, Tool string
	Arguments  jsontext.Value
	// Step is which of an action's commands to run. Files, unless nil, reads the content of its file arguments, in the order of their names.
	Step  api.Step
	Files io.Reader
}

// ErrNotSent marks a call that never left the daemon.
var ErrNotSent = errors.New("the call was not sent")

// ErrRefused marks a call that the server turned down before it did any work.
var ErrRefused = errors.New("the upstream refused the call")

// StillRunningError marks an unanswered call to a remote server, which the gate cannot stop.
type StillRunningError struct {
	error
	// Stopped is closed if the answer still comes. It is nil if none can.
	Stopped <-chan struct{}
}

// StillRunning returns a *StillRunningError with that cause.
func StillRunning(cause error, stopped <-chan struct{}) error {
	return &StillRunningError{cause, stopped}
}

// Catalog is what a server offers. Its instructions are also among Tools, as api.InstructionsName.
type Catalog struct {
	Tools    map[string]Tool
	Features api.Features
}

// Tool is one of a server's tools.
type Tool struct {
	// Definition is the tool as the server lists it now, and Pinned as the owner knows it.
	Definition, Pinned string
	// Schema is nil if Fault says what is wrong with the definition.
	Schema *Schema
	Fault  error
}

// Changed reports whether the tool waits for the owner to accept its definition.
func (t Tool) Changed() bool { return t.Definition != t.Pinned }

// Reply is a server's answer to a call.
type Reply struct {
	// JSON is the whole of it, as an MCP tool result.
	JSON       jsontext.Value
	Structured jsontext.Value
	Text       string
	IsError    bool
	// Exit takes the place of JSON for an action.
	Exit *api.Exit
}
