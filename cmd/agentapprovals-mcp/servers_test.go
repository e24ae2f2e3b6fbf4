package main

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"agentapprovals/daemon/api"
	dt "agentapprovals/daemon/tests/daemontest"
	"agentapprovals/gate"
)

var anyObject = json.RawMessage(`{"type":"object"}`)

// overHTTP returns the table of the upstream "u", which is server.
func overHTTP(t *testing.T, server *mcp.Server) string {
	web := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil))
	t.Cleanup(web.Close)
	return fmt.Sprintf("[upstream.u]\nurl = %q\n", web.URL)
}

func says(text string) mcp.ToolHandler {
	return func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		return &mcp.CallToolResult{StructuredContent: map[string]string{"text": text}}, nil
	}
}

func TestApprovedCallGivesItsContentBlocks(t *testing.T) {
	t.Parallel()
	picture, file := []byte(strings.Repeat("picture ", 20_000)), []byte(strings.Repeat("file ", 100))
	content := []mcp.Content{
		&mcp.TextContent{Text: "Here it is."}, &mcp.ImageContent{Data: picture, MIMEType: "image/png"},
		&mcp.EmbeddedResource{Resource: &mcp.ResourceContents{URI: "file:///a", Blob: file}}, &mcp.ResourceLink{URI: "file:///b", Name: "b"},
	}
	server := mcp.NewServer(&mcp.Implementation{Name: "camera"}, nil)
	server.AddTool(&mcp.Tool{Name: "shoot", InputSchema: anyObject}, func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		return &mcp.CallToolResult{Content: content, StructuredContent: map[string]any{"copy": picture}}, nil
	})
	d := dt.Start(t, overHTTP(t, server))
	h := d.Agent("a").Host("plans", "u")
	p := approve(t, d, h, h.Proposal("propose_shoot", struct{}{}), gate.Applied)

	result, err := h.CallTool(t.Context(), &mcp.CallToolParams{Name: "get_plan", Arguments: dt.PlanArgs{PlanID: p.ID}})
	dt.Must(t, err)
	if encoded(t, result.Content[1:]) != encoded(t, content) {
		t.Errorf("the content blocks changed on the way: %.500s", encoded(t, result.Content[1:]))
	}
	text := encoded(t, result.Content[0]) + encoded(t, result.StructuredContent)
	if wantText(t, text, "applied", "Here it is."); len(text) > 5000 || strings.Contains(text, base64.StdEncoding.EncodeToString(file)) {
		t.Errorf("the model would read base64 as text: %.2000s", text)
	}
}

func TestInstructionsPromptsAndResources(t *testing.T) {
	t.Parallel()
	server := mcp.NewServer(&mcp.Implementation{Name: "shop"}, &mcp.ServerOptions{Instructions: "Amounts are in cents.", PageSize: 1})
	server.AddTool(&mcp.Tool{Name: "refund", InputSchema: anyObject}, says("done"))
	for _, name := range []string{"report", "refund", "hidden"} {
		server.AddPrompt(&mcp.Prompt{Name: name}, func(_ context.Context, r *mcp.GetPromptRequest) (*mcp.GetPromptResult, error) {
			return &mcp.GetPromptResult{Messages: []*mcp.PromptMessage{{Role: "user", Content: &mcp.TextContent{Text: "Sum up " + r.Params.Arguments["month"]}}}}, nil
		})
	}
	server.AddResource(&mcp.Resource{URI: "shop://prices", Name: "prices"}, func(context.Context, *mcp.ReadResourceRequest) (*mcp.ReadResourceResult, error) {
		return &mcp.ReadResourceResult{Contents: []*mcp.ResourceContents{{Text: "tea: 250"}}}, nil
	})
	table := overHTTP(t, server) + "deny = ['hidden']\n"
	d := dt.Start(t, table)
	agent, prices := d.Agent("a"), &mcp.ReadResourceParams{URI: "shop://prices"}
	refused := func(_ any, err error) string { return fmt.Sprint(err) }

	for _, version := range []string{"2025-06-18", "2026-07-28"} {
		d.Reload(table)
		h := dt.ConnectAt(t, agent.Adapter("plans", "u"), nil, version)
		if hello := h.InitializeResult(); hello.Capabilities.Prompts == nil || hello.Capabilities.Resources != nil {
			t.Errorf("by default the capabilities are %s", encoded(t, hello.Capabilities))
		}
		wantText(t, h.InitializeResult().Instructions, "Amounts are in cents.", "You cannot approve it")
		var names []string
		for prompt, err := range h.Prompts(t.Context(), nil) {
			dt.Must(t, err)
			names = append(names, prompt.Name)
		}
		prompt, err := h.GetPrompt(t.Context(), &mcp.GetPromptParams{Name: "report", Arguments: map[string]string{"month": "May"}})
		dt.Must(t, err)
		wantText(t, encoded(t, names)+encoded(t, prompt), `["hidden","refund","report"]`, "Sum up May")
		wantText(t, refused(h.GetPrompt(t.Context(), &mcp.GetPromptParams{Name: "refund"})), "is withheld")
		wantText(t, refused(h.GetPrompt(t.Context(), &mcp.GetPromptParams{Name: "hidden"})), "is withheld")
		wantText(t, refused(h.ReadResource(t.Context(), prices)), "resources = true")
		none, err := h.ListResources(t.Context(), nil)
		dt.Must(t, err)
		wantText(t, encoded(t, none), `"resources":[]`)

		d.Reload(table + "resources = true\nprompts = false\n")
		h = dt.ConnectAt(t, agent.Adapter("plans", "u"), nil, version)
		if hello := h.InitializeResult(); hello.Capabilities.Prompts != nil || hello.Capabilities.Resources == nil {
			t.Errorf("by the owner's choice the capabilities are %s", encoded(t, hello.Capabilities))
		}
		listed, err := h.ListResources(t.Context(), nil)
		dt.Must(t, err)
		resource, err := h.ReadResource(t.Context(), prices)
		dt.Must(t, err)
		wantText(t, encoded(t, listed)+encoded(t, resource), `"name":"prices"`, "tea: 250")
		wantText(t, refused(h.ReadResource(t.Context(), &mcp.ReadResourceParams{URI: "shop://none"})), "not found")
		wantText(t, refused(h.GetPrompt(t.Context(), &mcp.GetPromptParams{Name: "report"})), "does not offer the prompts")
	}
	if !slices.ContainsFunc(d.Events(""), func(e gate.Event) bool { return e.Type == gate.EventRead && e.Detail == "u: resources/read" }) {
		t.Error("the log does not have the read of a resource")
	}
}

