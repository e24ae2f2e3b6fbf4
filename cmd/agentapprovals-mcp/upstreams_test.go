package main

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	dt "agentapprovals/daemon/tests/daemontest"
	"agentapprovals/gate"
)

// npmServer returns the path of a server from npm, as a program that uid can run.
func npmServer(t *testing.T, uid uint32, name string) string {
	t.Helper()
	dt.Need(t, dt.Command(uid, dt.NeedProgram(t, "node"), "--version").Run() == nil, "a node that any account can run")
	modules, err := filepath.Abs("../../packaging/recipes/servers/node_modules")
	dt.Must(t, err)
	_, err = os.Stat(filepath.Join(modules, ".bin", name))
	dt.Need(t, err == nil, "`make test-servers`")
	if uid != dt.Self() {
		// The clone may be in a folder that others cannot enter.
		dir := dt.TempDir(t, uid)
		dt.Must(t, exec.Command("cp", "-R", modules, dir).Run())
		dt.Must(t, exec.Command("chmod", "-R", "a+rX", dir).Run())
		modules = filepath.Join(dir, "node_modules")
	}
	return filepath.Join(modules, ".bin", name)
}

type fileArgs struct {
	Path    string `json:"path"`
	Content string `json:"content,omitempty"`
}

func TestFilesystemRecipe(t *testing.T) {
	t.Parallel()
	dt.NeedRoot(t)
	server, dir := npmServer(t, dt.ServiceUID, "mcp-server-filesystem"), dt.TempDir(t, dt.ServiceUID)
	d := dt.StartIsolated(t, strings.NewReplacer("mcp-server-filesystem", server, "/srv/files", dir).Replace(recipe(t, "filesystem")))
	h := d.Agent("editor").Host("plans", "files")
	put := func(name, content string) string {
		path := filepath.Join(dir, name)
		dt.Must(t, os.WriteFile(path, []byte(content), 0o644))
		dt.Must(t, os.Chown(path, dt.ServiceUID, -1))
		return path
	}
	holds := func(path, want string) {
		t.Helper()
		if got, err := os.ReadFile(path); err != nil || string(got) != want {
			t.Fatalf("%s holds %q (%v), want %q", path, got, err, want)
		}
	}
	const before, after = "\uFEFFhost = a\r\nport = 80\r\nlast", "\uFEFFhost = a\r\nport = 443\r\nlast"
	path := put("site.conf", before)
	if out, err := dt.Command(dt.AgentUID, "tee", path).CombinedOutput(); err == nil || !strings.Contains(string(out), "Permission denied") {
		t.Fatalf("the agent's own write ended with %v: %s", err, out)
	}
	wantText(t, read(t, h, "read_text_file", fileArgs{Path: path}), "port = 80")
	offered(t, h, "propose_undo", "read_text_file", "read_file", "read_media_file", "read_multiple_files", "get_file_info", "search_files", "list_directory",
		"list_directory_with_sizes", "directory_tree", "list_allowed_directories", "propose_write_file", "propose_create_directory", "propose_move_file")

	p := h.Proposal("propose_write_file", fileArgs{path, after})
	wantText(t, p.Diff, path, "\n-port = 80", "\n+port = 443")
	holds(path, before)
	wantText(t, encoded(t, approve(t, d, h, p, gate.Applied)), `"verified":true`)
	holds(path, after)
	approve(t, d, h, h.Proposal("propose_undo", dt.PlanArgs{PlanID: p.ID}), gate.Applied)
	holds(path, before)

	other, added := put("other.conf", "old\n"), filepath.Join(dir, "added.conf")
	write := func(path, content string) json.RawMessage {
		return json.RawMessage(encoded(t, fileArgs{path, content}))
	}
	p = approve(t, d, h, h.Proposal("propose_batch", batchOf("propose_write_file", write(path, after), write(added, "new\n"), write(other, "new\n"))), gate.Applied)
	holds(other, "new\n")
	p = approve(t, d, h, h.Proposal("propose_undo", dt.PlanArgs{PlanID: p.ID}), gate.Applied)
	wantText(t, encoded(t, p.NotUndone), "call 2", "there was no value before")
	holds(path, before)
	holds(other, "old\n")

	p = h.Proposal("propose_write_file", fileArgs{path, "mine\n"})
	put("site.conf", "theirs\n")
	wantText(t, encoded(t, approve(t, d, h, p, gate.Failed)), `"code":"drift"`)
	holds(path, "theirs\n")

	fresh := filepath.Join(dir, "new.txt")
	p = h.Proposal("propose_write_file", fileArgs{fresh, "one\ntwo\n"})
	wantText(t, p.Diff, "+one\n+two\n")
	approve(t, d, h, p, gate.Applied)
	holds(fresh, "one\ntwo\n")
	h.Refused("propose_undo", dt.PlanArgs{PlanID: p.ID}, gate.CodeInvalid)

	approve(t, d, h, h.Proposal("propose_move_file", json.RawMessage(fmt.Sprintf(`{"source":%q,"destination":%q}`, fresh, path))), gate.Failed)
	holds(path, "theirs\n")
	latin1 := h.Refused("propose_write_file", fileArgs{put("old.txt", "caf\xe9\n"), "tea\n"}, gate.CodeChecksFailed)
	wantText(t, encoded(t, latin1), "UTF-8")
	h.Refused("propose_write_file", fileArgs{filepath.Join(dt.TempDir(t, dt.ServiceUID), "elsewhere"), "x"}, gate.CodeInvalid)
}

