package adapter

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"syscall"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/jsonschema-go/jsonschema"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"agentapprovals/daemon/api"
	"agentapprovals/daemon/apiclient"
	"agentapprovals/gate"
)

// OwnAccountHeader is "true" on an HTTP request from a program of the adapter's own account, other than a
// web page. The HTTP server sets it on every request, so a caller cannot.
const OwnAccountHeader = "Agentapprovals-Own-Account"

var errArgumentsTooLarge = gate.Errorf(gate.CodeInvalid, "the arguments are too large: a string takes at most %d bytes and a text %d, "+
	"and a file is given by its path, not by its content", api.MaxStringBytes, api.MaxTextBytes)

// TooLarge returns the refusal of a message that is too long to be read, if the tools are actions, and else nil.
func (s ToolSet) TooLarge() error {
	if s.upstream == nil || s.upstream.isMCP.Load() {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), listTimeout)
	defer cancel()
	if offered, _ := s.client.Tools(ctx, s.upstream.name); len(offered) == 0 || !offered[0].Action {
		return nil
	}
	return errArgumentsTooLarge
}

// exitSchema is the output schema of an action that is a read.
func exitSchema() *jsonschema.Schema { return orRefusal(infer[api.Exit]()) }

func exitResult(exit api.Exit) *mcp.CallToolResult {
	result := toolResult(exit)
	result.IsError = exit.Status != 0
	return result
}

// actionArguments uploads the files whose paths are among an action's arguments, and puts each in its path's place.
func actionArguments(ctx context.Context, agent *apiclient.Agent, request *mcp.CallToolRequest, action api.Tool, arguments []byte) ([]byte, error) {
	// The daemon names the value that is too large, but only in a request that it reads.
	if len(arguments) > api.MaxBodyBytes {
		return nil, errArgumentsTooLarge
	}
	if len(action.Files) == 0 {
		return arguments, nil
	}
	var values map[string]jsontext.Value
	if err := json.Unmarshal(arguments, &values); err != nil {
		return nil, gate.Errorf(gate.CodeInvalid, "the arguments must be one JSON object: %.300v", err)
	}
	for _, name := range action.Files {
		if values[name] == nil {
			continue // The daemon says what is missing.
		}
		var path string
		if json.Unmarshal(values[name], &path) != nil || path == "" {
			return nil, gate.Errorf(gate.CodeInvalid, "%q must be a string that holds the path of a file", name)
		}
		file, err := agent.UploadFile(ctx, name, path, func(path string) (*os.File, error) { return openForCaller(request, path) })
		if err == nil {
			values[name], err = json.Marshal(file)
		}
		if err != nil {
			return nil, err
		}
	}
	return json.Marshal(values, json.Deterministic(true))
}

// openForCaller opens a regular file, if the caller could have opened the same one.
func openForCaller(request *mcp.CallToolRequest, path string) (*os.File, error) {
	if header := httpHeader(request); header != nil {
		if header.Get(OwnAccountHeader) != "true" {
			return nil, errors.New("this server reads no file for another account or for a web page; run `aacall` where the file is")
		} else if !filepath.IsAbs(path) {
			return nil, errors.New("this server does not know your project, so the path must be absolute")
		}
	}
	// Opening a pipe would wait for a writer, and /dev/stdin is the host's connection.
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0)
	if err != nil {
		return nil, err
	}
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		file.Close()
		return nil, errors.New("it is not a regular file")
	}
	return file, nil
}