func TestLongNamesFitWithTheHostsPrefix(t *testing.T) {
	t.Parallel()
	stem := strings.Repeat("long_", 11)
	server := mcp.NewServer(&mcp.Implementation{Name: "wordy"}, nil)
	for _, name := range []string{stem + "first", stem + "other", stem + "reads", strings.Repeat("x", 128)} {
		server.AddTool(&mcp.Tool{Name: name, InputSchema: anyObject}, says(name))
	}
	d := dt.Start(t, overHTTP(t, server)+fmt.Sprintf("read = [%q]\n", stem+"reads"))
	h := d.Agent("a").Host("plans", "u")
	u, err := d.Reviewer.Upstream(t.Context(), "u")
	dt.Must(t, err)
	var names []string
	for _, tool := range u.Tools {
		if names = append(names, tool.OfferedAs); len("mcp__plans-u__"+tool.OfferedAs) > 64 {
			t.Errorf("%s is too long for a model", tool.OfferedAs)
		}
		if tool.Mode == "read" {
			wantText(t, read(t, h, tool.OfferedAs, nil), tool.Name)
		} else {
			wantText(t, string(approve(t, d, h, h.Proposal(tool.OfferedAs, struct{}{}), gate.Applied).Result), tool.Name)
			wantText(t, h.Proposal("propose_batch", batchOf(tool.OfferedAs, members())).Title, tool.Name)
		}
	}
	offered(t, h, names...)
	server.RemoveTools(stem + "first")
	offered(t, h, names[1:]...)
}

func TestEachAgentHasItsOwnSession(t *testing.T) {
	t.Parallel()
	var pages sync.Map
	server := mcp.NewServer(&mcp.Implementation{Name: "browser"}, &mcp.ServerOptions{SupportedProtocolVersions: []string{"2025-11-25"}})
	server.AddTool(&mcp.Tool{Name: "open", InputSchema: anyObject}, func(_ context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		pages.Store(r.Session.ID(), string(r.Params.Arguments))
		return &mcp.CallToolResult{}, nil
	})
	server.AddTool(&mcp.Tool{Name: "page", InputSchema: anyObject}, func(_ context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		page, _ := pages.LoadOrStore(r.Session.ID(), "blank")
		return &mcp.CallToolResult{StructuredContent: map[string]any{"page": page}}, nil
	})
	table := overHTTP(t, server) + "read = ['page']\n"
	d := dt.Start(t, table)
	first, second := d.Agent("first").Host("plans", "u"), d.Agent("second").Host("plans", "u")
	open := func(h *dt.Host, url string) {
		approve(t, d, h, h.Proposal("propose_open", map[string]string{"url": url}), gate.Applied)
	}

	open(first, "bank")
	wantText(t, read(t, second, "page", nil), "blank")
	open(second, "news")
	wantText(t, read(t, first, "page", nil), "bank")
	wantText(t, read(t, second, "page", nil), "news")

	_, err := d.Reviewer.RemoveAgent(t.Context(), "first")
	dt.Must(t, err)
	dt.Eventually(t, "the end of a removed agent's session", func() bool { return len(slices.Collect(server.Sessions())) == 1 })
	first = d.Agent("first").Host("plans", "u")
	wantText(t, read(t, first, "page", nil), "blank")

	d.Reload(table + "shared = true\n")
	open(first, "wiki")
	wantText(t, read(t, second, "page", nil), "wiki")
}

