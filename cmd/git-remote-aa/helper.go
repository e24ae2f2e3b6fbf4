package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"

	"agentapprovals/daemon/apiclient"
	"agentapprovals/export/git/client"
	"agentapprovals/export/git/remote"
)

// helper speaks the protocol of gitremote-helpers(7) on standard input and output.
type helper struct {
	agent  *apiclient.Agent
	remote client.Remote
	in     *bufio.Reader
	// listing is what git was told of the remote, and has checked its leases against.
	listing remote.Listing

	dryRun, atomic bool
	note           string
	leased         map[string]bool
}

func (h *helper) serve(ctx context.Context) error {
	for {
		line, err := h.readLine()
		switch command, argument, _ := strings.Cut(line, " "); {
		case errors.Is(err, io.EOF), err == nil && line == "":
			return nil
		case err != nil:
		case line == "capabilities":
			fmt.Print("connect\npush\noption\nobject-format\n\n")
		case command == "option":
			err = h.option(argument)
		case line == "connect git-upload-pack":
			return h.remote.UploadPack(ctx, h.in, os.Stdout, func() { fmt.Println() })
		case line == "connect git-receive-pack":
			fmt.Println("fallback") // git then names the refs to us, and we make the pack.
		case line == "list for-push":
			err = h.list(ctx)
		case command == "push":
			err = h.push(ctx, line)
		default:
			err = fmt.Errorf("the approval gate serves fetch and push, and git asked for %.100q", line)
		}
		if err != nil {
			return err
		}
	}
}

func (h *helper) readLine() (string, error) {
	line, err := h.in.ReadString('\n')
	return strings.TrimSuffix(line, "\n"), err
}

func (h *helper) option(setting string) error {
	name, value, _ := strings.Cut(setting, " ")
	if unquoted, err := strconv.Unquote(value); err == nil && value[0] == '"' {
		value = unquoted
	}
	answer := "ok"
	switch name {
	case "dry-run":
		h.dryRun = value == "true"
	case "atomic":
		h.atomic = value == "true"
	case "cas":
		ref, _, _ := strings.Cut(value, ":")
		h.leased[ref] = true
	case "push-option":
		note, ok := strings.CutPrefix(value, "note=")
		if !ok {
			return fmt.Errorf("the push option %.100q is refused: none is passed on to the remote, and the gate's only one is `-o note=TEXT`", value)
		}
		h.note = strings.TrimSpace(h.note + "\n" + note)
	case "pushcert":
		if value == "true" {
			return errors.New("a push through the approval gate cannot be signed; leave out --signed")
		}
	case "object-format", "force-if-includes": // git checks the latter itself.
	default:
		answer = "unsupported"
	}
	fmt.Println(answer)
	return nil
}

func (h *helper) list(ctx context.Context) (err error) {
	if h.listing, err = h.remote.List(ctx); err != nil {
		return err
	}
	const sha256Digits = 64
	out := bufio.NewWriter(os.Stdout)
	if client.IDLength(h.listing) == sha256Digits {
		fmt.Fprintln(out, ":object-format sha256")
	}
	for _, ref := range slices.Sorted(maps.Keys(h.listing.Refs)) {
		fmt.Fprintln(out, h.listing.Refs[ref], ref)
	}
	fmt.Fprintln(out)
	return out.Flush()
}
