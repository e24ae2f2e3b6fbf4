package upstream

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"agentapprovals/export/upstream/wire"
	"agentapprovals/gate"
	"agentapprovals/gate/plan"
)

// catalogAge is how long a list serves reads, for a server that does not announce changes.
const catalogAge = 10 * time.Second

// catalog is a server's tools at one moment.
type catalog struct {
	listed []gate.Pin
	tools  map[string]plan.Tool
	at     time.Time
}

// Tools implements plan.Server.
func (s *Server) Tools(ctx context.Context, fresh bool) (map[string]plan.Tool, error) {
	// A session can have ended unnoticed. Listing has no effect, so it alone gets a second try.
	for retried := false; ; retried = true {
		c, err := s.acquire(ctx)
		if err != nil {
			return nil, err
		}
		tools, err := s.list(ctx, c, fresh)
		c.users.Done()
		if _, failed := errors.AsType[*wire.Failure](err); !failed || retried || c.active.Err() == nil {
			return tools, err
		}
	}
}

func (s *Server) list(ctx context.Context, c *session, fresh bool) (map[string]plan.Tool, error) {
	last := c.catalog.Load()
	if last != nil && !fresh && time.Since(last.at) < catalogAge {
		return last.tools, nil
	}
	r, err := s.exchange(ctx, c.conn, wire.Request{Op: wire.List})
	if s.record(c, err); err != nil {
		return nil, err
	}
	if err := wire.CheckCatalog(r.Tools); err != nil {
		return nil, err
	}
	next := &catalog{at: time.Now()}
	for _, tool := range r.Tools {
		pin := gate.Pin{Tool: fmt.Sprintf("%.128s", tool.Name), Definition: string(tool.Definition)}
		if tooLong(tool) {
			pin.Definition = "{}"
		}
		next.listed = append(next.listed, pin)
	}
	if last != nil && slices.Equal(last.listed, next.listed) && !anyChanged(last.tools) {
		next.tools = last.tools
	} else if next.tools, err = s.compile(r.Tools, next.listed); err != nil {
		return nil, err
	}
	c.catalog.Store(next)
	return next.tools, nil
}

// compile pairs each tool with its pin and its schema. listed has a pin for each of found.
func (s *Server) compile(found []wire.Tool, listed []gate.Pin) (map[string]plan.Tool, error) {
	pinned, err := s.pinned(listed)
	if err != nil {
		return nil, err
	}
	tools := map[string]plan.Tool{}
	for i, pin := range listed {
		tool, twice := tools[pin.Tool]
		if twice {
			tool.Schema, tool.Fault = nil, errors.New("it is listed twice")
		} else {
			tool = plan.Tool{Definition: pin.Definition, Pinned: pinned[pin.Tool]}
			tool.Schema, tool.Fault = inputSchema(found[i])
		}
		tools[pin.Tool] = tool
	}
	return tools, nil
}

// pinned trusts the definitions of our own tools and of the owner's actions, so that neither an upgrade nor a reload withholds them.
func (s *Server) pinned(listed []gate.Pin) (map[string]string, error) {
	if s.address.Git == "" && len(s.address.Actions) == 0 {
		return s.pin(listed)
	}
	own := map[string]string{}
	for _, pin := range listed {
		own[pin.Tool] = pin.Definition
	}
	return own, nil
}

func inputSchema(tool wire.Tool) (*plan.Schema, error) {
	switch {
	case tooLong(tool):
		return nil, fmt.Errorf("it is longer than %d bytes", wire.MaxDefinitionBytes)
	case !plan.ValidToolName(tool.Name):
		return nil, errors.New("its name has characters that MCP does not allow")
	}
	var definition struct {
		InputSchema jsontext.Value `json:"inputSchema"`
	}
	if err := json.Unmarshal(tool.Definition, &definition); err != nil {
		return nil, err
	}
	return plan.NewSchema(definition.InputSchema)
}

func tooLong(tool wire.Tool) bool {
	return tool.Definition == nil || len(tool.Definition) > wire.MaxDefinitionBytes
}

func anyChanged(tools map[string]plan.Tool) bool {
	for _, tool := range tools {
		if tool.Changed() {
			return true
		}
	}
	return false
}
