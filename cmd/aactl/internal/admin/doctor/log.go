package doctor

import (
	"context"
	"fmt"

	"agentapprovals/cmd/aactl/internal/admin/system"
	"agentapprovals/cmd/aactl/internal/events/audit"
	"agentapprovals/daemon/apiclient"
	"agentapprovals/gate"
)

const keepJournal = "set Storage=persistent in /etc/systemd/journald.conf, then run `sudo systemctl restart systemd-journald && sudo journalctl --flush`"

// log compares the hash chain with the heads in the journal, which the service account cannot rewrite.
func (e *checkup) log(ctx context.Context, client *apiclient.Reviewer) {
	ctx, cancel := context.WithTimeout(ctx, logTimeout)
	defer cancel()
	c := e.check("log", "")
	mark, err := system.LastMark(ctx)
	if err != nil {
		c.unknown(err)
		return
	}
	inJournal := mark.Hash != ""
	r, err := audit.Verify(ctx, client, audit.Against{Hash: mark.Hash, Heads: func(yield func(gate.Head, error) bool) {
		for head, err := range mark.Heads(ctx) {
			if inJournal = true; !yield(head, err) {
				return
			}
		}
	}})
	restore := "find out who wrote to " + e.layout.Database() + ", and run `sudo aactl restore FILE` with a backup"
	switch {
	case err != nil:
		c.unknown(err)
	case r.Fault != nil && r.Fault.Subject == audit.Head:
		c.fail(Hole, "if you replaced the database yourself, run `sudo aactl doctor --accept-log`; else "+restore, "%s", r.Fault.Message)
	case r.Fault != nil:
		c.fail(Hole, restore, "%s", r.Fault.Message)
	case !inJournal && r.Head.Seq > 0:
		c.fail(Unknown, "run `"+restart+"`, which reports the head; if there is still none, "+keepJournal,
			"the journal has no head of the log, so one that was cut short or replaced would not show")
	case system.JournalIsVolatile():
		c.pass("the chain holds up to event %d, but the journal's heads are lost at each reboot; to keep them, %s", r.Head.Seq, keepJournal)
	default:
		c.pass("the chain holds up to event %d, and has every head that the journal saw", r.Head.Seq)
	}
}

// AcceptLog makes doctor ignore the journal's earlier heads. The log's own hash chain must verify.
func AcceptLog(ctx context.Context) (gate.Head, error) {
	_, owner, err := system.Installed(ctx)
	if err != nil {
		return gate.Head{}, err
	}
	client := system.Reviewer(owner)
	defer client.Close()
	r, err := audit.Verify(ctx, client, audit.Against{})
	if err != nil {
		return gate.Head{}, err
	} else if r.Fault != nil {
		return gate.Head{}, fmt.Errorf("cannot accept the log: %s; restore a backup", r.Fault.Message)
	}
	return r.Head, system.WriteMark(ctx, "log accepted", r.Head)
}
