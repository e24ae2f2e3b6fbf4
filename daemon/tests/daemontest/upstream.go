package daemontest

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// UpstreamTools are the tools that an Upstream starts with: get and look return its one value, set
// changes it, and send takes anything and changes nothing.
const UpstreamTools = `{"name":"get","inputSchema":{"type":"object"}},{"name":"look","inputSchema":{"type":"object"}},` +
	`{"name":"set","inputSchema":{"type":"object","properties":{"value":{}},"required":["value"]}},` +
	`{"name":"send","inputSchema":{"type":"object","properties":{"count":{"type":"integer"}}}}`

// Upstream steers the program in fakeupstream. Its value starts at 40.
type Upstream struct {
	t   testing.TB
	dir string
}

// NewUpstream prepares a server that will run as uid.
func NewUpstream(t testing.TB, uid uint32) *Upstream {
	t.Helper()
	u := &Upstream{t, TempDir(t, uid)}
	u.Put("tools", UpstreamTools)
	u.Put("value", "40")
	return u
}

// Config returns the server's table, with any further lines, and a write table for set that more keys may follow.
func (u *Upstream) Config(name string, lines ...string) string {
	return fmt.Sprintf(`[upstream.%s]
command = [%q, %q]
read = ["get", "look"]
%s
[upstream.%[1]s.write.set]
before = { tool = "get", value = "result.value" }
after = "args.value"
undo = { tool = "set", args = "{'value': before}" }
`, name, Program(u.t, "agentapprovals/daemon/tests/daemontest/fakeupstream"), u.dir, strings.Join(lines, "\n"))
}

// KeyedConfig is Config for a server with many values: get and set take a key, and each value is in
// the file "value-KEY", or starts as "value" is. On then also knows steps such as "set-KEY".
func (u *Upstream) KeyedConfig(name string, lines ...string) string {
	u.Put("tools", strings.Replace(UpstreamTools, `"value":{}`, `"key":{"type":"string"},"value":{}`, 1))
	return strings.NewReplacer(`tool = "get",`, `tool = "get", args = "{'key': args.key}",`, `{'value': before}`, `{'key': args.key, 'value': before}`).Replace(u.Config(name, lines...))
}

// Put replaces one of the server's files: "value" (JSON), "tools" (definitions, with commas between) or "stderr".
func (u *Upstream) Put(name, text string) {
	u.t.Helper()
	path := filepath.Join(u.dir, name)
	Must(u.t, os.WriteFile(path+".put", []byte(text), 0o644))
	Must(u.t, os.Rename(path+".put", path))
}

// Get returns one of the server's files, or nothing if it is missing.
func (u *Upstream) Get(name string) string {
	text, _ := os.ReadFile(filepath.Join(u.dir, name))
	return string(text)
}

// On says what the server does at a step, which is "start", "list" or a tool's name. At the step
// "cancel" it answers the cancelled call, and by default only adds a line to the file "cancelled".
//
//	""           behave
//	hold         wait until On says otherwise
//	progress     send two progress notifications, "step 1" and "step 2", then wait until On says otherwise
//	mute, crash  have the effect, then never answer, or exit
//	error-after  have the effect, then answer with an error
//	rpc-error, garbage, huge
//	             have no effect, and answer so
//	deaf         behave, then never read again
//	requests     send requests for ever, with a byte in the file "sent" for each, and never read again
//	notify, fork send many notifications, or start a child, then behave
//	detach       start a child outside the server's process group, then behave
//	raw TEXT     print TEXT, with the call's ID for $ID and its progress token for $TOKEN
//
// Anything else is sent as the result, with no effect.
func (u *Upstream) On(step, act string) { u.Put("on-"+step, act) }

// Calls returns the exact arguments of each call that a tool has received.
func (u *Upstream) Calls(tool string) (arguments []string) {
	for line := range strings.Lines(u.Get("calls")) {
		var call struct {
			Params struct {
				Name      string          `json:"name"`
				Arguments json.RawMessage `json:"arguments"`
			} `json:"params"`
		}
		// The last line may be half written.
		if json.Unmarshal([]byte(line), &call) == nil && call.Params.Name == tool {
			arguments = append(arguments, string(call.Params.Arguments))
		}
	}
	return arguments
}

// AwaitCall returns once a tool has been called.
func (u *Upstream) AwaitCall(tool string) {
	u.t.Helper()
	Eventually(u.t, "a call of "+tool, func() bool { return len(u.Calls(tool)) > 0 })
}

// Alive counts the server's processes, and their children, that still run.
func (u *Upstream) Alive() (n int) {
	for pid := range strings.FieldsSeq(u.Get("pids")) {
		if stat, err := os.ReadFile("/proc/" + pid + "/stat"); err == nil && !strings.Contains(string(stat), ") Z ") {
			n++
		}
	}
	return n
}
