// Package document is the kind of proposal whose payload is Markdown and whose effect is a file.
//
// The bytes are never normalised: what is checked, shown, approved and written is what was sent.
package document

import (
	"context"
	"fmt"
	"io"

	"agentapprovals/daemon/api"
	"agentapprovals/gate"
)

// Destination is where approved documents go.
type Destination interface {
	Path(id string) string
	Create(id string, content []byte) error
	Verify(id string, content []byte) error
}

// CodeWriteFailed marks an export that could not be written or read back.
const CodeWriteFailed gate.Code = "write_failed"

// Kind implements gate.Kind and gate.Effect.
type Kind struct {
	Rules       Rules
	Destination Destination
}

// Traits implements gate.Kind.
func (Kind) Traits() gate.Traits {
	return gate.Traits{Trigger: gate.OnExport, Done: gate.Exported, Unique: true, RevisedByTitle: true}
}

// Draft implements gate.Kind. The request is the Markdown itself.
func (k Kind) Draft(_ context.Context, markdown []byte, _ gate.Own) (gate.Draft, error) {
	title, checks := k.Rules.Inspect(markdown)
	return gate.Draft{Payload: markdown, Title: title, Checks: checks}, nil
}

// Revise implements gate.Kind.
func (k Kind) Revise(ctx context.Context, _ gate.Payload, edit []byte) (gate.Draft, error) {
	return k.Draft(ctx, edit, gate.Own{})
}

// Check implements gate.Kind.
func (k Kind) Check(markdown gate.Payload) gate.Checks {
	_, checks := k.Rules.Inspect(markdown.Bytes)
	return checks
}

// Execute implements gate.Effect. After any error the file may or may not be there, so none is a plain failure.
func (k Kind) Execute(_ context.Context, id string, markdown gate.Payload, _ io.Writer) gate.Outcome {
	err := k.Destination.Create(id, markdown.Bytes)
	if err == nil {
		err = k.Destination.Verify(id, markdown.Bytes)
	}
	if err != nil {
		return gate.Outcome{State: gate.Unknown, Code: CodeWriteFailed, Message: err.Error()}
	}
	return gate.Outcome{State: gate.Exported, Verified: true}
}

// Verify implements gate.Effect.
func (k Kind) Verify(_ context.Context, id string, markdown gate.Payload) error {
	return k.Destination.Verify(id, markdown.Bytes)
}

// Present implements gate.Kind.
func (k Kind) Present(p gate.Proposal, load gate.Loader) (gate.Content, error) {
	var d api.DocumentDetails
	if p.State == gate.Exported {
		d.File = k.Destination.Path(p.ID)
	}
	var markdown []byte
	var err error
	if p.Edited() && load != nil {
		markdown, err = load(p.Payload)
	}
	d.Markdown = string(markdown)
	return gate.Content{Next: next(p), Details: d}, err
}

// Describe implements gate.Kind. A new version of a text that the owner has read is shown as its changes.
func (Kind) Describe(p gate.Proposal, previous *gate.Proposal, load gate.Loader) (gate.Description, error) {
	markdown, err := load(p.Payload)
	whole := p.Payload.Whole(gate.FormatMarkdown)
	changes := func(title string, from gate.Stored) gate.Section {
		return gate.Section{Type: gate.SectionDiff, Title: title, Before: from.Whole(gate.FormatMarkdown), After: whole}
	}
	d := gate.Description{Editable: markdown, EditFormat: gate.FormatMarkdown}
	switch {
	case err != nil:
	case p.Edited():
		d.Sections = []gate.Section{changes("Edited: changes from the agent's version", p.Original)}
	case previous == nil || previous.Payload.Digest == p.Payload.Digest:
		d.Sections = []gate.Section{{Type: gate.SectionText, Text: whole}}
	default:
		_, err = load(previous.Payload)
		d.Sections = []gate.Section{changes("Revises "+previous.Fate(), previous.Payload)}
		// Otherwise an agent could pass off a text that nobody has read as the unchanged rest.
		if previous.State == gate.Pending || previous.State == gate.Expired {
			d.Sections = append(d.Sections, gate.Section{Type: gate.SectionText, Title: "The whole document, since that version has no decision", Text: whole})
		}
	}
	return d, err
}

func next(p gate.Proposal) string {
	switch p.State {
	case gate.Pending:
		return fmt.Sprintf("Tell the owner to review it with `aactl approve %s`, then call approval_status with waitSeconds, and again for as long as it is pending.", p.ID)
	case gate.Approved:
		if p.Edited() {
			return "The owner approved an edited version, which replaces yours; call export_approved_markdown to write it."
		}
		return "Call export_approved_markdown to write the approved file."
	case gate.Rejected:
		return "Do not send these bytes again; read the reason, then stop, or revise the document and send it under a new requestKey."
	case gate.Revoked:
		return "The owner took the approval back, so stop and ask what they want."
	case gate.Expired:
		return fmt.Sprintf("The deadline passed; if it is still wanted, ask the owner to reopen it with `aactl renew %s`.", p.ID)
	case gate.Running:
		return "The file is being written; call approval_status with waitSeconds."
	case gate.Exported:
		if !p.Verified {
			return "The file no longer holds the approved bytes; tell the owner, and do not rely on it."
		}
		return "Report that the approved file was written and verified on the gate's machine; nothing has been published."
	case gate.Unknown:
		return fmt.Sprintf("Whether the file was written is not known; do not retry, and ask the owner to run `aactl reconcile %s`.", p.ID)
	}
	return "The owner closed this document without a verified file, so stop and ask what they want."
}
