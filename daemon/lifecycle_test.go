package daemon_test

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"syscall"
	"testing"

	"agentapprovals/daemon/api"
	"agentapprovals/daemon/apiclient"
	dt "agentapprovals/daemon/tests/daemontest"
	"agentapprovals/gate"
)

func TestApprovedBytesAreExportedExactly(t *testing.T) {
	d := dt.Start(t, "")
	a := d.Agent("a")
	markdown := "\uFEFF" + strings.TrimSpace(strings.ReplaceAll(dt.Document("Zero\u200Bwidth \U000E0100"), "\n", "\r\n"))
	p := a.Submit(markdown)
	want(t, "the digest", p.Digest, gate.Digest([]byte(markdown)))
	want(t, "the payload", d.Review(p.ID[:5]).Payload, markdown)
	_, body := raw(t, apiclient.Socket(d.ReviewerSocket), "", "GET", "/v1/proposals/"+p.ID, "")
	want(t, "hidden text on the wire", strings.ContainsAny(body, "\uFEFF\u200B\U000E0100\r"), false)

	_, err := a.Export(ctx, p.ID)
	dt.WantCode(t, err, gate.CodeWrongState)
	d.Decide(api.Approve, p)
	want(t, "the number of files before export", exports(t, d), 0)
	p, err = a.Export(ctx, p.ID)
	dt.Must(t, err)
	want(t, "the state", p.State, gate.Exported)
	want(t, "verified", *p.Verified, true)
	want(t, "the file", read(t, p.File), markdown)
	want(t, "the log", steps(d, p.ID), "proposed approved claimed exported")

	previous := ""
	for _, e := range d.Events("") {
		want(t, fmt.Sprint("the hash of event ", e.Seq), e.Hash, e.Sum(previous))
		previous = e.Hash
	}
	approval := d.Events(p.ID)[1]
	want(t, "the approver", approval.Actor, gate.Actor{Role: gate.RoleOwner, UID: d.Owner})
	want(t, "the approved digest", approval.Digest, p.Digest)
}

func TestDecisionNamesTheDigest(t *testing.T) {
	d := dt.Start(t, "")
	a := d.Agent("a")
	p, other := a.Submit(dt.Document("A")), a.Submit(dt.Document("B"))
	for digest, code := range map[string]gate.Code{
		other.Digest: gate.CodeConflict, "": gate.CodeInvalid, p.Digest[:32]: gate.CodeInvalid, strings.ToUpper(p.Digest): gate.CodeInvalid,
	} {
		_, err := d.Reviewer.Decide(ctx, api.Approve, p.ID, digest)
		dt.WantCode(t, err, code)
		_, err = d.Reviewer.Reject(ctx, p.ID, api.Rejection{Digest: digest})
		dt.WantCode(t, err, code)
	}
	d.WantState(p.ID, gate.Pending)
	d.Decide(api.Approve, p)
	_, err := d.Reviewer.Decide(ctx, api.Approve, p.ID, p.Digest)
	dt.WantCode(t, err, gate.CodeWrongState)
}

func TestAmbiguousPrefixDecidesNothing(t *testing.T) {
	d := dt.Start(t, "")
	a := d.Agent("a")
	// There are 32 first characters, so 33 IDs share one.
	seen := map[byte]bool{}
	for i := 0; ; i++ {
		p := a.Submit(dt.Document(fmt.Sprint("T", i)))
		if seen[p.ID[0]] {
			_, err := d.Reviewer.Decide(ctx, api.Approve, p.ID[:1], p.Digest)
			wantIn(t, dt.WantCode(t, err, gate.CodeInvalid).Message, "ambiguous")
			return
		}
		seen[p.ID[0]] = true
	}
}

func TestApprovedANeverRunsB(t *testing.T) {
	d := dt.Start(t, "")
	a := d.Agent("a")
	p, err := a.ProposeDocument(ctx, dt.Document("A"), "key")
	dt.Must(t, err)
	d.Decide(api.Approve, p)
	// A repeat binds its key as firmly as the first.
	again, err := a.ProposeDocument(ctx, dt.Document("A"), "second key")
	dt.Must(t, err)
	want(t, "the repeat's ID", again.ID, p.ID)
	for _, key := range []string{"key", "second key"} {
		for _, other := range []string{dt.Document("B"), "fails the checks"} {
			_, err = a.ProposeDocument(ctx, other, key)
			dt.WantCode(t, err, gate.CodeConflict)
		}
	}
	for suffix, body := range map[string]string{"": `{"markdown":"B"}`, "?": `{"path":"/tmp/b"}`, "?path=/tmp/b": ""} {
		code, _ := raw(t, apiclient.Socket(d.AgentSocket), a.Token, "POST", "/v1/proposals/"+p.ID+"/export"+suffix, body)
		want(t, "export with more than an ID", code, gate.CodeInvalid)
	}
	p, err = a.Export(ctx, p.ID)
	dt.Must(t, err)
	want(t, "the file", read(t, p.File), dt.Document("A"))
}

