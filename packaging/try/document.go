package main

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"agentapprovals/daemon/api"
	"agentapprovals/gate"
	"agentapprovals/gate/escape"
)

//go:embed sample.md
var sample string

type proposalArgs struct {
	ID string `json:"proposalId"`
}

// tryDocument takes a file, or the sample if file is empty, from request to verified export.
func tryDocument(ctx context.Context, bin, configFile, file string) (err error) {
	name, markdown := "the sample", sample
	if file != "" {
		name = file
		if markdown, err = readDocument(file); err != nil {
			return err
		}
	}
	var config []byte
	if configFile != "" {
		if config, err = os.ReadFile(configFile); err != nil {
			return fmt.Errorf("cannot read the config: %w", err)
		}
	}
	d, err := startDemo(ctx, bin, config)
	if err != nil {
		return err
	}
	defer d.close()
	fmt.Printf("A throwaway daemon is running. It is cooperative: agent and owner share your account,\n"+
		"so nothing is isolated. The agent proposes %s.\n\n", escape.Line(name))

	p, err := d.call(ctx, "request_approval", api.DocumentRequest{Markdown: &markdown, RequestKey: "try"})
	if refusal, ok := errors.AsType[*gate.Error](err); ok && refusal.Code == gate.CodeChecksFailed {
		printFailures(refusal.Checks)
		printAdvice(configFile, config, file, []byte(markdown))
		return fmt.Errorf("%s did not pass the checks, so nothing was proposed", name)
	} else if err != nil {
		return err
	}
	fmt.Printf("Proposal %s is %s.\n\n", p.ID, p.State)
	if err := d.review(ctx, p); errors.Is(err, errDeclined) {
		fmt.Println("You did not approve the document, so nothing was exported. Run `make try` again and answer y to see the rest.")
		return nil
	} else if err != nil {
		return err
	}
	return export(ctx, d, proposalArgs{p.ID})
}

func export(ctx context.Context, d *demo, id proposalArgs) error {
	p, err := d.call(ctx, "approval_status", id)
	if err != nil {
		return err
	}
	if p.State != gate.Approved {
		return fmt.Errorf("the document is %s, not approved, so nothing was exported", p.State)
	}
	for _, tool := range []string{"export_approved_markdown", "verify_export"} {
		if p, err = d.call(ctx, tool, id); err != nil {
			return err
		}
		if p.Verified == nil || !*p.Verified {
			return fmt.Errorf("the export is not verified: %s", p.Message)
		}
	}
	fmt.Printf("\nExported and verified. The file has SHA-256 %s\nand stays when the daemon is gone:\n\n    %s\n", p.Digest, escape.Line(p.File))
	return nil
}

// readDocument refuses what JSON cannot carry exactly: an encoder would replace the bad bytes.
func readDocument(file string) (string, error) {
	f, err := os.Open(file)
	if err != nil {
		return "", fmt.Errorf("cannot read the document: %w", err)
	}
	defer f.Close()
	content, err := io.ReadAll(io.LimitReader(f, api.MaxBodyBytes+1))
	text := string(content)
	switch {
	case err != nil:
		return "", fmt.Errorf("cannot read the document: %w", err)
	case len(text) > api.MaxBodyBytes:
		return "", fmt.Errorf("cannot send %s: it is larger than the limit of %d bytes for any request", file, api.MaxBodyBytes)
	case strings.HasPrefix(text, "\xFF\xFE"), strings.HasPrefix(text, "\xFE\xFF"):
		return "", fmt.Errorf("cannot send %s: it is UTF-16; save it as UTF-8", file)
	}
	for i, line := range strings.Split(text, "\n") {
		if !utf8.ValidString(line) {
			return "", fmt.Errorf("cannot send %s: line %d is not valid UTF-8; save it as UTF-8", file, i+1)
		}
	}
	return text, nil
}

func printFailures(checks gate.Checks) {
	fmt.Print("Refused. These checks failed:\n\n")
	for _, c := range checks {
		if c.OK {
			continue
		}
		where := ""
		if c.Line > 0 {
			where = fmt.Sprintf(", line %d", c.Line)
		}
		fmt.Printf("  %s%s: %s\n", escape.Line(c.Name), where, escape.Line(c.Message))
	}
}
