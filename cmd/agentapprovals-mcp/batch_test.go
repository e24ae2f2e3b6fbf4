package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"agentapprovals/daemon/api"
	dt "agentapprovals/daemon/tests/daemontest"
	"agentapprovals/gate"
)

// batchOf returns the arguments of propose_batch for calls of one tool.
func batchOf(tool string, arguments ...json.RawMessage) json.RawMessage {
	var calls []string
	for _, a := range arguments {
		calls = append(calls, fmt.Sprintf(`{"tool":%q,"arguments":%s}`, tool, a))
	}
	return members(`"approval_note":"they belong together"`, `"calls":[`+strings.Join(calls, ",")+`]`)
}

func TestBatchOfActionsWithFiles(t *testing.T) {
	t.Parallel()
	d, dir := dt.Start(t, actions), t.TempDir()
	h := hostIn(t, d.Agent("a"), dir, "", "plans", "ops")
	for _, name := range []string{"one", "two"} {
		dt.Must(t, os.WriteFile(filepath.Join(dir, name), []byte(name+"\n"), 0o600))
	}
	wantText(t, h.Refused("propose_batch", batchOf("propose_deploy", manifest("one"), manifest("none")), gate.CodeInvalid).Message, "call 2: ", "no such file")
	wantText(t, h.Refused("propose_batch", batchOf("status", members()), gate.CodeInvalid).Message, "call 1: status is a read")

	p := h.Proposal("propose_batch", batchOf("propose_deploy", manifest("one"), manifest("two")))
	wantText(t, p.Diff, "call 2: ", "preview: would deploy")
	if again := h.Proposal("propose_batch", batchOf("propose_deploy", manifest("./one"), manifest(filepath.Join(dir, "two")))); again.ID != p.ID {
		t.Errorf("the same files under other paths made the plan %s beside %s", again.ID, p.ID)
	}
	approve(t, d, h, p, gate.Applied)
	plan := read(t, h, "get_plan", dt.PlanArgs{PlanID: p.ID})
	wantText(t, plan, `Call 1 of 2: deploy\none\nCall 2 of 2: deploy\ntwo\n`, `"exitStatus":0`)
	dt.Must(t, validate(t, offered(t, h, "status", "propose_deploy")["get_plan"].OutputSchema, json.RawMessage(plan)))

	// A later plan is compared with the call that ran last.
	dt.Must(t, os.WriteFile(filepath.Join(dir, "two"), []byte("three\n"), 0o600))
	var compared string
	for _, s := range d.Review(h.Proposal("propose_deploy", manifest("two")).ID).Sections {
		if s.Type == gate.SectionDiff && strings.Contains(s.Title, "manifest") {
			compared = s.Before.Content
		}
	}
	if compared != "two\n" {
		t.Errorf("the file is compared with %q", compared)
	}
}

func TestBatchKeepsExactArgumentsAndSmallResults(t *testing.T) {
	t.Parallel()
	const exact = `{"z":12345678901234567890123,"a":1.10,"s":"\u00e9\/"}`
	u := dt.NewUpstream(t, dt.Self())
	d := dt.Start(t, u.Config("u"))
	h := d.Agent("a").Host("plans", "u")
	long := strings.Repeat("x", 5000)
	u.Put("value", `"`+long+`"`)
	p := approve(t, d, h, h.Proposal("propose_batch", batchOf("propose_send", json.RawMessage(exact), members(), members())), gate.Applied)
	if got := u.Calls("send"); len(got) != 3 || got[0] != exact {
		t.Errorf("the server received %q", got)
	}
	if !p.Calls[0].Omitted || p.Calls[0].Result != nil || p.Calls[2].Omitted {
		t.Errorf("there is room for the last result alone, and the calls are %.600s", encoded(t, p.Calls))
	}
	first := h.Proposal("get_plan", members(fmt.Sprintf(`"plan_id":%q,"call":1`, p.ID))).Calls
	if len(first) != 1 || first[0].State != api.CallApplied || !strings.Contains(string(first[0].Result), long) {
		t.Errorf("call 1 alone is %.600s", encoded(t, first))
	}
	h.Refused("get_plan", members(fmt.Sprintf(`"plan_id":%q,"call":4`, p.ID)), gate.CodeInvalid)
}