func TestEditReplacesThePayload(t *testing.T) {
	d := dt.Start(t, "")
	a := d.Agent("a")
	original, edit := dt.Document("A"), dt.Document("B")
	p := a.Submit(original)

	_, err := d.Reviewer.Edit(ctx, p.ID, api.Edit{Digest: p.Digest, Content: []byte(edit + "TODO\n")})
	dt.WantCode(t, err, gate.CodeChecksFailed)
	_, err = d.Reviewer.Edit(ctx, p.ID, api.Edit{Digest: p.Digest, Content: []byte(edit), Expect: p.Digest})
	dt.WantCode(t, err, gate.CodeConflict)
	preview, err := d.Reviewer.Preview(ctx, p.ID, api.Edit{Digest: p.Digest, Content: []byte(edit)})
	dt.Must(t, err)
	want(t, "the log after refusals and a preview", steps(d, p.ID), "proposed")

	_, err = d.Reviewer.Edit(ctx, p.ID, api.Edit{Digest: p.Digest, Content: []byte(edit), Expect: preview.Digest})
	dt.Must(t, err)
	again := a.Submit(original)
	want(t, "the retry", fmt.Sprint(again.ID, again.State, again.Edited, again.Title, again.Markdown, again.Digest),
		fmt.Sprint(p.ID, gate.Approved, true, "B", edit, gate.Digest([]byte(edit))))
	want(t, "the kept original", d.Review(p.ID).Original, original)
	_, err = d.Reviewer.Decide(ctx, api.Revoke, p.ID, p.Digest)
	dt.WantCode(t, err, gate.CodeConflict)
	p, err = a.Export(ctx, p.ID)
	dt.Must(t, err)
	want(t, "the file", read(t, p.File), edit)
	want(t, "the log", steps(d, p.ID), "proposed edited approved claimed exported")
}

func TestRejectionStartsNoNaggingLoop(t *testing.T) {
	d := dt.Start(t, "")
	a := d.Agent("a")
	p := a.Submit(dt.Document("T"))
	_, err := d.Reviewer.Reject(ctx, p.ID, api.Rejection{Digest: p.Digest, Reason: "not today"})
	dt.Must(t, err)
	logged := len(d.Events(""))
	for range 50 {
		again := a.Submit(dt.Document("T"))
		want(t, "the repeat", fmt.Sprint(again.ID, again.State, again.Reason), fmt.Sprint(p.ID, gate.Rejected, "not today"))
	}
	want(t, "the number of events", len(d.Events("")), logged)
}

func TestRevokedIsNotExported(t *testing.T) {
	d := dt.Start(t, "")
	a := d.Agent("a")
	p := d.Decide(api.Revoke, d.Decide(api.Approve, a.Submit(dt.Document("T"))))
	_, err := a.Export(ctx, p.ID)
	wantIn(t, dt.WantCode(t, err, gate.CodeWrongState).Message, "revoked")
	want(t, "the number of files", exports(t, d), 0)
}

func TestDeadlineEndsPendingAndApproved(t *testing.T) {
	d := dt.Start(t, `ttl = "1500ms"`)
	a := d.Agent("a")
	approved := d.Decide(api.Approve, a.Submit(dt.Document("Approved")))
	pending := a.Submit(dt.Document("Pending"))
	woken, err := a.Status(ctx, pending.ID, api.MaxWait)
	dt.Must(t, err)
	want(t, "the waiter's answer", woken.State, gate.Expired)
	_, err = d.Reviewer.Decide(ctx, api.Approve, pending.ID, pending.Digest)
	dt.WantCode(t, err, gate.CodeWrongState)
	_, err = a.Export(ctx, approved.ID)
	dt.WantCode(t, err, gate.CodeWrongState)

	d.Reload("")
	renewed := d.Decide(api.Renew, approved)
	want(t, "a fresh deadline", renewed.ExpiresAt.After(pending.ExpiresAt), true)
	_, err = a.Export(ctx, approved.ID)
	dt.WantCode(t, err, gate.CodeWrongState)
	_, err = a.Export(ctx, d.Decide(api.Approve, renewed).ID)
	dt.Must(t, err)
	want(t, "the log", steps(d, approved.ID), "proposed approved expired renewed approved claimed exported")
}

