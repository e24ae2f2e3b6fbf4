package daemon_test

import (
	"slices"
	"strings"
	"testing"

	"agentapprovals/daemon/api"
	"agentapprovals/daemon/apiclient"
	dt "agentapprovals/daemon/tests/daemontest"
	"agentapprovals/gate"
)

func TestSameCallIsTheSameRequestHoweverItIsWritten(t *testing.T) {
	r := newRig(t, "")
	p := r.plan("send", `{"to":"é","sum":5,"more":{"a":[1.50,-20],"b":null}}`)
	_, err := r.Reviewer.Reject(ctx, p.ID, api.Rejection{Digest: p.Digest})
	dt.Must(t, err)
	for arguments, same := range map[string]bool{
		`{"sum":5,"to":"é","more":{"b":null,"a":[1.5,-2e1]}}`:                         true,
		`{ "to": "\u00e9", "sum": 5.0, "more": {"a":[15e-1,-20],"b":null} }`:          true,
		`{"to":"é","approval_note":"please","sum":5,"more":{"a":[1.5,-20],"b":null}}`: true,
		`{"to":"é","sum":5,"more":{"a":[-20,1.5],"b":null}}`:                          false,
		`{"to":"é","sum":-5,"more":{"a":[1.5,-20],"b":null}}`:                         false,
		`{"to":"é","sum":"5","more":{"a":[1.5,-20],"b":null}}`:                        false,
		`{"to":"é","sum":5.00000000000000000001,"more":{"a":[1.5,-20],"b":null}}`:     false,
	} {
		want(t, arguments+" being a repeat", r.plan("send", arguments).ID == p.ID, same)
	}
}

func TestKeyInAnotherCaseIsInvalidAtAnyDepth(t *testing.T) {
	r := newRig(t, "")
	const tools = `{"name":"get","inputSchema":{"type":"object"}},{"name":"set","inputSchema":{"type":"object"}},
		{"name":"send","inputSchema":{"type":"object","$defs":{"opts":{"properties":{"size":{},"next":{"$ref":"#/$defs/opts"}}}},"properties":{
		"inline":{"properties":{"size":{}}}, "ref":{"$ref":"#/$defs/opts"}, "list":{"items":{"anyOf":[{"type":"null"},{"$ref":"#/$defs/opts"}]}},
		"map":{"additionalProperties":{"allOf":[{"$ref":"#/$defs/opts"}]}}, "free":{"type":"object"}, "own":{"properties":{"Limit":{}}}}}}`
	r.u.Put("tools", strings.Join(strings.Fields(tools), ""))
	r.Reload(r.u.Config("u") + "[upstream.u.write.send]\nrules = [{ require = \"args.?free.?limit.orValue(0) <= 10 && !('force' in args)\" }]\n")
	for _, arguments := range []string{
		`{"inline":{"Size":1}}`, `{"ref":{"SIZE":1}}`, `{"ref":{"next":{"next":{"Size":1}}}}`, `{"list":[null,{"Size":1}]}`, `{"map":{"x":{"Size":1}}}`,
		`{"free":{"Limit":999}}`, `{"Force":true}`, `{"free":{"a":{"b":1,"B":2}}}`, `{"ref":{"ſize":1}}`,
	} {
		wantIn(t, dt.WantCode(t, r.try("propose_send", arguments), gate.CodeInvalid).Message, "only in case")
	}
	for _, arguments := range []string{`{"ref":{"size":1}}`, `{"free":{"Size":1}}`, `{"map":{"Size":{}}}`, `{"own":{"Limit":999}}`} {
		r.plan("send", arguments)
	}
}

func TestMisspeltToolWithholdsEveryWrite(t *testing.T) {
	r := newRig(t, "")
	pending := r.set("50")
	for _, config := range []string{r.u.Config("u") + "[upstream.u.write.setBudget]\n" + capped, r.u.Config("u", `deny = ["Se_nd"]`)} {
		r.Reload(config)
		wantIn(t, dt.WantCode(t, r.try("propose_send", "{}"), gate.CodeUnavailable).Message, "withheld")
		tools, err := r.a.Tools(ctx, "u")
		dt.Must(t, err)
		want(t, "the tools offered being the reads", len(tools) == 2 && tools[0].Read && tools[1].Read, true)
	}
	want(t, "a plan from before", r.Decide(api.Approve, pending).State, gate.Failed)
	r.wantCalls("set")
	r.Reload(r.u.Config("u", `deny = ["not_in_this_version"]`))
	r.plan("send", "{}")
}

