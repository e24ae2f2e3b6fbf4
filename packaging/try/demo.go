package main

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"agentapprovals/daemon/api"
	"agentapprovals/gate"
)

// demo is a throwaway daemon with one cooperative agent.
type demo struct {
	api.Layout
	bin     string
	daemon  *exec.Cmd
	session *mcp.ClientSession
}

// newDemo makes the daemon's folder, and starts nothing. The caller closes the demo.
func newDemo(bin string) (*demo, error) {
	bin, err := filepath.Abs(bin)
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "agentapprovals-try-")
	if err != nil {
		return nil, fmt.Errorf("cannot make a folder for the daemon: %w", err)
	}
	return &demo{Layout: api.NewLayout(dir), bin: bin}, nil
}

// startDemo gives the daemon config, and connects an adapter with adapterArgs. The caller closes the demo.
func startDemo(ctx context.Context, bin string, config []byte, adapterArgs ...string) (*demo, error) {
	d, err := newDemo(bin)
	if err != nil {
		return nil, err
	}
	if err = d.start(config); err == nil {
		err = d.connect(ctx, adapterArgs)
	}
	if err != nil {
		d.close()
		return nil, err
	}
	return d, nil
}

func (d *demo) start(config []byte) error {
	if err := os.WriteFile(d.Config, config, 0o600); err != nil {
		return err
	}
	if err := d.startDaemon(); err != nil {
		return err
	}
	add := d.command("aactl", "agent", "add", "try", "--user", strconv.Itoa(os.Getuid()), "--token-file", d.tokenFile(), "--cooperative")
	if out, err := add.CombinedOutput(); err != nil {
		return fmt.Errorf("cannot add the agent: %w: %s", err, strings.TrimSpace(string(out)))
	}
	return nil
}

func (d *demo) connect(ctx context.Context, adapterArgs []string) error {
	adapter := d.command("agentapprovals-mcp", adapterArgs...)
	adapter.Stderr = os.Stderr
	client := mcp.NewClient(&mcp.Implementation{Name: "try", Version: api.Version}, nil)
	session, err := client.Connect(ctx, &mcp.CommandTransport{Command: adapter}, nil)
	if err != nil {
		return fmt.Errorf("cannot start the adapter: %w", err)
	}
	d.session = session
	return nil
}

func (d *demo) startDaemon() error {
	daemon := d.command("agentapprovalsd", "--dir", d.State)
	// The daemon gets no Ctrl-C, so that close can stop it in order. It is ended even if this process is killed.
	daemon.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGTERM}
	log, err := daemon.StderrPipe()
	if err == nil {
		err = daemon.Start()
	}
	if err != nil {
		return fmt.Errorf("cannot start the daemon: %w; `make try` builds it", err)
	}
	d.daemon = daemon
	var stderr []string
	for lines := bufio.NewScanner(log); lines.Scan(); stderr = append(stderr, lines.Text()) {
		if strings.Contains(lines.Text(), "msg=ready") {
			go func() { _, _ = io.Copy(io.Discard, log) }() // A full pipe would stall the daemon.
			return nil
		}
	}
	return fmt.Errorf("cannot start the daemon: %s", strings.Join(stderr, " "))
}

// close stops the programs, and removes all but the exported files. It ignores failures.
func (d *demo) close() {
	if d.session != nil {
		_ = d.session.Close()
	}
	if d.daemon != nil {
		_ = d.daemon.Process.Signal(syscall.SIGTERM)
		_ = d.daemon.Wait()
	}
	entries, _ := os.ReadDir(d.State)
	for _, entry := range entries {
		if path := filepath.Join(d.State, entry.Name()); path != d.Exports() {
			_ = os.RemoveAll(path)
		}
	}
	// These two go only if they are empty.
	_ = os.Remove(d.Exports())
	_ = os.Remove(d.State)
}

func (d *demo) tokenFile() string { return filepath.Join(d.State, "agent-token") }

func (d *demo) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(filepath.Join(d.bin, program), args...)
	cmd.Env = d.environment()
	return cmd
}

// environment overrides what could lead a program to a daemon or a repository that the user keeps.
func (d *demo) environment() []string {
	env := slices.DeleteFunc(os.Environ(), func(variable string) bool { return strings.HasPrefix(variable, "GIT_") })
	env = append(env, api.EnvServiceDir+"="+d.State, api.EnvTokenFile+"="+d.tokenFile(), api.EnvAgentSocket+"=")
	// A recipe names its server with no folder, and git looks for its helper on the PATH.
	return append(env, "PATH="+d.bin+string(filepath.ListSeparator)+os.Getenv("PATH"))
}

// call calls a tool that returns a proposal, as the agent.
func (d *demo) call(ctx context.Context, tool string, args any) (p api.Proposal, err error) {
	fmt.Printf("agent> %s\n", tool)
	err = callTool(ctx, d.session, tool, args, &p)
	return p, err
}

// callTool decodes a tool's structured content into out. The gate's refusal is a *gate.Error.
func callTool(ctx context.Context, session *mcp.ClientSession, tool string, args, out any) error {
	result, err := session.CallTool(ctx, &mcp.CallToolParams{Name: tool, Arguments: args})
	if err != nil {
		return fmt.Errorf("cannot call %s: %w", tool, err)
	}
	text, err := json.Marshal(result.StructuredContent)
	if err != nil {
		return err
	}
	if !result.IsError {
		return json.Unmarshal(text, out)
	}
	if refusal := new(gate.Error); json.Unmarshal(text, refusal) == nil && refusal.Code != "" {
		return refusal
	}
	text, _ = json.Marshal(result.Content) // It was JSON a moment ago.
	return fmt.Errorf("%s failed: %s", tool, text)
}
