package apiclient

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"agentapprovals/daemon/api"
	"agentapprovals/gate"
)

// restTitle heads the part of a payload that the daemon's sections leave out.
const restTitle = "Also in the payload"

// complete fetches what a review names, and resolves it. It passes an error through.
func (c *Reviewer) complete(ctx context.Context, r api.Review, err error) (api.Review, error) {
	if err == nil {
		err = c.fetchContents(ctx, &r)
	}
	return resolve(r, err)
}

// fetchContents adds the values that the daemon leaves out of a review, because they can be large.
func (c *Reviewer) fetchContents(ctx context.Context, r *api.Review) error {
	for _, v := range gate.Values(r.Sections) {
		if _, sent := r.Contents[v.Digest]; sent || v.Digest == r.Digest || v.Digest == r.OriginalDigest {
			continue
		}
		var content strings.Builder
		if err := c.Attachment(ctx, v.Digest, &content); err != nil {
			return fmt.Errorf("cannot read a part of the review of %s: %w", r.ID, err)
		}
		if r.Contents == nil {
			r.Contents = map[string]string{}
		}
		r.Contents[v.Digest] = content.String()
	}
	return nil
}

// resolve checks a review's bytes against their digests, reads every value from those bytes, and
// adds a section for whatever of the payload is not in one. It passes an error through.
func resolve(r api.Review, err error) (api.Review, error) {
	if err != nil {
		return api.Review{}, err
	}
	if err := resolveValues(&r); err != nil {
		return api.Review{}, fmt.Errorf("the daemon's review of %s cannot be trusted: %w", r.ID, err)
	}
	return r, nil
}

func resolveValues(r *api.Review) error {
	sources, err := checkedSources(r)
	if err != nil {
		return err
	}
	values := gate.Values(r.Sections)
	for _, v := range values {
		src, ok := sources[v.Digest]
		if !ok {
			return fmt.Errorf("a section names the content %s, which was not sent", v.Digest)
		}
		if v.Content, err = src.read(v); err != nil {
			return err
		}
	}
	if payload := sources[r.Digest]; payload != nil && !payload.named {
		r.Sections = append(r.Sections, rest(r, payload, values)...)
	}
	return nil
}

// source is content whose digest has been checked.
type source struct {
	text string
	// named is whether some value is the whole of it.
	named bool
	// tree is nil until a part of the content is needed.
	tree *node
}

func checkedSources(r *api.Review) (map[string]*source, error) {
	sources := map[string]*source{}
	add := func(what, digest, text string) error {
		if gate.Digest([]byte(text)) != digest {
			return fmt.Errorf("%s does not have its digest", what)
		}
		sources[digest] = &source{text: text}
		return nil
	}
	var err error
	switch {
	case !r.Redacted:
		err = add("the payload", r.Digest, r.Payload)
	case r.Payload != "" || r.Waiting():
		err = errors.New("it is called redacted, but it is still open or has a payload")
	}
	if r.Original != "" || r.OriginalDigest != "" && !r.Redacted {
		err = errors.Join(err, add("the agent's original", r.OriginalDigest, r.Original))
	}
	for digest, text := range r.Contents {
		err = errors.Join(err, add("a part of it", digest, text))
	}
	return sources, err
}

var (
	escapePointer   = strings.NewReplacer("~", "~0", "/", "~1")
	unescapePointer = strings.NewReplacer("~1", "/", "~0", "~")
)

// read returns the exact bytes that v selects, and records that they are shown. A text inside JSON is decoded.
func (s *source) read(v *gate.Value) (string, error) {
	if v.Pointer == "" {
		s.named = true
		return s.text, nil
	}
	var n *node
	if v.Pointer[0] == '/' {
		n = s.parsed()
	}
	for name := range strings.SplitSeq(v.Pointer[1:], "/") {
		if n != nil {
			n = n.byName[unescapePointer.Replace(name)]
		}
	}
	if n == nil {
		return "", fmt.Errorf("a section points to %q, which the content %s does not have", v.Pointer, v.Digest)
	}
	n.named = true
	if v.Format == gate.FormatJSON || v.Format == gate.FormatCommand {
		return n.raw, nil
	}
	text, err := jsontext.AppendUnquote(nil, n.raw)
	if err != nil {
		return "", fmt.Errorf("a section takes %q for a text, and it is not a string", v.Pointer)
	}
	return string(text), nil
}