func TestChangedConfigIsReportedUntilItIsReloaded(t *testing.T) {
	r := newRig(t, capped)
	want(t, "the warnings", warnings(t, r.Daemon), "")
	lowered := r.u.Config("u") + strings.ReplaceAll(capped, "150", "100")
	r.WriteConfig(lowered)
	want(t, "the warnings", warnings(t, r.Daemon), api.WarnReloadDue)
	r.Reload(lowered)
	want(t, "the warnings", warnings(t, r.Daemon), "")
}

func TestNoteIsShownAndNeverSent(t *testing.T) {
	r := newRig(t, "")
	p := r.plan("send", `{"b":1.0,"approval_note":"The build is green.","a":"\u00e9"}`)
	want(t, "the note being shown", slices.ContainsFunc(r.Review(p.ID).Sections, func(s gate.Section) bool {
		return s.Text != nil && s.Text.Content == "The build is green."
	}), true)
	r.Decide(api.Approve, p)
	r.wantCalls("send", `{"b":1.0,"a":"\u00e9"}`)
	dt.WantCode(t, r.try("propose_send", `{"approval_note":7}`), gate.CodeInvalid)
	dt.WantCode(t, r.try("propose_send", `{"approval_note":"`+strings.Repeat("x", gate.MaxNoteBytes+1)+`"}`), gate.CodeLimit)

	r.u.Put("tools", dt.UpstreamTools+`,{"name":"sign","inputSchema":{"type":"object","properties":{"approval_note":{}}}}`)
	_, err := r.a.Tools(ctx, "u")
	dt.Must(t, err)
	r.Decide(api.Approve, r.plan("sign", `{"approval_note":"its own"}`))
	r.wantCalls("sign", `{"approval_note":"its own"}`)
}

func TestKeysAndCheckpointsHoldWithinOneProject(t *testing.T) {
	d := dt.Start(t, "")
	a := d.Agent("a")
	site, shop := a.From(gate.Origin{Project: "/work/site", Branch: "main"}), a.From(gate.Origin{Project: "/work/shop", Host: "codex"})
	ask := func(c *apiclient.Agent) api.Proposal {
		p, err := c.ProposeCheckpoint(ctx, api.CheckpointRequest{Action: api.Action{Title: "Deploy to production", Action: "make deploy"}})
		dt.Must(t, err)
		return p
	}
	first := ask(site)
	want(t, "a repeat from another branch", ask(a.From(gate.Origin{Project: "/work/site", Branch: "fix"})).ID, first.ID)
	other := ask(shop)
	want(t, "the other project's origin", other.Origin, gate.Origin{Project: "/work/shop", Host: "codex"})
	want(t, "the origin in the log", d.Events(other.ID)[0].Detail, `project "/work/shop", branch "", host "codex"`)
	d.Decide(api.Approve, first)
	d.WantState(other.ID, gate.Pending)

	for _, c := range []struct {
		asker string
		gets  bool
	}{{"one", true}, {"two", false}, {"one", true}} {
		_, err := site.Claim(ctx, first.ID, c.asker)
		want(t, c.asker+" getting the yes", err == nil, c.gets)
	}

	_, err := site.ProposeDocument(ctx, dt.Document("Site"), "release-notes")
	dt.Must(t, err)
	_, err = shop.ProposeDocument(ctx, dt.Document("Shop"), "release-notes")
	dt.Must(t, err)
	_, err = shop.ProposeDocument(ctx, dt.Document("Other"), "release-notes")
	dt.WantCode(t, err, gate.CodeConflict)
}

func TestOnlyAPendingProposalIsWithdrawn(t *testing.T) {
	r := newRig(t, "")
	p := r.set("50")
	for range 2 {
		withdrawn, err := r.a.Withdraw(ctx, p.ID)
		dt.Must(t, err)
		want(t, "the state", withdrawn.State, gate.Withdrawn)
	}
	_, err := r.Reviewer.Decide(ctx, api.Approve, p.ID, p.Digest)
	dt.WantCode(t, err, gate.CodeWrongState)
	again := r.Decide(api.Approve, r.set("50"))
	_, err = r.a.Withdraw(ctx, again.ID)
	dt.WantCode(t, err, gate.CodeWrongState)
	r.wantCalls("set", `{"value":50}`)
}
