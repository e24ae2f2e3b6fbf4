package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"agentapprovals/daemon/api"
	"agentapprovals/daemon/tests/daemontest"
	"agentapprovals/gate"
)

const actions = `
[upstream.ops.action.deploy]
run = ["sh", "-c", '''
printf '\033[32mdeploying\033[0m\t%s\033[2J\n' "$1"
if grep -q slow "$2"; then sleep 600; fi
if grep -q broken "$2"; then seq 100; exit 3; fi
true
true
''', "sh", "--env={env}", "{manifest}"]
preview = ["sh", "-c", "seq -f 'would %g' 20; echo on $1 as $$", "sh", "{env}"]
check = ["grep", "-q", "healthy", "{manifest}"]
params.env = {}
params.manifest = { type = "file" }

[upstream.ops.action.comment]
run = ["cat", "{body}"]
params.body = { type = "text" }
`

func newActionFixture(t *testing.T) fixture {
	d := newFixture(t)
	d.Reload(actions)
	return d
}

func (d fixture) call(action string, arguments any) api.Proposal {
	text, err := json.Marshal(arguments)
	daemontest.Must(d.t, err)
	called, err := d.bot.Call(d.t.Context(), "ops", "propose_"+action, text)
	daemontest.Must(d.t, err)
	return *called.Plan
}

func (d fixture) deploy(manifest string) api.Proposal {
	stored, err := d.bot.Upload(d.t.Context(), strings.NewReader(manifest), int64(len(manifest)))
	daemontest.Must(d.t, err)
	return d.call("deploy", struct {
		Env      string   `json:"env"`
		Manifest api.File `json:"manifest"`
	}{"prod", api.File{Name: "app.yaml", Digest: stored.Digest, Size: stored.Size}})
}

func settings(last string) string {
	var text strings.Builder
	for i := range 40 {
		fmt.Fprintf(&text, "setting %d\n", i+1)
	}
	return text.String() + last + "\n"
}

const deployLine = "Command:  sh -c <argument 2, below> sh --env=prod ./manifest"

func TestActionsAreReviewedAndTheirOutcomesShown(t *testing.T) {
	d := newActionFixture(t)
	first := d.deploy(settings("healthy"))
	shown := d.run(0, "show", first.ID)
	wantInOrder(t, shown, "Drift:    not checked", deployLine, `env: "prod"`, "  │ would 20", "nothing to compare with", " 1 │ setting 1\n", "41 │ healthy", "2 │ if grep")
	wantNoText(t, shown, "Also in the payload")
	wantInOrder(t, d.run(0, "show", first.ID, "--full"), "check:  grep -q healthy ./manifest")
	d.Decide(api.Approve, first)
	wantInOrder(t, d.run(0, "show", first.ID), "Exit:     status 0", "Verified: yes", "│ deploying       --env=prod<U+001B>[2J\n", deployLine)
	wantText(t, d.run(0, "output", first.ID), "deploying\t--env=prod<U+001B>[2J\n")

	second := d.deploy(settings("broken"))
	wantInOrder(t, d.run(0, "show", second.ID), deployLine, first.ID[:8], "- 41 │ healthy\n+ 41 │ broken\n", "would 1\n", "in full", " 1 │ setting 1\n")
	term := d.open("approve", second.ID)
	term.awaitQuestion()
	rows := strings.Split(term.screen(), "\n")
	wantInOrder(t, strings.Join(rows[len(rows)-24:], "\n"), "Title:", deployLine, "+ 41 │ broken", "│ would 1\n", "Scroll:")
	term.press("y\n")
	wantInOrder(t, term.wantExit(1), question, "│ 100\n", "State:    failed", "Exit:     status 3")
	shown = d.run(0, "show", second.ID)
	wantInOrder(t, shown, "Exit:     status 3", "its end", "│ 100\n")
	wantNoText(t, shown, "│ 50\n")

	unhealthy := d.deploy(settings("ill"))
	wantInOrder(t, d.run(0, "approve", unhealthy.ID, unhealthy.Digest), "State:    applied", "its check failed", "Verified: no")
}

func TestInputsThatAreNotShownCanBeSaved(t *testing.T) {
	d := newActionFixture(t)
	for says, content := range map[string]string{"is binary, and is not shown": strings.Repeat("\x00\xff\x01", 100), "4.0 MiB, and is not shown": strings.Repeat("x", 4<<20+1)} {
		p := d.deploy(content)
		wantInOrder(t, d.run(0, "show", p.ID), "Warning:  Input ./manifest", says, "aactl show "+p.ID[:8]+" --attachment ./manifest")
		if d.run(0, "show", p.ID, "--attachment", "manifest") != content {
			t.Errorf("the input that %s came back changed", says)
		}
	}
}

func TestInboxHasEveryPartOfAnActionSeen(t *testing.T) {
	d := newActionFixture(t)
	d.Decide(api.Approve, d.deploy(settings("healthy")))
	plan := d.deploy(settings("slow"))
	p := d.inbox()
	p.shows(on(plan), deployLine, "- 41 │ healthy", "+ 41 │ slow")
	p.press("G")
	p.shows("unseen")
	p.approveUnseen()
	p.shows("│ deploying", "C cancel", idle)
	p.confirm("C", "Cancel")
	p.shows(plan.ID+" is UNKNOWN", "Output:   1 line", "│ deploying")
}

func TestATextInputIsEditedLineByLine(t *testing.T) {
	d := newActionFixture(t)
	p := d.call("comment", map[string]string{"body": "Say \"yes\" to <b>\nsecond\nthird"})
	term, _ := d.edit(p.ID, `s/^second$/a \\ b/`)
	term.expect("- 2 │ second\n+ 2 │ a \\ b\n")
	term.answer("y\n")
	term.wantExit(0)
	d.WantState(p.ID, gate.Applied)
	wantText(t, d.run(0, "output", p.ID), "Say \"yes\" to <b>\na \\ b\nthird")
}

func TestAnEditKeepsTheFileAndHasItsOwnPreview(t *testing.T) {
	d := newActionFixture(t)
	p := d.deploy("healthy\n")
	term, _ := d.edit(p.ID, "s/prod/test/")
	term.answer("y\n")
	wantInOrder(t, term.wantExit(0), "sh --env=test ./manifest", `+ after:  "test"`, "│ on test", "1 │ healthy", question, "--env=test", "Verified: yes")
	wantText(t, d.run(0, "show", p.ID, "--attachment", "preview"), "on test")
}
