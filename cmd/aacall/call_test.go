package main

import (
	"io"
	"os"
	"strings"
	"testing"

	"github.com/creack/pty"

	"agentapprovals/daemon/api"
	dt "agentapprovals/daemon/tests/daemontest"
)

func TestListAndRead(t *testing.T) {
	t.Parallel()
	r := newRig(t, actions)
	list := strings.Join(strings.Fields(r.start("ops").ends(0)), " ")
	wantText(t, list, `deploy (needs approval) Deploy the site env string required; one of "staging", "prod" exit integer default 0 manifest file required`,
		"echo (read)", "text string required. What to say")

	for _, text := range []string{"", "007", "true", `"quoted"`, "a=b c", "{}"} {
		want(t, "the output", r.start("ops", "echo", "text="+text).ends(0), text)
	}

	const text, escaped = "a\tb\x1b[2J\r\n\u202Ec", "a\tb<U+001B>[2J\n<U+202E>c\n"
	piped := r.start("ops", "echo", "text="+text, "exit=3")
	want(t, "the output in a file", piped.ends(3), text)
	want(t, "standard error", piped.read("stderr"), escaped)

	terminal, tty, err := pty.Open()
	dt.Must(t, err)
	defer terminal.Close()
	shown := r.command("ops", "echo", "text="+text)
	shown.Stdout = tty
	shown.ends(0)
	tty.Close()
	screen, _ := io.ReadAll(terminal) // A closed terminal ends with an error.
	want(t, "the output on a terminal", strings.ReplaceAll(string(screen), "\r\n", "\n"), escaped)

	disk, err := os.OpenFile("/dev/full", os.O_WRONLY, 0)
	dt.Must(t, err)
	defer disk.Close()
	full := r.command("ops", "echo", "text=x")
	full.Stdout = disk
	full.ends(exitNoOutput, "no space")
}

func TestFiles(t *testing.T) {
	t.Parallel()
	r := newRig(t, "[limits]\nstored_bytes = 4194304\n"+actions)
	want(t, "an empty file", r.start("ops", "cat", "file="+r.write("empty", "")).ends(0), "")
	content := strings.Repeat("line\n", 50000)
	piped := r.command("ops", "cat", "file=/dev/stdin")
	piped.Stdin = strings.NewReader(content)
	want(t, "whether a pipe arrived whole", piped.ends(0) == content, true)

	r.start("ops", "cat", "file=missing").ends(exitNoInput, `"file"`, `"missing"`, "no such file")
	r.start("ops", "cat", "file=.").ends(exitNoInput, "is a folder")
	large := r.write("large", "")
	dt.Must(t, os.Truncate(large, api.MaxFileBytes+1))
	r.start("ops", "cat", "file=large").ends(exitNoInput, "256 MiB")
	// The daemon refuses this one before it has read it.
	dt.Must(t, os.Truncate(large, api.MaxFileBytes))
	r.start("ops", "cat", "file=large").ends(exitRefused, "stored_bytes")
}

func TestMistakes(t *testing.T) {
	t.Parallel()
	r := newRig(t, actions+dt.NewEmptyRemote(t, dt.Self()).Config("site"))
	for _, c := range []struct {
		args   string
		status exit
		cause  string
	}{
		{"", exitUsage, "name an upstream"},
		{"--\x1b ops", exitUsage, "<U+001B>"},
		{"--wait soon ops", exitUsage, "--wait"},
		{"--resume x ops", exitUsage, "--resume"},
		{"ops echo hello", exitUsage, "NAME=VALUE"},
		{"ops echo text=a text=b", exitUsage, "twice"},
		{"--resume x", exitRefused, "x"},
		{"nowhere echo", exitRefused, "nowhere"},
		{"ops propose_deploy", exitRefused, "cat, deploy, echo, hold"},
		{"ops echo", exitRefused, "text"},
		{"ops echo text=a txet=b", exitRefused, "txet"},
		{"ops echo text=\xff", exitRefused, "UTF-8"},
		{"ops echo text=a exit=one", exitRefused, "integer"},
		{"ops deploy env=moon manifest=site.yaml", exitRefused, `"staging"`},
		{"site push", exitRefused, "git clone aa::site"},
	} {
		want(t, "the output", r.start(strings.Fields(c.args)...).ends(c.status, c.cause), "")
	}
	r.Stop()
	r.start("ops").ends(exitUnavailable, "cannot reach the daemon")
	dt.Must(t, os.Remove(r.agent.TokenFile))
	r.start("ops").ends(exitNoToken, "aactl agent add")
}

func TestMCPServer(t *testing.T) {
	t.Parallel()
	server := dt.NewUpstream(t, dt.Self())
	server.Put("tools", strings.Replace(dt.UpstreamTools, `"look","inputSchema":{`, `"look","inputSchema":{"$defs":{"Word":{"type":"string"}},"properties":{`+
		`"s":{"type":"string"},"n":{"type":"integer"},"b":{"type":"boolean"},"a":{"type":"array"},"e":{"enum":["1","2"]},"any":true,`+
		`"maybe":{"anyOf":[{"$ref":"#/$defs/Word"},{"type":"null"}]},"either":{"type":["string","object"]}},`, 1))
	r := newRig(t, server.Config("ads"))
	wantText(t, r.start("ads", "look", "s=12", "n=123456789012345678901234567890", "b=true", "a=[1.10, {}]", "e=1", "any=2", "maybe=3", `either={"k":1}`, "other=x").ends(0), "40")
	want(t, "the arguments", server.Calls("look")[0],
		`{"a":[1.10,{}],"any":2,"b":true,"e":"1","either":{"k":1},"maybe":"3","n":123456789012345678901234567890,"other":"x","s":"12"}`)

	set := r.start("ads", "set", "value=55")
	r.DecideID(api.Approve, set.planID())
	set.ends(0, "40", "55", "applied and verified")
	want(t, "the value", server.Get("value"), "55")

	server.On("look", `{"content":[{"type":"text","text":"No such ad."}],"isError":true}`)
	want(t, "the output", r.start("ads", "look").ends(exitFailed, "No such ad."), "")
}
