package git_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"testing"
	"time"

	"agentapprovals/daemon/api"
	dt "agentapprovals/daemon/tests/daemontest"
	"agentapprovals/export/git/remote"
	"agentapprovals/gate"
)

// noise is binary content that does not compress.
func noise(size int) string {
	content := make([]byte, size)
	rand.Read(content[100:])
	return string(content)
}

func TestPendingObjectsAreServedToNobody(t *testing.T) {
	r := start(t)
	commit := r.work.Commit("page", "not approved\n")
	r.work.Propose()
	for _, clone := range []*dt.Repo{r.agent.Clone("aa::site"), r.Agent("b").Clone("aa::site")} {
		contains(t, clone.Fails("fetch", "origin", commit), "not our ref")
	}
	// Nor can another push rest on them.
	_, err := r.send(nil, remote.Update{Ref: remote.Heads + "other", New: commit})
	dt.WantCode(t, err, gate.CodeInvalid)
}

func TestPendingObjectsAreDeletedWhenThePlanCloses(t *testing.T) {
	r := start(t)
	r.work.Commit("page", "1\n")
	kept := r.work.Propose("origin", "main:kept")
	onlyKept := func() bool { return len(r.held()) == 1 && filepath.Base(r.held()[0]) == kept }

	r.DecideID(gate.VerbReject, r.work.Propose("origin", "main:rejected"))
	dt.Eventually(t, "the deletion after a rejection", onlyKept)
	_, err := r.agent.Withdraw(ctx, r.work.Propose("origin", "main:withdrawn"))
	dt.Must(t, err)
	dt.Eventually(t, "the deletion after a withdrawal", onlyKept)

	r.Reload(r.remote.Config("site", `ttl = "1ms"`))
	expired := r.work.Propose("origin", "main:expired")
	dt.Eventually(t, "the deletion after an expiry", onlyKept)
	want(t, "renewing being offered", r.Review(expired).Can(api.Renew), false)
	_, err = r.Reviewer.Decide(ctx, api.Renew, expired, r.Review(expired).Digest)
	contains(t, dt.WantCode(t, err, gate.CodeWrongState).Message, "was deleted")

	r.Kill()
	dt.Must(t, os.Mkdir(filepath.Join(filepath.Dir(r.held()[0]), "cutoffbyacrash"), 0o700))
	r.Start()
	dt.Eventually(t, "the deletion after a crash", onlyKept)
	wantOutcome(t, r.DecideID(api.Approve, kept), gate.Applied, "")
	r.awaitNothingHeld()
}

func TestPendingObjectsCountTowardTheQuota(t *testing.T) {
	r := start(t, "[limits]", `stored_bytes = "3MiB"`)
	r.work.Commit("photo", noise(2<<20))
	first := r.work.Propose("origin", "main:first")
	contains(t, r.work.Fails("push", "origin", "main:second"), "limits.stored_bytes")
	// A repeat needs no room, and gets its answer although its pack is never read.
	for range 5 {
		want(t, "the plan of a repeat", r.work.Propose("origin", "main:first"), first)
	}
	r.DecideID(gate.VerbReject, first)
	r.WantState(r.work.Propose("origin", "main:second"), gate.Pending)
}

func TestLargeReviewIsStreamedToTheOwner(t *testing.T) {
	r := start(t)
	var text []byte
	for range 20_000 {
		text = append(text, rand.Text()+"\n"...)
	}
	r.work.Commit("list", string(text)+"the last line\n")
	review := r.Review(r.work.Propose())
	contains(t, review.Contents[review.Attachments[0].Digest], "the last line")
}

func TestStalledPushHoldsUpNeitherOthersNorAStop(t *testing.T) {
	r := start(t)
	commit := r.work.Commit("page", "1\n")
	input, stalled := io.Pipe()
	defer stalled.Close()
	ended := make(chan error, 1)
	go func() {
		_, err := r.agent.CallWithInput(ctx, "site", remote.ToolPush, []byte(`{"refs":[{"ref":"refs/heads/slow","new":"`+commit+`"}]}`), input)
		ended <- err
	}()
	_, err := stalled.Write([]byte("PACK"))
	dt.Must(t, err)
	dt.Eventually(t, "the stalled push's quarantine", func() bool { return len(r.held()) == 1 })
	capped := regexp.MustCompile(`Max data size +2147483648 `)
	dt.Eventually(t, "a git in the quarantine, with capped memory", func() bool {
		processes, _ := filepath.Glob("/proc/[0-9]*")
		return slices.ContainsFunc(processes, func(process string) bool {
			folder, _ := os.Readlink(process + "/cwd")
			limits, _ := os.ReadFile(process + "/limits")
			return slices.Contains(r.held(), folder) && capped.Match(limits)
		})
	})

	wantOutcome(t, r.DecideID(api.Approve, r.work.Propose()), gate.Applied, "")
	r.Stop()
	stalled.Close()
	want(t, "the stalled push failing", <-ended != nil, true)
	r.Start()
	r.awaitNothingHeld()
}

func TestRemovedAgentLosesItsFetchAndItsPush(t *testing.T) {
	r := start(t)
	r.work.Commit("page", "1\n")
	r.work.Propose()
	input, idle := io.Pipe()
	defer idle.Close()
	err := r.agent.Stream(ctx, "site", remote.ToolFetch, []byte(`{"service":"upload-pack"}`), input, io.Discard, func() {
		_, err := r.Reviewer.RemoveAgent(ctx, "a")
		dt.Must(t, err)
	})
	want(t, "the fetch being cut off", err != nil, true)
	r.awaitNothingHeld()
}

func TestPackIsCutOffAtTheQuota(t *testing.T) {
	r := start(t, "[limits]", `stored_bytes = "1MiB"`)
	commit := r.work.Commit("photo", noise(2<<20))
	pack := r.pack(commit)
	// The pack never ends, so only a check on the way can answer.
	rest, unsent := io.Pipe()
	defer unsent.Close()
	limited, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	_, err := r.agent.CallWithInput(limited, "site", remote.ToolPush, []byte(`{"refs":[{"ref":"refs/heads/new","new":"`+commit+`"}]}`),
		io.MultiReader(bytes.NewReader(pack[:len(pack)-100]), rest))
	contains(t, dt.WantCode(t, err, gate.CodeLimit).Message, "limits.stored_bytes")
	r.awaitNothingHeld()
}
