package faults

const (
	upstreamPackage = "cmd/agentapprovals-upstream"
	adapterPackage  = "cmd/agentapprovals-mcp"
	adapterFolder   = adapterPackage + "/internal/adapter/"
)

// guards is numbered by the promises in docs/development.md.
var guards = []guard{
	{1, "no deciding route", "daemon/agent_routes.go", "(*agent).verify},", `(*agent).verify}, {"POST /v1/proposals/{id}/approve", nil, (*agent).status},`, "daemon", "TestEveryRouteAgainstEveryCaller"},
	{1, "no deciding method", "gate/proposer.go", "type Proposer struct {", "type Proposer struct { *Reviewer", "daemon", "TestProposerHasNoMethodThatDecides"},
	{1, "chat takes only checkpoints", "gate/chat.go", "traits.Trigger == ByAgent", "true", "daemon", "TestChatDecidesOnlyCooperativeCheckpoints"},
	{1, "chat needs a cooperative agent", "gate/chat.go", "a.Cooperative", "true", "daemon", "TestChatDecidesOnlyCooperativeCheckpoints"},
	{1, "chat is not inherited", "gate/agent.go", "a.ID == p.AgentID", "true", "gate", "TestChatIsNotInheritedWithAName"},
	{1, "card secret", adapterFolder + "cards.go", "!hmac.Equal(", "false && hmac.Equal(", adapterPackage, "TestCardSecretFitsOneCheckpoint"},

	{2, "kernel UID", "peercred/peercred.go", "cred.Uid", "cred.Uid*0 + 61002", "daemon", "TestEveryRouteAgainstEveryCaller"},
	{2, "owner only", "gate/reviewer.go", "!policy.IsOwner(uid)", "false", "daemon", "TestChangingTheOwnerCountsOnOpenConnections"},
	{2, "not root or the service", "gate/reviewer.go", "policy.IsOwner(uid)", "policy.canApprove(uid)", "daemon", "TestEveryRouteAgainstEveryCaller"},
	{2, "refused before parsing", "daemon/reviewer_auth.go", "if err == nil {", "if true {", "daemon", "TestStrangerIsRefusedBeforeParsing"},
	{2, "owner again after a wait", "gate/reviewer.go", "r.gate.Reviewer(r.actor.UID)", "0, error(nil)", "gate", "TestFormerOwnerGetsNoMoreEvents"},
	{2, "nobody else writes the config", "daemon/config/configfile/configfile.go", "&0o022 != 0", "&0 != 0", "daemon", "TestWhatOthersCanWriteIsRefused"},

	{3, "token with its UID", "gate/agent.go", "a.UID != uid", "false", "daemon", "TestEveryRouteAgainstEveryCaller"},
	{3, "own proposals", "gate/proposer.go", "p.AgentID != a.agent.ID", "false", "daemon", "TestAnotherAgentsIDAnswersLikeAnUnknownOne"},
	{3, "own list", "gate/proposer.go", "AgentID: a.agent.ID,", "", "gate", "TestAgentsShareNoListAndNoKey"},
	{3, "own request keys", "store/tx.go", "agent_id = ? AND project", "? AND project", "gate", "TestAgentsShareNoListAndNoKey"},
	{3, "own uploads", "store/attachments.go", "DELETE FROM uploads WHERE agent_id = ? AND digest = ? RETURNING charge", "SELECT size FROM attachments WHERE ? AND digest = ?", "daemon", "TestAttachmentIsStoredOnceAndKeptWhileAnythingNamesIt"},
	{3, "ended token stays ended", "gate/recover.go", "c.endTokensAgain(), ", "", "daemon", "TestEndedTokenStaysEndedInARestore"},
	{3, "approver is no agent", "gate/agent_admin.go", "!a.Cooperative &&", "false &&", "daemon", "TestWhoCanApproveCannotBeAnAgent"},
	{3, "new owner is no agent", "gate/agent.go", "!a.Cooperative &&", "false &&", "daemon", "TestChangingTheOwnerCountsOnOpenConnections"},
	{3, "ended token proposes nothing", "gate/proposer.go", "err := a.admitted()", "err := error(nil)", "gate", "TestEndedTokenCommitsNothing"},
	{3, "ended token claims nothing", "gate/effect.go", "cmp.Or(err, admit())", "cmp.Or(err)", "gate", "TestEndedTokenCommitsNothing"},
	{3, "decisions say cooperative", "gate/change.go", "= c.gate.agents.cooperative() ||", "=", "daemon", "TestWhoCanApproveCannotBeAnAgent"},
	{3, "HTTP caller's UID", adapterPackage + "/internal/loopback/guard.go", "!g.allowsCaller(r)", "false", adapterPackage, "TestHTTPAdmitsOnlyAllowedAccounts"},

	{4, "digest matches", "gate/decide.go", "s.Payload.Digest != t.Digest", "false", "daemon", "TestDecisionNamesTheDigest"},
	{4, "digest again in the commit", "gate/decide.go", "p.Payload.Digest != s.Payload.Digest", "false", "gate", "TestDigestCountsInTheCommit"},
	{4, "stored bytes match", "gate/gate.go", "Digest(b) != s.Digest", "false", "gate", "TestChangedBytesAreNeitherShownNorExported"},
	{4, "stored row is sealed", "gate/change.go", "last.Seal != p.Seal()", "false", "cmd/aactl", "TestForgedApprovalIsNotBuiltOn"},
	{4, "edit is as previewed", "gate/edit.go", "expect != digest", "false", "daemon", "TestEditReplacesThePayload"},
	{4, "key binds its content", "gate/repeat.go", "keyed.Repeat != p.Repeat", "false", "daemon", "TestApprovedANeverRunsB"},
	{4, "one yes has one asker", "gate/proposer.go", "p.Asker != asker", "false", "daemon", "TestKeysAndCheckpointsHoldWithinOneProject"},
	{4, "one spelling of a key", "gate/plan/spelling.go", `other != ""`, "false", "daemon", "TestKeyInAnotherCaseIsInvalidAtAnyDepth"},
	{4, "plan fingerprint", "gate/plan/execute.go", "now != p.Fingerprint", "false", "daemon", "TestDriftMakesNoCall"},
	{4, "edit keeps the fingerprint", "gate/plan/draft.go", "p.Fingerprint != now", "false", "daemon", "TestEditChangesOnlyArguments"},
	{4, "yes is for what was shown", "cmd/aactl/internal/cli/approve.go", "cmd.Context(), r.ID, r.Digest)", "cmd.Context(), r.ID, func() string { t, _ := a.target(cmd.Context(), args); return t.digest }())", "cmd/aactl", "TestYesIsBoundToTheDigestShown"},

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
	{6, "checks at the claim", "gate/export.go", "kind.Check(payload).Err()", "kind.Check(payload)[:0].Err()", "daemon", "TestChecksRunAgainAtClaim"},
	{6, "claim is of the checked version", "gate/effect.go", "r.LastEvent != approved.LastEvent", "false", "gate", "TestSlowExportWritesNoReplacedPayload"},
	{6, "no claim while stopping", "gate/effect.go", "if rs.draining {", "if false {", "gate", "TestClosedGateClaimsNothing"},
	{6, "crash leaves unknown", "gate/gate.go", "g.recoverRunning()", "error(nil)", "daemon", "TestCrashAfterTheClaimRepeatsNothing"},
	{6, "backup repeats nothing", "gate/gate.go", "g.recoverRestored()", "error(nil)", "daemon", "TestNothingInABackupHappensTwice"},
	{6, "plain copy is a restore", "store/store.go", "s.detectRollback()", "error(nil)", "daemon", "TestPlainCopyThatIsPutBackIsARestore"},
	{6, "plans take turns", "gate/queue.go", "if !q.working {", "if true {", "daemon", "TestQueuedPlanCanBeRevokedAndTheRestRunInOrder"},
	{6, "no call beside an unknown one", "gate/queue.go", " && len(q.blockers) == 0", "", "daemon", "TestNothingRunsBesideACallThatMayStillBeRunning"},
	{6, "queued plan goes back to pending", "gate/gate.go", "g.recoverQueues()", "error(nil)", "daemon", "TestCrashLeavesAQueuedPlanUnsent"},
	{6, "rules hold at the turn", "gate/plan/execute.go", "defer u.Server.Hold()()", "u.write(p.Tool).Rules = nil", "daemon", "TestWaitingPlanMeetsTheConfigOfItsTurn"},
	{6, "export is read back", "gate/document/kind.go", "err = k.Destination.Verify(id, markdown.Bytes)", "", "gate", "TestExportThatReadsBackWrongIsUnknown"},

	{7, "commit is synced", "store/tx.go", "t.run(`BEGIN IMMEDIATE`)", "t.run(`PRAGMA synchronous=NORMAL; BEGIN IMMEDIATE`)", "daemon", "TestNothingIsAcknowledgedBeforeItsSync"},
	{7, "failed commit is no success", "store/tx.go", "t.run(`COMMIT`); err != nil", "t.run(`COMMIT`); false", "daemon", "TestNothingIsAcknowledgedBeforeItsSync"},
	{7, "refusal is undone", "store/tx.go", "`ROLLBACK`", "`COMMIT`", "store", "TestRefusedChangeLeavesNothing"},
	{7, "no step without its event", "gate/change.go", "return c.Append(e, content)", "_ = c.Append(e, content); return nil", "gate", "TestNoStepWithoutItsEvent"},
	{7, "file is synced", "export/folder.go", ", file.Sync()", "", "daemon/tests/faults", "TestKillAtEveryStepOfAnExport"},
	{7, "folder is synced", "export/folder.go", "dir.Sync()", "nil", "daemon/tests/faults", "TestKillAtEveryStepOfAnExport"},

	{8, "stop waits for the call", "daemon/daemon.go", "d.gate.Drain()", "", "daemon", "TestClaimedPlanOutlivesItsApproverAndSIGTERM"},
	{8, "no answer is unknown", "gate/plan/execute.go", "errors.Is(err, ErrNotSent)", "err != nil", "daemon", "TestUnansweredCallIsUnknownAndNotSentAgain"},
	{8, "reconcile needs proof", "gate/settle.go", "case err != nil:", "case false:", "daemon", "TestExportNeverOverwritesOrFollows"},
	{8, "no word against a read-back", "gate/settle.go", " && !unreadable", " && false", "daemon", "TestOwnersWordSettlesOnlyWhatCannotBeReadBack"},
	{8, "dismissed form", adapterFolder + "form.go", `reply.Action != "accept"`, "false", adapterPackage, "TestFormAnsweredByTheHostDecidesNothing"},
	{8, "form fits its request", adapterFolder + "elicit.go", "reflect.DeepEqual(sent.asker.request, checkpoint)", "reflect.DeepEqual(1, 1)", adapterPackage, "TestFormThatIsNotOpenDecidesNothing"},
	{8, "only a clear yes", "cmd/aactl/internal/review/prompt/prompt.go", `answer == "y" ||`, `answer != "n" ||`, "cmd/aactl", "TestOnlyAClearYesApproves"},

	{9, "pending limit", "gate/limits.go", "case used.Pending >= limit:", "case false:", "daemon", "TestPendingLimitIsPerAgent"},
	{9, "quota", "gate/limits.go", "more > limit-used.StoredBytes", "false", "daemon", "TestQuotaCountsWhatTheOwnerHasNotApproved"},
	{9, "repeat limit", "gate/repeat.go", "n > maxAliases", "n < 0", "gate", "TestRepeatsUnderNewKeysAreLimited"},
	{9, "request rate", "daemon/quota.go", "!q.requests.Allow()", "false", "daemon", "TestRateLimitIsPerAgent"},
	{9, "waiter limit", "daemon/waiting.go", "> int64(limit)", "< -int64(limit)", "daemon", "TestWaiterThatHangsUpFreesItsSlot"},
	{9, "body of unstated length", "daemon/request.go", "http.MaxBytesReader(w, r.Body, api.MaxBodyBytes)", "r.Body", "daemon", "TestBodyOfUnstatedLengthIsLimited"},
	{9, "connections of one UID", "daemon/connlimit.go", "len(open) >= limit", "limit < 0", "daemon", "TestHoardedConnectionsLockNobodyOut"},
	{9, "refusal budget", "daemon/refusals.go", "!b.Allow()", "false", "daemon", "TestRefusalsAreLoggedWithinABudget"},

	{11, "replies are masked", upstreamPackage + "/internal/serve/respond.go", "r.secrets.JSON(result)", "result, error(nil)", upstreamPackage, "TestSecretIsMaskedInAllThatLeavesTheUnit"},
	{11, "standard error is masked", upstreamPackage + "/internal/serve/serve.go", "u.secrets.Copy(u.stderr, stderr)", "_, _ = io.Copy(u.stderr, stderr)", upstreamPackage, "TestSecretIsMaskedInAllThatLeavesTheUnit"},
	{11, "mask is not written back", upstreamPackage + "/internal/serve/serve.go", "placeholder.Contains(string(r.Arguments))", "false", upstreamPackage, "TestMaskIsNeverWrittenBack"},
	{11, "errors name no command", upstreamPackage + "/internal/mcpclient/client.go", "return nil, serve.ErrSeeLog", "return nil, err", "daemon", "TestOnlyTheOwnerLearnsAnUpstreamsAddress"},
}
