package main

import (
	"net"
	"path/filepath"
	"strings"
	"testing"

	"agentapprovals/daemon/api"
	dt "agentapprovals/daemon/tests/daemontest"
)

func TestFetchEndsIfTheDaemonHangsUpBeforeItAnswers(t *testing.T) {
	t.Parallel()
	work := dt.Start(t, "").Agent("coder").Folder()
	socket := filepath.Join(work.Dir, "forwarded.sock")
	listener, err := net.Listen("unix", socket)
	dt.Must(t, err)
	defer listener.Close()
	work.Env = append(work.Env, api.EnvAgentSocket+"="+socket)
	fetch := work.Start("ls-remote", "aa::site")
	conn, err := listener.Accept()
	dt.Must(t, err)
	for request, part := "", make([]byte, 4096); !strings.Contains(request, "upload-pack"); {
		n, err := conn.Read(part)
		dt.Must(t, err)
		request += string(part[:n])
	}
	conn.Close()
	wantText(t, fetch.Fails(), "cannot reach the daemon")
}
