package api

import "agentapprovals/gate"

// KindDocument is a Markdown text that is written to a file.
const KindDocument gate.KindName = "document"

// DocumentDetails are the members that a document adds to a Proposal.
type DocumentDetails struct {
	File string `json:"file,omitempty"`
	// Markdown is the owner's version, after an edit.
	Markdown string `json:"markdown,omitempty"`
}

// DocumentRules are the configurable checks of a document.
type DocumentRules struct {
	MaxBytes     int      `json:"maxBytes"`
	Sections     []string `json:"sections"`
	Placeholders []string `json:"placeholders"`
	// Title asks for exactly one level-1 heading.
	Title bool `json:"title"`
	// HTML allows raw HTML.
	HTML bool `json:"html"`
}

// CheckRequest asks for a draft to be checked, and nothing else.
type CheckRequest struct {
	Markdown *string `json:"markdown"`
}

// CheckResult is the verdict on a draft.
type CheckResult struct {
	OK     bool        `json:"ok"`
	Digest string      `json:"digest"`
	Checks gate.Checks `json:"checks"`
}

// DocumentRequest proposes a document.
type DocumentRequest struct {
	Markdown   *string `json:"markdown"`
	RequestKey string  `json:"requestKey"`
}
