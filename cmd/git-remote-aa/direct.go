package main

import (
	"bufio"
	"context"
	"io"
	"os"
	"os/exec"
	"strings"
)

// fetchDirectly hands a web address that has no upstream to git's own helper, so that a public repository
// can still be fetched. For a push, any other address or a fetch that fails, it returns noUpstream.
func fetchDirectly(ctx context.Context, in *bufio.Reader, name, address string, noUpstream error) error {
	scheme, _, _ := strings.Cut(address, "://")
	if scheme != "http" && scheme != "https" {
		return noUpstream
	}
	cmd := exec.CommandContext(ctx, "git", "remote-"+scheme, name, address)
	cmd.Stdout, cmd.Stderr, cmd.Env = os.Stdout, os.Stderr, append(os.Environ(), "GIT_TERMINAL_PROMPT=0")
	commands, err := cmd.StdinPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return err
	}
	push := make(chan bool, 1)
	go func() {
		defer commands.Close()
		line, _ := in.ReadString('\n')
		for ; line == "capabilities\n" || strings.HasPrefix(line, "option "); line, _ = in.ReadString('\n') {
			_, _ = io.WriteString(commands, line)
		}
		// The first command that is not about settings tells a push from a fetch.
		if push <- line == "list for-push\n"; line != "list for-push\n" {
			_, _ = io.Copy(commands, io.MultiReader(strings.NewReader(line), in))
		}
	}()
	if cmd.Wait() != nil || <-push {
		return noUpstream
	}
	return nil
}
