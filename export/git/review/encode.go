package review

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// rawText stands in for a string that is not UTF-8, which JSON cannot hold.
type rawText struct {
	Base64 []byte `json:"base64"`
}

// Encode writes the review as JSON. A path, a message or a line that is not UTF-8 becomes {"base64": "..."}.
func (p *Push) Encode(w io.Writer) error {
	return json.MarshalWrite(w, p, json.WithMarshalers(json.MarshalToFunc(func(enc *jsontext.Encoder, text string) error {
		if utf8.ValidString(text) {
			return enc.WriteToken(jsontext.String(text))
		}
		return json.MarshalEncode(enc, rawText{[]byte(text)})
	})))
}

// DecodePush reads what Encode wrote. It refuses a member that it does not know, which would go unseen.
func DecodePush(r io.Reader) (*Push, error) {
	p := new(Push)
	err := json.UnmarshalRead(r, p, json.RejectUnknownMembers(true), json.WithUnmarshalers(json.UnmarshalFromFunc(func(dec *jsontext.Decoder, text *string) error {
		if dec.PeekKind() != '{' {
			return errors.ErrUnsupported
		}
		var raw rawText
		err := json.UnmarshalDecode(dec, &raw)
		*text = string(raw.Base64)
		return err
	})))
	if err == nil && !p.wellFormed() {
		err = errors.New("a part of it is missing")
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read the review of the push: %w", err)
	}
	return p, nil
}

// wellFormed checks what readers take for granted.
func (p *Push) wellFormed() bool {
	badRef := func(r *Ref) bool { return r == nil || r.New != "" && r.Tip == nil || slices.Contains(r.Lost, nil) }
	badHunk := func(h Hunk) bool { return slices.Contains(h.Lines, "") }
	badFile := func(f *File) bool { return f == nil || slices.ContainsFunc(f.Hunks, badHunk) }
	badRange := func(r *Range) bool {
		return r == nil || r.Review == nil || slices.Contains(r.Commits, nil) || slices.ContainsFunc(r.Changes(), badFile)
	}
	return len(p.Refs) > 0 && !slices.ContainsFunc(p.Refs, badRef) && !slices.ContainsFunc(p.Ranges, badRange)
}
