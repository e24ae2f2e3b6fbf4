package main

import (
	"bufio"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"agentapprovals/daemon/api"
	"agentapprovals/daemon/apiclient"
	"agentapprovals/daemon/tests/daemontest"
)

// dropFirstReply relays a reviewer socket in a new folder, which it returns. The daemon serves the first
// request, but its reply is dropped. The relay then goes on working, or else goes away.
func dropFirstReply(t *testing.T, d *daemontest.Daemon, goAway bool) string {
	dir := daemontest.TempDir(t, uint32(os.Getuid()))
	listener, err := net.Listen("unix", api.NewLayout(dir).ReviewerSocket)
	daemontest.Must(t, err)
	t.Cleanup(func() { listener.Close() })
	go func() {
		for first := true; ; first = false {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			daemon, err := net.Dial("unix", d.ReviewerSocket)
			if err != nil {
				return
			}
			go func() { _, _ = io.Copy(daemon, client); daemon.Close() }()
			if !first {
				_, _ = io.Copy(client, daemon)
			} else if _, _ = bufio.NewReader(daemon).ReadString('\n'); goAway {
				listener.Close()
			}
			client.Close()
		}
	}()
	return dir
}

func TestTokenSurvivesADroppedReply(t *testing.T) {
	t.Parallel()
	for _, args := range [][]string{{"rotate", "bot"}, {"add", "new", "--cooperative", "--user", strconv.Itoa(os.Getuid())}} {
		for _, goAway := range []bool{false, true} {
			d := daemontest.Start(t, "")
			d.Agent("bot")
			path := filepath.Join(t.TempDir(), "token")
			cmd := exec.Command(daemontest.Program(t, "aactl"), slices.Concat([]string{"agent"}, args, []string{"--token-file", path})...)
			cmd.Env = []string{api.EnvServiceDir + "=" + dropFirstReply(t, d, goAway)}
			if out, err := cmd.CombinedOutput(); (err != nil) != goAway || goAway && !strings.Contains(string(out), path+" is kept") {
				t.Errorf("%s, with the daemon gone=%t: %v\n%s", args[0], goAway, err, out)
			}
			agent := apiclient.NewAgent(apiclient.Socket(d.AgentSocket), func() (string, error) { return apiclient.ReadToken(path) })
			if _, err := agent.Rules(t.Context()); err != nil {
				t.Errorf("%s, with the daemon gone=%t: the new token does not work: %v", args[0], goAway, err)
			}
			agent.Close()
		}
	}
}
