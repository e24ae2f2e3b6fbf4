package api

import "github.com/go-json-experiment/json/jsontext"

// The limits on the values of an action's parameters, by type.
const (
	MaxStringBytes = 4 << 10
	MaxTextBytes   = 256 << 10
	MaxFileBytes   = 256 << 20
)

// File is the value of an action's file parameter. The client makes it from a path, by uploading the file.
type File struct {
	// Name is the path, as the agent's word. The program never sees it.
	Name   string `json:"name"`
	Digest string `json:"digest"`
	Size   int64  `json:"size"`
}

// Step is one of an action's command lines.
type Step string

// The steps, named like their keys in the config.
const (
	StepRun     Step = "run"
	StepPreview Step = "preview"
	StepCheck   Step = "check"
)

// Commands is a call of an action, as its upstream has checked it.
type Commands struct {
	// Arguments are the agent's, in order and with the defaults added.
	Arguments jsontext.Value `json:"arguments"`
	// Identity is the same for all calls that run the same commands on the same bytes.
	Identity string `json:"identity"`
	// Summary is for the plan's title. It leaves out every value that could be a secret.
	Summary string `json:"summary"`
	// Inputs names the parameters that the program gets as files.
	Inputs []string `json:"inputs"`
	// These are the command lines, with the values in their slots.
	Run     []string `json:"run"`
	Preview []string `json:"preview"`
	Check   []string `json:"check"`
}

// Exit is how a command of an action ended. Its texts are untrusted, and have the secrets masked.
// A plan's own command streams its output instead, and a preview or a check has all of it in Stdout.
type Exit struct {
	Status int    `json:"exitStatus"`
	Stdout string `json:"stdout,omitempty"`
	Stderr string `json:"stderr,omitempty"`
}

// InputPath is where an action's program finds a text or a file. It also names a file's attachment.
func InputPath(param string) string { return "./" + param }
