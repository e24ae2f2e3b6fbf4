package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"agentapprovals/daemon/api"
	"agentapprovals/daemon/apiclient"
	"agentapprovals/daemon/tests/daemontest"
	"agentapprovals/gate"
)

func TestOnlyTheOwnerIsServed(t *testing.T) {
	d := daemontest.StartIsolated(t, "")
	p := d.Agent("bot").Submit(daemontest.Document("A"))
	for _, uid := range []uint32{0, daemontest.AgentUID} {
		out, err := d.Command(uid, "aactl", "approve", p.ID, p.Digest).CombinedOutput()
		if exitStatus(err) != 1 {
			t.Errorf("UID %d: %v", uid, err)
		}
		wantText(t, string(out), "without sudo")
	}
	out, err := d.Command(d.Owner, "aactl", "approve", p.ID, p.Digest).Output()
	if err != nil || strings.Contains(string(out), "cooperative") {
		t.Errorf("the owner got %s, %v", out, err)
	}

	path := filepath.Join(daemontest.TempDir(t, d.Owner), "token")
	out, err = d.Command(d.Owner, "aactl", "agent", "add", "other", "--user", strconv.Itoa(daemontest.OtherUID), "--token-file", path).Output()
	daemontest.Must(t, err)
	wantText(t, string(out), fmt.Sprintf("sudo -Hu '#%d'", daemontest.OtherUID))
}

func TestRootHandsTheTokenOver(t *testing.T) {
	daemontest.NeedRoot(t)
	d := newFixture(t)
	path := filepath.Join(daemontest.TempDir(t, 0), apiclient.TokenPath)
	daemontest.Must(t, d.aactl("agent", "add", "other", "--user", strconv.Itoa(daemontest.OtherUID), "--token-file", path).Run())
	token, err := daemontest.Command(daemontest.OtherUID, "cat", path).Output()
	daemontest.Must(t, err)
	_, err = d.Client(daemontest.OtherUID, strings.TrimSpace(string(token))).Rules(context.Background())
	daemontest.Must(t, err)
}

func TestRootFollowsNoLinkOfAnAgentToATokenFile(t *testing.T) {
	daemontest.NeedRoot(t)
	d := newFixture(t)
	home, roots := daemontest.TempDir(t, daemontest.OtherUID), daemontest.TempDir(t, 0)
	add := func(home string) ([]byte, error) {
		return d.aactl("agent", "add", "other", "--user", strconv.Itoa(daemontest.OtherUID), "--token-file", filepath.Join(home, apiclient.TokenPath)).CombinedOutput()
	}
	link := filepath.Join(home, ".config")
	daemontest.Must(t, daemontest.Command(daemontest.OtherUID, "ln", "-s", roots, link).Run())
	out, err := add(home)
	if made, _ := os.ReadDir(roots); exitStatus(err) != 1 || len(made) > 0 {
		t.Fatalf("ended with %v, and made %v in root's folder:\n%s", err, made, out)
	}
	wantText(t, string(out), link+" is a link")

	// Root's own link serves, as where /home is one.
	daemontest.Must(t, os.Remove(link))
	daemontest.Must(t, os.Symlink(home, filepath.Join(roots, "home")))
	if out, err := add(filepath.Join(roots, "home")); err != nil {
		t.Fatalf("ended with %v:\n%s", err, out)
	}
	daemontest.Must(t, daemontest.Command(daemontest.OtherUID, "cat", filepath.Join(home, apiclient.TokenPath)).Run())
}

func TestListsSpanPages(t *testing.T) {
	d := newFixture(t)
	d.Reload("[limits]\npending = 1000\nrequests_per_second = 10000")
	const n = gate.MaxPage + 1
	for i := range n {
		d.bot.Submit(daemontest.Document(strconv.Itoa(i)))
	}
	out, err := d.aactl("list", "--json").Output()
	daemontest.Must(t, err)
	var list []api.Proposal
	daemontest.Must(t, json.Unmarshal(out, &list))
	out, err = d.aactl("list").Output()
	daemontest.Must(t, err)
	if rows := strings.Count(string(out), "\n"); len(list) != n || rows != n+1 {
		t.Errorf("got %d proposals and %d rows for %d", len(list), rows, n)
	}
}
