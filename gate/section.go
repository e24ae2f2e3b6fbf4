package gate

import "slices"

// Section is one part of a review. A client draws it by its type, and knows nothing of the kind.
type Section struct {
	Type  SectionType `json:"type"`
	Title string      `json:"title,omitempty"`
	// Folded marks a section that is shown only on request, because it does not bear on the effect.
	Folded bool `json:"folded,omitzero"`
	// Note marks the text in which the agent says why it asks. It is no part of what is approved.
	Note bool `json:"note,omitzero"`

	Fields  []Field   `json:"fields,omitempty"`
	Rows    [][]Field `json:"rows,omitempty"`
	Text    *Value    `json:"text,omitzero"`
	Before  *Value    `json:"before,omitzero"`
	After   *Value    `json:"after,omitzero"`
	Message string    `json:"message,omitempty"`
}

// Warning returns a section that warns of something.
func Warning(message string) Section { return Section{Type: SectionWarning, Message: message} }

// SectionType says which of a section's members are set.
type SectionType string

// The types of section.
const (
	// SectionFields has Fields.
	SectionFields SectionType = "fields"
	// SectionTable has Rows, each of which is one change. They have the same labels or names in the same order, which head the columns.
	// Its Fields, if it has any, are what all the rows share.
	SectionTable SectionType = "table"
	// SectionText has Text.
	SectionText SectionType = "text"
	// SectionDiff has Before and After. One of them is absent for a value that was added or removed.
	SectionDiff SectionType = "diff"
	// SectionWarning has Message.
	SectionWarning SectionType = "warning"
)

// Field is a labelled value. It has a Label or a Name, and a Text or a Value.
type Field struct {
	// Label is the gate's word for the field, and Name the agent's.
	Label string `json:"label,omitempty"`
	Name  *Value `json:"name,omitzero"`
	// Text is the gate's own words, which may quote others.
	Text  string `json:"text,omitempty"`
	Value *Value `json:"value,omitzero"`
}

// Value points into stored bytes. A section names what an agent or an upstream wrote instead of
// repeating it, so that the client reads it from bytes whose digest it has checked.
type Value struct {
	Digest string `json:"digest"`
	Format Format `json:"format"`
	// Pointer selects part of a JSON value, as in RFC 6901.
	Pointer string `json:"pointer,omitempty"`
	// Content is the selected bytes. The client fills it in; it is never sent.
	Content string `json:"-"`
}

// Values returns every value in sections.
func Values(sections []Section) (values []*Value) {
	for _, s := range sections {
		values = append(values, s.Text, s.Before, s.After)
		for _, f := range slices.Concat(s.Fields, slices.Concat(s.Rows...)) {
			values = append(values, f.Name, f.Value)
		}
	}
	return slices.DeleteFunc(values, func(v *Value) bool { return v == nil })
}

// Whole returns the value that is all of s.
func (s Stored) Whole(format Format) *Value { return &Value{Digest: s.Digest, Format: format} }

// At returns the value at a JSON pointer in s.
func (s Stored) At(pointer string) *Value {
	return &Value{Digest: s.Digest, Format: FormatJSON, Pointer: pointer}
}

// Format is how bytes are written.
type Format string

// The formats.
const (
	FormatText     Format = "text"
	FormatMarkdown Format = "markdown"
	FormatJSON     Format = "json"
	// FormatCommand is a program and its arguments, as a JSON array.
	FormatCommand Format = "command"
	// FormatFile is any bytes that a program gets, and FormatOutput is what one printed.
	FormatFile   Format = "file"
	FormatOutput Format = "output"
)

// Verb is something that the owner can do with a proposal.
type Verb string

// The verbs. VerbAttest is a reconciliation on the owner's word, for an effect that cannot be read back.
const (
	VerbApprove   Verb = "approve"
	VerbChoose    Verb = "choose"
	VerbEdit      Verb = "edit"
	VerbReject    Verb = "reject"
	VerbRevoke    Verb = "revoke"
	VerbRenew     Verb = "renew"
	VerbExport    Verb = "export"
	VerbCancel    Verb = "cancel"
	VerbReconcile Verb = "reconcile"
	VerbAttest    Verb = "attest"
	VerbAbandon   Verb = "abandon"
	VerbRedact    Verb = "redact"
	VerbUndo      Verb = "undo"
	// VerbGrant is for a payload that is one call, from which a grant can be drawn.
	VerbGrant Verb = "grant"
)
