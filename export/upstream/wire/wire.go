// Package wire defines what the daemon and agentapprovals-upstream say to each other: one JSON
// message a line. A connection begins with a Start request, and lasts for one session with a server.
package wire

import (
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Limits on what a server sends.
const (
	MaxReplyBytes      = 4 << 20
	MaxDefinitionBytes = 64 << 10
	maxTools           = 500
	maxCatalogBytes    = 2 << 20
)

// Op is what a request asks for.
type Op string

// The requests. Each gets one final response, but for Cancel, which names an earlier request by its ID.
const (
	Start  Op = "start"
	List   Op = "list"
	Read   Op = "read"
	Write  Op = "write"
	Cancel Op = "cancel"
)

// Request is a message from the daemon.
type Request struct {
	ID int64 `json:"id"`
	Op Op    `json:"op"`
	// Digest, in Start, names the address that the daemon means. Address is for a program that has no config file.
	Digest  string   `json:"digest,omitempty"`
	Address *Address `json:"address,omitempty"`
	// Tool and Arguments are for Read and Write.
	Tool      string         `json:"tool,omitempty"`
	Arguments jsontext.Value `json:"arguments,omitzero"`
}

// Response is a message to the daemon. It is final unless it has Output or ToolsChanged.
type Response struct {
	ID int64 `json:"id,omitzero"`
	// Output is a line of a Write's progress.
	Output       string `json:"output,omitempty"`
	ToolsChanged bool   `json:"toolsChanged,omitzero"`

	Tools []Tool `json:"tools,omitempty"`
	// Result is an MCP tool result.
	Result  jsontext.Value `json:"result,omitzero"`
	Failure *Failure       `json:"failure,omitempty"`
}

// Tool is one of a server's tools. Definition is left out if it is longer than MaxDefinitionBytes.
type Tool struct {
	Name       string         `json:"name"`
	Definition jsontext.Value `json:"definition,omitzero"`
}

// Failure says why a request has no answer. An agent may see Message.
type Failure struct {
	Message string `json:"message"`
	// NotSent means that the server never got the call, and MayBeRunning that it may still be working on it.
	NotSent      bool `json:"notSent,omitzero"`
	MayBeRunning bool `json:"mayBeRunning,omitzero"`
	// SessionEnded means that further requests need a new connection.
	SessionEnded bool `json:"sessionEnded,omitzero"`
}

func (f *Failure) Error() string { return f.Message }

// Encode returns a message as one line. Strings and numbers in raw values stay exactly as they were written.
func Encode(message any) ([]byte, error) {
	line, err := json.Marshal(message, jsontext.PreserveRawStrings(true), jsontext.AllowInvalidUTF8(true))
	return append(line, '\n'), err
}

// CheckCatalog refuses a list of tools that is too large.
func CheckCatalog(tools []Tool) error {
	size := 0
	for _, tool := range tools {
		size += len(tool.Definition)
	}
	if len(tools) > maxTools || size > maxCatalogBytes {
		return fmt.Errorf("it lists more than %d tools, or more than %d bytes of them", maxTools, maxCatalogBytes)
	}
	return nil
}