func TestMemoryServerWithNoWriteTable(t *testing.T) {
	t.Parallel()
	server := npmServer(t, dt.Self(), "mcp-server-memory")
	d := dt.Start(t, fmt.Sprintf("[upstream.memory]\ncommand = [\"env\", %q, %q]\nread = [\"read_graph\"]\n",
		"MEMORY_FILE_PATH="+filepath.Join(t.TempDir(), "memory.jsonl"), server))
	h := d.Agent("scribe").Host("plans", "memory")
	h.Refused("propose_create_entities", json.RawMessage(`{"entities":"none"}`), gate.CodeInvalid)
	p := h.Proposal("propose_create_entities", json.RawMessage(`{"entities":[{"name":"gate","entityType":"tool","observations":["asks first"]}]}`))
	wantText(t, read(t, h, "read_graph", nil), `"entities":[]`)
	wantText(t, string(approve(t, d, h, p, gate.Applied).Result), "asks first")
	wantText(t, read(t, h, "read_graph", nil), "asks first")
	h.Refused("propose_undo", dt.PlanArgs{PlanID: p.ID}, gate.CodeInvalid)
}

func TestHTTPUpstreamWithNoWriteTable(t *testing.T) {
	t.Parallel()
	const exact = `{"z":9007199254740993,"a":0.10000000000000000001}`
	schema := json.RawMessage(`{"type":"object","properties":{"z":{"type":"integer","minimum":1}}}`)
	look := &mcp.Tool{Name: "look", Title: "Look", Description: "Looks.", InputSchema: schema, OutputSchema: schema, Annotations: &mcp.ToolAnnotations{ReadOnlyHint: true}}
	content := []mcp.Content{&mcp.TextContent{Text: "a <b>\n"}, &mcp.ImageContent{Data: []byte{1, 2}, MIMEType: "image/png"}}
	received := make(chan string, 8)
	echo := func(_ context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		received <- r.Params.Name + string(r.Params.Arguments)
		return &mcp.CallToolResult{Content: content, StructuredContent: r.Params.Arguments}, nil
	}
	server := mcp.NewServer(&mcp.Implementation{Name: "ledger"}, nil)
	server.AddTool(look, echo)
	server.AddTool(&mcp.Tool{Name: "pay", InputSchema: schema}, echo)
	web := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil))
	t.Cleanup(web.Close)
	d := dt.Start(t, fmt.Sprintf("[upstream.ledger]\nurl = %q\nread = [\"look\"]\n", web.URL))
	h := d.Agent("clerk").Host("plans", "ledger")

	tools := offered(t, h, "look", "propose_pay")
	var want mcp.Tool
	dt.Must(t, json.Unmarshal([]byte(encoded(t, look)), &want))
	if got := encoded(t, tools["look"]); got != encoded(t, want) || !strings.Contains(encoded(t, tools["propose_pay"].InputSchema), `"z":{"minimum":1,"type":"integer"}`) {
		t.Errorf("the definitions changed on the way: %s", encoded(t, tools))
	}
	result, err := h.CallTool(t.Context(), &mcp.CallToolParams{Name: "look", Arguments: json.RawMessage(exact)})
	dt.Must(t, err)
	wantText(t, encoded(t, result), encoded(t, content), "9007199254740993", "0.10000000000000000001")

	p := h.Proposal("propose_pay", json.RawMessage(exact))
	if len(received) != 1 {
		t.Fatalf("the upstream had %d calls before any approval, want the read alone", len(received))
	}
	wantText(t, string(approve(t, d, h, p, gate.Applied).Result), "9007199254740993")
	if got := <-received + <-received; got != "look"+exact+"pay"+exact || len(received) > 0 {
		t.Errorf("the upstream received %s and %d more", got, len(received))
	}
}