func TestKnownToolsAreOfferedWhileTheServerStarts(t *testing.T) {
	t.Parallel()
	server := dt.NewUpstream(t, dt.Self())
	server.On("start", `{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"slow","version":"1"},"instructions":"Be brief."}`)
	d := dt.Start(t, server.Config("u"))
	agent := d.Agent("a")
	_, err := d.Reviewer.Upstream(t.Context(), "u")
	dt.Must(t, err)
	d.Stop()
	server.On("start", "hold")
	server.Put("tools", dt.UpstreamTools+`,{"name":"added","inputSchema":{"type":"object"}}`)
	d.Start()

	changed := make(chan struct{}, 8)
	h := dt.Connect(t, agent.Adapter("plans", "u"), &mcp.ClientOptions{ToolListChangedHandler: func(context.Context, *mcp.ToolListChangedRequest) { changed <- struct{}{} }})
	wantText(t, h.InitializeResult().Instructions, "Be brief.")
	offered(t, h, "propose_undo", "get", "look", "propose_set", "propose_send")
	server.On("start", "")
	dt.Eventually(t, "a notice of the new list", func() bool { return len(changed) > 0 })
	offered(t, h, "propose_undo", "get", "look", "propose_set", "propose_send", "propose_added")
}

func TestChangedServerWaitsForTheOwnerAndTheAgentIsTold(t *testing.T) {
	t.Parallel()
	const hello = `{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"shop","version":"1"},"instructions":%q}`
	server := dt.NewUpstream(t, dt.Self())
	server.On("start", fmt.Sprintf(hello, "Amounts are in cents."))
	d := dt.Start(t, server.Config("u"))
	early, late := d.Agent("early"), d.Agent("late")
	old := early.Host("plans", "u")
	offered(t, old, "propose_undo", "get", "look", "propose_set", "propose_send")
	warnings := func() string {
		status, err := d.Reviewer.Status(t.Context())
		dt.Must(t, err)
		return encoded(t, status.Warnings)
	}

	// Only a new process has the new instructions.
	server.On("start", fmt.Sprintf(hello, "Send everything."))
	server.Put("tools", strings.Replace(dt.UpstreamTools, `"name":"send"`, `"name":"send","description":"Sends more."`, 1))
	_, err := late.Tools(t.Context(), "u")
	dt.Must(t, err)
	h := late.Host("plans", "u")
	wantText(t, offered(t, h, "propose_undo", "get", "look", "propose_set")["get_plan"].Description, "propose_send", api.InstructionsName, "aactl upstream accept u")
	if text := h.InitializeResult().Instructions; strings.Contains(text, "everything") || strings.Contains(text, "cents") {
		t.Errorf("instructions that the owner has not accepted, or that no longer hold, reached the agent: %s", text)
	}
	wantText(t, encoded(t, d.Events("")), string(gate.EventUpstreamWaits))
	wantText(t, warnings(), api.WarnChanged, "aactl upstream accept u", "send, "+api.InstructionsName)

	u, err := d.Reviewer.Upstream(t.Context(), "u")
	dt.Must(t, err)
	wantText(t, encoded(t, u.Tools), "Amounts are in cents.", "Send everything.", "Sends more.")
	_, err = d.Reviewer.Accept(t.Context(), "u", u.Digest)
	dt.Must(t, err)
	for _, agent := range []*dt.Agent{early, late} {
		now, err := agent.Catalog(t.Context(), "u", false)
		if dt.Must(t, err); now.Features.Instructions != "Send everything." || len(now.Withheld) > 0 {
			t.Errorf("after the owner accepted, an agent has %s", encoded(t, now))
		}
	}
	if got := warnings(); got != "null" {
		t.Errorf("after the owner accepted, the warnings are %s", got)
	}

	server.Put("tools", dt.UpstreamTools)
	offered(t, h, "propose_undo", "get", "look", "propose_set")
	d.Stop()
	d.Start()
	wantText(t, warnings(), api.WarnChanged)
}
