package gate

// Attachment is content that is stored once under its digest, and streamed in and out.
type Attachment struct {
	// Name says what it is to one proposal, such as "output".
	Name   string `json:"name,omitempty"`
	Digest string `json:"digest"`
	Size   int64  `json:"size"`
}
