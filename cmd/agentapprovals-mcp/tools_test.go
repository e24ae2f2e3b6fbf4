package main

import (
	"encoding/json"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"agentapprovals/daemon/api"
	dt "agentapprovals/daemon/tests/daemontest"
	"agentapprovals/gate"
)

func listTools(t *testing.T, h *dt.Host) map[string]*mcp.Tool {
	t.Helper()
	list, err := h.ListTools(t.Context(), nil)
	dt.Must(t, err)
	tools := map[string]*mcp.Tool{}
	for _, tool := range list.Tools {
		tools[tool.Name] = tool
	}
	if len(tools) != 5 {
		t.Fatalf("got %d tools, want five", len(tools))
	}
	return tools
}

// plain returns v as any client would decode it.
func plain[T any](t *testing.T, v any) (out T) {
	t.Helper()
	text, err := json.Marshal(v)
	dt.Must(t, err)
	dt.Must(t, json.Unmarshal(text, &out))
	return out
}

func validate(t *testing.T, schema, value any) error {
	t.Helper()
	resolved, err := plain[*jsonschema.Schema](t, schema).Resolve(nil)
	dt.Must(t, err)
	return resolved.Validate(plain[any](t, value))
}

func TestAnnotationsAndInstructions(t *testing.T) {
	h := dt.Start(t, "").Agent("a").Host()
	tools := listTools(t, h)
	for name, readOnly := range map[string]bool{
		"check_markdown": true, "request_approval": false, "approval_status": true, "export_approved_markdown": false, "verify_export": true,
	} {
		a := tools[name].Annotations
		if a.ReadOnlyHint != readOnly || *a.DestructiveHint || *a.OpenWorldHint || !a.IdempotentHint {
			t.Errorf("%s has annotations %+v", name, a)
		}
		if validate(t, tools[name].OutputSchema, struct{}{}) == nil || validate(t, tools[name].InputSchema, struct{}{}) == nil {
			t.Errorf("a schema of %s admits an empty object", name)
		}
	}
	wantText(t, tools["approval_status"].Description, "240 seconds")
	wantText(t, h.InitializeResult().Instructions, "Repair", "pending", "untrusted", "Never claim that a file was published")
}

func TestDescriptionsFollowAReload(t *testing.T) {
	d := dt.Start(t, "")
	h := d.Agent("a").Host()
	wantText(t, listTools(t, h)["check_markdown"].Description, "65536", `"Summary", "Details", "Verification"`, "FIXME")
	d.Reload("ttl = \"2h\"\n[document]\nmax_bytes = 9000\nsections = [\"Risks\"]\nplaceholders = []\n")
	got := listTools(t, h)["request_approval"].Description
	wantText(t, got, "9000", `"Risks"`, "2h")
	if strings.Contains(got, "Summary") || strings.Contains(got, "none of the words") {
		t.Errorf("old rules are left in: %s", got)
	}
}

func TestEveryResultFitsItsSchema(t *testing.T) {
	d := dt.Start(t, "")
	h := d.Agent("a").Host()
	tools := listTools(t, h)
	call := func(tool string, args dt.Args, refusal gate.Code) api.Proposal {
		t.Helper()
		dt.Must(t, validate(t, tools[tool].InputSchema, args))
		result, err := h.CallTool(t.Context(), &mcp.CallToolParams{Name: tool, Arguments: args})
		dt.Must(t, err)
		dt.Must(t, validate(t, tools[tool].OutputSchema, result.StructuredContent))
		text := json.RawMessage(result.Content[0].(*mcp.TextContent).Text)
		if !reflect.DeepEqual(plain[any](t, text), plain[any](t, result.StructuredContent)) {
			t.Errorf("the text of %s differs from its structured content", tool)
		}
		p := plain[api.Proposal](t, text)
		if result.IsError != (refusal != "") || result.IsError && p.Code != refusal {
			t.Fatalf("%s answered %s, want refusal %q", tool, text, refusal)
		}
		return p
	}
	doc, edit := dt.Document("One"), dt.Document("Edited")
	call("check_markdown", dt.Args{Markdown: doc}, "")
	call("check_markdown", dt.Args{Markdown: "TODO"}, "")
	call("request_approval", dt.Args{Markdown: "TODO", RequestKey: "k"}, gate.CodeChecksFailed)
	p := call("request_approval", dt.Args{Markdown: doc, RequestKey: "k"}, "")
	call("request_approval", dt.Args{Markdown: edit, RequestKey: "k"}, gate.CodeConflict)
	id := dt.Args{ProposalID: p.ID}
	call("approval_status", dt.Args{ProposalID: "../rules"}, gate.CodeNotFound)
	call("export_approved_markdown", id, gate.CodeWrongState)
	call("verify_export", id, gate.CodeWrongState)

	_, err := d.Reviewer.Edit(t.Context(), p.ID, api.Edit{Digest: p.Digest, Content: []byte(edit)})
	dt.Must(t, err)
	if p = call("approval_status", id, ""); p.State != gate.Approved || !p.Edited || p.Markdown != edit {
		t.Errorf("after the edit: %+v", p)
	}
	for _, tool := range []string{"export_approved_markdown", "export_approved_markdown", "verify_export"} {
		if p = call(tool, id, ""); p.State != gate.Exported || !*p.Verified || p.File != d.ExportPath(p.ID) {
			t.Errorf("%s: %+v", tool, p)
		}
	}
	dt.Must(t, os.Remove(p.File))
	if p = call("verify_export", id, ""); *p.Verified || p.Message == "" {
		t.Errorf("a missing file: %+v", p)
	}
}

func TestCheckNamesTheLineAndStoresNothing(t *testing.T) {
	d := dt.Start(t, "")
	h := d.Agent("a").Host()
	before, doc := len(d.Events("")), dt.Document("One")+"TODO\n"
	var got api.CheckResult
	dt.Must(t, h.Call(t.Context(), "check_markdown", dt.Args{Markdown: doc}, &got))
	failed := slices.DeleteFunc(got.Checks, func(c gate.Check) bool { return c.OK })
	if got.OK || got.Digest != gate.Digest([]byte(doc)) || len(failed) != 1 || failed[0].Line != 14 {
		t.Errorf("got ok=%v, digest %s, failures %+v", got.OK, got.Digest, failed)
	}
	if len(d.Events("")) != before {
		t.Error("a check left an event")
	}
}

func TestAnotherAgentsProposalIsUnknown(t *testing.T) {
	d := dt.Start(t, "")
	p := d.Decide(api.Approve, d.Agent("a").Submit(dt.Document("One")))
	h := d.Agent("b").Host()
	for _, tool := range []string{"approval_status", "export_approved_markdown", "verify_export"} {
		h.Refused(tool, dt.Args{ProposalID: p.ID}, gate.CodeNotFound)
	}
	d.WantState(p.ID, gate.Approved)
}

func TestExportTakesNoContentOrPath(t *testing.T) {
	d := dt.Start(t, "")
	a := d.Agent("a")
	h, p := a.Host(), d.Decide(api.Approve, a.Submit(dt.Document("One")))
	for _, extra := range []string{"markdown", "content", "path"} {
		refusal := h.Refused("export_approved_markdown", map[string]string{"proposalId": p.ID, extra: "other.md"}, gate.CodeInvalid)
		wantText(t, refusal.Message, extra)
	}
	d.WantState(p.ID, gate.Approved)
}