func TestChecksRunAgainAtClaim(t *testing.T) {
	d := dt.Start(t, "")
	a := d.Agent("a")
	p := d.Decide(api.Approve, a.Submit(dt.Document("Draft")))
	d.Reload("[document]\nplaceholders = [\"Draft\"]")
	_, err := a.Export(ctx, p.ID)
	dt.WantCode(t, err, gate.CodeChecksFailed)
	want(t, "the number of files", exports(t, d), 0)
	want(t, "a retry under the new rules", a.Submit(dt.Document("Draft")).ID, p.ID)
}

func TestTwentyExportsHaveOneEffect(t *testing.T) {
	d := dt.Start(t, "")
	a := d.Agent("a")
	p := d.Decide(api.Approve, a.Submit(dt.Document("T")))
	var all sync.WaitGroup
	for range 20 {
		all.Go(func() {
			if got, err := a.Export(ctx, p.ID); err != nil || got.State != gate.Exported || !*got.Verified {
				t.Errorf("export gave %+v, %v", got, err)
			}
		})
	}
	all.Wait()
	want(t, "the log", steps(d, p.ID), "proposed approved claimed exported")
}

func TestVerifyAnswersAndRepairsNothing(t *testing.T) {
	d := dt.Start(t, "")
	a := d.Agent("a")
	for cause, tamper := range map[string]func(path string) error{
		"missing": os.Remove,
		"changed": func(path string) error { return os.WriteFile(path, []byte(read(t, path)+"x"), 0o644) },
		"symbolic link": func(path string) error {
			dt.Must(t, os.Rename(path, path+".moved"))
			return os.Symlink(path+".moved", path)
		},
		"not a regular file": func(path string) error {
			dt.Must(t, os.Remove(path))
			return syscall.Mkfifo(path, 0o644)
		},
	} {
		p, err := a.Export(ctx, d.Decide(api.Approve, a.Submit(dt.Document(cause))).ID)
		dt.Must(t, err)
		dt.Must(t, tamper(p.File))
		exported, err := a.Export(ctx, p.ID)
		dt.Must(t, err)
		verified, err := a.Verify(ctx, p.ID)
		dt.Must(t, err)
		for _, got := range []api.Proposal{exported, verified} {
			want(t, "verified", *got.Verified, false)
			wantIn(t, got.Message, cause)
		}
		want(t, "the log", steps(d, p.ID), "proposed approved claimed exported")
	}
}

func TestExportNeverOverwritesOrFollows(t *testing.T) {
	d := dt.Start(t, "")
	a := d.Agent("a")
	victim := t.TempDir() + "/victim"
	p := d.Decide(api.Approve, a.Submit(dt.Document("T")))
	dt.Must(t, os.Symlink(victim, d.ExportPath(p.ID)))
	p, err := a.Export(ctx, p.ID)
	dt.Must(t, err)
	want(t, "the state", p.State, gate.Unknown)
	_, err = os.Stat(victim)
	want(t, "the link's target being absent", os.IsNotExist(err), true)

	// With the obstacle gone, neither a second export nor reconcile writes.
	dt.Must(t, os.Remove(d.ExportPath(p.ID)))
	_, err = a.Export(ctx, p.ID)
	dt.WantCode(t, err, gate.CodeWrongState)
	_, err = d.Reviewer.Decide(ctx, api.Reconcile, p.ID, p.Digest)
	wantIn(t, dt.WantCode(t, err, gate.CodeConflict).Message, "missing")
	want(t, "the number of files", exports(t, d), 0)

	dt.Must(t, os.WriteFile(d.ExportPath(p.ID), []byte(dt.Document("T")), 0o644))
	want(t, "the reconciled state", d.Decide(api.Reconcile, p).State, gate.Exported)
}

func TestAbandonedIsFinal(t *testing.T) {
	d := dt.Start(t, "")
	a := d.Agent("a")
	p := d.Decide(api.Approve, a.Submit(dt.Document("T")))
	dt.Must(t, os.WriteFile(d.ExportPath(p.ID), []byte("was here first"), 0o644))
	_, err := a.Export(ctx, p.ID)
	dt.Must(t, err)
	want(t, "the file", read(t, d.ExportPath(p.ID)), "was here first")
	d.Decide(api.Abandon, p)
	dt.Must(t, os.WriteFile(d.ExportPath(p.ID), []byte(dt.Document("T")), 0o644))
	for _, verb := range []api.Verb{api.Approve, api.Revoke, api.Renew, api.Reconcile, api.Abandon} {
		_, err := d.Reviewer.Decide(ctx, verb, p.ID, p.Digest)
		dt.WantCode(t, err, gate.CodeWrongState)
	}
}
