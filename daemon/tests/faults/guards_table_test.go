package faults

const (
	adapterPackage = "cmd/agentapprovals-mcp"
	adapterFolder  = adapterPackage + "/internal/adapter/"
)

// guards is numbered by the promises in docs/testing.md.
var guards = []guard{
	{1, "no deciding route", "daemon/agent_routes.go", "(*agent).verify},", `(*agent).verify}, {"POST /v1/proposals/{id}/approve", nil, (*agent).status},`, "daemon", "TestEveryRouteAgainstEveryCaller"},
	{1, "no deciding method", "gate/proposer.go", "type Proposer struct {", "type Proposer struct { *Reviewer", "daemon", "TestProposerHasNoMethodThatDecides"},
	{1, "chat takes only checkpoints", "gate/chat.go", "p.Kind == Checkpoint", "true", "daemon", "TestChatDecidesOnlyCooperativeCheckpoints"},
	{1, "chat needs a cooperative agent", "gate/chat.go", "m.Cooperative", "true", "daemon", "TestChatDecidesOnlyCooperativeCheckpoints"},
	{1, "chat is not inherited", "gate/chat.go", "m.ID == p.AgentID", "true", "gate", "TestChatIsNotInheritedWithAName"},
	{1, "card secret", adapterFolder + "cards.go", "!hmac.Equal(", "false && hmac.Equal(", adapterPackage, "TestCardSecretFitsOneCheckpoint"},

	{2, "kernel UID", "peercred/peercred.go", "cred.Uid", "cred.Uid*0 + 61002", "daemon", "TestEveryRouteAgainstEveryCaller"},
	{2, "owner only", "gate/reviewer.go", "!policy.IsOwner(uid)", "false", "daemon", "TestChangingTheOwnerCountsOnOpenConnections"},
	{2, "not root or the service", "gate/reviewer.go", "policy.IsOwner(uid)", "policy.canApprove(uid)", "daemon", "TestEveryRouteAgainstEveryCaller"},
	{2, "refused before parsing", "daemon/porter.go", "if err == nil {", "if true {", "daemon", "TestStrangerIsRefusedBeforeParsing"},
	{2, "owner again after a wait", "gate/reviewer.go", "r.gate.Reviewer(r.actor.UID)", "0, error(nil)", "gate", "TestFormerOwnerGetsNoMoreEvents"},
	{2, "nobody else writes the config", "daemon/folders.go", "&0o022 != 0", "&0 != 0", "daemon", "TestWhatOthersCanWriteIsRefused"},

	{3, "token with its UID", "gate/agent.go", "m.UID != uid", "false", "daemon", "TestEveryRouteAgainstEveryCaller"},
	{3, "own proposals", "gate/proposer.go", "p.AgentID != a.member.ID", "false", "daemon", "TestAnotherAgentsIDAnswersLikeAnUnknownOne"},
	{3, "own list", "gate/proposer.go", "AgentID: a.member.ID,", "", "gate", "TestAgentsShareNoListAndNoKey"},
	{3, "own request keys", "store/tx.go", "agent_id = ? AND key", "? AND key", "gate", "TestAgentsShareNoListAndNoKey"},
	{3, "approver is no agent", "gate/enrol.go", "!a.Cooperative &&", "false &&", "daemon", "TestWhoCanApproveCannotBeAnAgent"},
	{3, "new owner is no agent", "gate/agent.go", "!m.Cooperative &&", "false &&", "daemon", "TestChangingTheOwnerCountsOnOpenConnections"},
	{3, "ended token proposes nothing", "gate/propose.go", "a.admitted()", "error(nil)", "gate", "TestEndedTokenCommitsNothing"},
	{3, "ended token claims nothing", "gate/export.go", "errors.Join(err, a.admitted())", "errors.Join(err)", "gate", "TestEndedTokenCommitsNothing"},
	{3, "decisions say cooperative", "gate/change.go", "= c.gate.roster.cooperative() ||", "=", "daemon", "TestWhoCanApproveCannotBeAnAgent"},
	{3, "HTTP caller's UID", adapterPackage + "/internal/loopback/guard.go", "!g.allowsCaller(r)", "false", adapterPackage, "TestHTTPAdmitsOnlyAllowedAccounts"},

	{4, "digest matches", "gate/decide.go", "s.Payload.Digest != t.Digest", "false", "daemon", "TestDecisionNamesTheDigest"},
	{4, "digest again in the commit", "gate/decide.go", "p.Payload.Digest != s.Payload.Digest", "false", "gate", "TestDigestCountsInTheCommit"},
	{4, "stored bytes match", "gate/gate.go", "Digest(b) != a.Digest", "false", "gate", "TestChangedBytesAreNeitherShownNorExported"},
	{4, "stored row is sealed", "gate/change.go", "last.Seal != p.Seal()", "false", "cmd/aactl", "TestForgedApprovalIsNotBuiltOn"},
	{4, "edit is as previewed", "gate/edit.go", "expect != digest", "false", "daemon", "TestEditReplacesThePayload"},
	{4, "key binds its content", "gate/propose.go", "keyed.Request != p.Request", "false", "daemon", "TestApprovedANeverRunsB"},
	{4, "plan fingerprint", "gate/plan/carry.go", "now != p.Fingerprint", "false", "daemon", "TestDriftMakesNoCall"},
	{4, "edit keeps the fingerprint", "gate/plan/draft.go", "p.Fingerprint != now", "false", "daemon", "TestEditChangesOnlyArguments"},
	{4, "yes is for what was shown", "cmd/aactl/internal/cli/decide.go", "cmd.Context(), r.ID, r.Digest)", "cmd.Context(), r.ID, func() string { t, _ := a.target(cmd.Context(), args); return t.Digest }())", "cmd/aactl", "TestYesIsBoundToTheDigestShown"},

	{5, "controls are marked", "gate/escape/escape.go", "r < ' ' ||", "", "gate/escape", "TestEveryCodePoint"},
	{5, "invisibles are marked", "gate/escape/escape.go", "unicode.Variation_Selector,", "", "gate/escape", "TestEveryCodePoint"},
	{5, "marks cannot be imitated", "gate/escape/escape.go", "imitatesMark(s[i+1:])", "false", "gate/escape", "TestNoTwoInputsLookTheSame"},
	{5, "screen is escaped", "cmd/aactl/internal/review/render/style.go", "escape.Mark(text,", "func(s string, _ any) string { return s }(text,", "cmd/aactl", "TestNothingIsHiddenCutOrForged"},
	{5, "source is whole", "cmd/aactl/internal/review/render/source.go", "strings.Lines(src.body)", "strings.Lines(src.body[:min(len(src.body), 4096)])", "cmd/aactl", "TestNothingIsHiddenCutOrForged"},
	{5, "socket JSON is escaped", "daemon/respond.go", "escape.JSON(text)", "append(escape.JSON(nil), text...)", "daemon", "TestApprovedBytesAreExportedExactly"},
	{5, "form is escaped", adapterFolder + "form.go", "escape.Line(line)", "line", adapterPackage, "TestFormDecides"},

	{6, "steps follow the table", "gate/change.go", "allow(*p, s.event, s.by.Role, s.to)", "error(nil)", "daemon", "TestDecisionNamesTheDigest"},
	{6, "compare and swap", "store/tx.go", "AND last_event = ?", "AND ?", "store", "TestSwapNeedsTheStoredVersion"},
	{6, "deadline in the commit", "gate/change.go", "p.overdue(c.now)", "false", "gate", "TestDeadlineCountsInTheCommit"},
	{6, "checks at the claim", "gate/export.go", "kind.Check(payload).Err()", "error(nil)", "daemon", "TestChecksRunAgainAtClaim"},
	{6, "claim is of the checked version", "gate/export.go", "current.LastEvent != p.LastEvent", "false", "gate", "TestSlowExportWritesNoReplacedPayload"},
	{6, "no claim while stopping", "gate/effect.go", "g.open.Err() != nil", "false", "gate", "TestClosedGateClaimsNothing"},
	{6, "crash leaves unknown", "gate/gate.go", "g.recoverRunning()", "error(nil)", "daemon", "TestCrashAfterTheClaimRepeatsNothing"},
	{6, "backup repeats nothing", "gate/gate.go", "g.recoverRestored()", "error(nil)", "daemon", "TestNothingInABackupHappensTwice"},
	{6, "plans take turns", "gate/plan/carry.go", "defer u.Server.Turn()()", "", "daemon", "TestPlanWaitsForTheCallBeforeIt"},
	{6, "plan meets the config of its turn", "daemon/upstreams.go", "us.kind.GiveWay(kind)", "", "daemon", "TestWaitingPlanMeetsTheConfigOfItsTurn"},
	{6, "export is read back", "gate/document/kind.go", "err = k.Destination.Verify(id, markdown)", "", "gate", "TestExportThatReadsBackWrongIsUnknown"},

	{7, "commit is synced", "store/writer.go", "w.exec(`BEGIN IMMEDIATE`)", "w.exec(`PRAGMA synchronous=NORMAL; BEGIN IMMEDIATE`)", "daemon", "TestNothingIsAcknowledgedBeforeItsSync"},
	{7, "failed commit is no success", "store/writer.go", "_, err := w.exec(`COMMIT`)", "_, _ = w.exec(`COMMIT`); var err error", "daemon", "TestNothingIsAcknowledgedBeforeItsSync"},
	{7, "refusal is undone alone", "store/writer.go", "ROLLBACK TO job", "SELECT 1", "store", "TestRefusalInASharedCommitUndoesOnlyItself"},
	{7, "no step without its event", "gate/change.go", "return c.Append(e, follows, attach)", "_ = c.Append(e, follows, attach); return nil", "gate", "TestNoStepWithoutItsEvent"},
	{7, "file is synced", "export/folder.go", ", file.Sync()", "", "daemon/tests/faults", "TestKillAtEveryStepOfAnExport"},
	{7, "folder is synced", "export/folder.go", "dir.Sync()", "nil", "daemon/tests/faults", "TestKillAtEveryStepOfAnExport"},

	{8, "effect outlives its caller", "gate/effect.go", "context.WithoutCancel(ctx)", "ctx", "daemon", "TestClaimedPlanOutlivesItsApproverAndSIGTERM"},
	{8, "no answer is unknown", "gate/plan/carry.go", "errors.Is(err, ErrNotSent)", "errors.Is(err, ErrNotSent) || err != nil", "daemon", "TestUnansweredCallIsUnknownAndNotSentAgain"},
	{8, "reconcile needs proof", "gate/decide.go", "effect.Verify(ctx, s.ID, payload); err != nil", "effect.Verify(ctx, s.ID, payload); false", "daemon", "TestExportNeverOverwritesOrFollows"},
	{8, "dismissed form", adapterFolder + "form.go", `reply.Action != "accept"`, "false", adapterPackage, "TestFormAnsweredByTheHostDecidesNothing"},
	{8, "form fits its request", adapterFolder + "elicit.go", "sent.request == fingerprint(checkpoint)", "true", adapterPackage, "TestFormThatIsNotOpenDecidesNothing"},
	{8, "only a clear yes", "cmd/aactl/internal/review/prompt/prompt.go", `answer == "y" ||`, `answer != "n" ||`, "cmd/aactl", "TestOnlyAClearYesApproves"},

	{9, "pending limit", "gate/propose.go", "n >= limit {", "n < 0 {", "daemon", "TestPendingLimitIsPerAgent"},
	{9, "repeat limit", "gate/propose.go", "n > maxAliases", "n < 0", "gate", "TestRepeatsUnderNewKeysAreLimited"},
	{9, "request rate", "daemon/quota.go", "!q.rate.Allow()", "false", "daemon", "TestRateLimitIsPerAgent"},
	{9, "queue limit", "daemon/places.go", "> maxWaiting", "< 0", "daemon", "TestQueueForAPlaceIsBounded"},
	{9, "body of unstated length", "daemon/request.go", "http.MaxBytesReader(w, r.Body, api.MaxBodyBytes)", "r.Body", "daemon", "TestBodyOfUnstatedLengthIsLimited"},
	{9, "connections of one UID", "daemon/crowd.go", "g.size <= limit", "true", "daemon", "TestOneUIDsStalestConnectionGoesAtItsLimit"},
	{9, "refusal budget", "daemon/refusals.go", "!b.Allow()", "false", "daemon", "TestRefusalsAreLoggedWithinABudget"},
}