// node is one JSON value, as it is written.
type node struct {
	name, raw string
	children  []*node
	byName    map[string]*node
	// named is whether some value points to it.
	named bool
}

// parsed returns nil if the content is not JSON.
func (s *source) parsed() *node {
	if s.tree == nil {
		// An upstream's reply may repeat a name. A pointer then selects the last, and the others count as left out.
		d := jsontext.NewDecoder(strings.NewReader(s.text), jsontext.AllowDuplicateNames(true))
		if n, err := parseNode(d, s.text); err == nil && strings.Trim(s.text[d.InputOffset():], " \t\r\n") == "" {
			s.tree = n
		}
	}
	return s.tree
}

func parseNode(d *jsontext.Decoder, text string) (*node, error) {
	start, n := d.InputOffset(), new(node)
	token, err := d.ReadToken()
	if err != nil {
		return nil, err
	}
	if kind := token.Kind(); kind == '{' || kind == '[' {
		n.byName = map[string]*node{}
		for d.PeekKind() != '}' && d.PeekKind() != ']' {
			name := strconv.Itoa(len(n.children))
			if kind == '{' {
				if token, err = d.ReadToken(); err != nil {
					return nil, err
				}
				name = token.String()
			}
			child, err := parseNode(d, text)
			if err != nil {
				return nil, err
			}
			child.name, n.byName[name], n.children = name, child, append(n.children, child)
		}
		_, err = d.ReadToken()
	}
	n.raw = strings.TrimLeft(text[start:d.InputOffset()], ",: \t\r\n")
	return n, err
}

// rest returns a section with the parts of the payload that no value shows, if there are any.
func rest(r *api.Review, payload *source, values []*gate.Value) []gate.Section {
	tree := payload.parsed()
	if tree == nil {
		return []gate.Section{{Type: gate.SectionText, Title: "Payload", Text: &gate.Value{Digest: r.Digest, Format: gate.FormatText, Content: r.Payload}}}
	}
	c := coverage{digest: r.Digest, shown: map[string]bool{}}
	for _, v := range values {
		c.shown[`"`+v.Digest+`"`] = true
		if v.Format == gate.FormatJSON { // A file that reads "true" does not show a member that is true.
			c.shown[v.Content] = true
		}
	}
	for _, a := range r.Attachments {
		c.shown[`"`+a.Digest+`"`] = true
	}
	if c.walk(tree, ""); c.missing == nil {
		return nil
	}
	return []gate.Section{{Type: gate.SectionFields, Title: restTitle, Fields: c.missing}}
}

// coverage finds the parts of a payload that are not shown.
type coverage struct {
	digest string
	// shown holds the JSON texts that need no field of their own: the content of each value, and
	// the digests of values and attachments.
	shown   map[string]bool
	missing []gate.Field
}

// maxPointer keeps the work linear, since each missing field repeats the pointer of its parent.
const maxPointer = 256

// walk lists what is missing under n, and reports whether any part of n is shown.
func (c *coverage) walk(n *node, pointer string) (someShown bool) {
	if n.named || c.shown[n.raw] {
		return true
	}
	before := len(c.missing)
	for _, child := range n.children {
		someShown = c.walk(child, pointer[:min(len(pointer), maxPointer)]+"/"+escapePointer.Replace(child.name)) || someShown
	}
	if !someShown || len(pointer) > maxPointer && len(c.missing) > before {
		c.missing = append(c.missing[:before], gate.Field{
			Label: "/" + strings.TrimPrefix(pointer, "/"),
			Value: &gate.Value{Digest: c.digest, Format: gate.FormatJSON, Pointer: pointer, Content: n.raw},
		})
	}
	return someShown
}
