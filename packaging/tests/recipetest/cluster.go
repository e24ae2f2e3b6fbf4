//go:build recipes || system

package recipetest

import (
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	dt "agentapprovals/daemon/tests/daemontest"
)

// Cluster is a real Kubernetes API server on loopback, with no controllers and no nodes.
// It has the namespace shop, and the service account that the recipe describes.
type Cluster struct {
	Address string
	// Token is the service account's, and AdminToken may do anything.
	Token, AdminToken string

	dir, kubectl string
	certificate  []byte
}

// StartCluster starts etcd and the API server, which last as long as the test.
func StartCluster(t testing.TB) *Cluster {
	t.Helper()
	free, err := net.Listen("tcp", "127.0.0.1:0")
	dt.Must(t, err)
	certificate, key := Certificate(t)
	c := &Cluster{Address: free.Addr().String(), AdminToken: rand.Text(), dir: dt.TempDir(t, dt.Self()), kubectl: Tool(t, "kubectl"), certificate: certificate}
	for name, text := range map[string]string{
		"cert": string(certificate), "key": string(key), "tokens": c.AdminToken + ",admin,1,system:masters\n", "admin": c.Kubeconfig(c.Address, c.AdminToken),
	} {
		dt.Must(t, os.WriteFile(filepath.Join(c.dir, name), []byte(text), 0o600))
	}
	start := func(program, arguments string) {
		cmd := dt.Command(dt.Self(), Tool(t, program), strings.Fields(arguments)...)
		cmd.Dir = c.dir
		serve(t, cmd, syscall.SIGKILL)
	}
	// etcd wants a Unix socket's name to look like a host and a port.
	start("etcd", `--data-dir=etcd --listen-client-urls=unix://client:0 --advertise-client-urls=unix://client:0
		--listen-peer-urls=unix://peer:0 --initial-advertise-peer-urls=unix://peer:0 --initial-cluster=default=unix://peer:0`)
	free.Close()
	start("kube-apiserver", `--etcd-servers=unix://client:0 --bind-address=127.0.0.1 --secure-port=`+strings.TrimPrefix(c.Address, "127.0.0.1:")+`
		--advertise-address=127.0.0.1 --endpoint-reconciler-type=none --service-cluster-ip-range=10.0.0.0/24
		--tls-cert-file=cert --tls-private-key-file=key --token-auth-file=tokens --authorization-mode=RBAC --disable-admission-plugins=ServiceAccount
		--service-account-issuer=test --service-account-key-file=key --service-account-signing-key-file=key`)
	for deadline := time.Now().Add(2 * time.Minute); c.command("get --raw=/readyz").Run() != nil; time.Sleep(500 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("the API server did not start")
		}
	}
	c.Admin(t, "create namespace shop", "")
	for _, command := range Documented(t, "kubernetes", "kubectl ") {
		c.Token = c.Admin(t, strings.TrimPrefix(command, "kubectl "), "") // The last one prints the token.
	}
	return c
}

// Kubeconfig returns a kubeconfig for the namespace shop, which reaches the server at a loopback address.
func (c *Cluster) Kubeconfig(address, token string) string {
	return fmt.Sprintf(`apiVersion: v1
kind: Config
clusters:
- cluster:
    certificate-authority-data: %s
    server: https://%s
  name: production
contexts:
- context:
    cluster: production
    namespace: shop
    user: agent
  name: shop
current-context: shop
users:
- name: agent
  user:
    token: %s
`, base64.StdEncoding.EncodeToString(c.certificate), address, token)
}

// Admin runs kubectl as the cluster's administrator, and returns its output without the space around it.
func (c *Cluster) Admin(t testing.TB, arguments, input string) string {
	t.Helper()
	var stderr strings.Builder
	cmd := c.command(arguments)
	cmd.Stdin, cmd.Stderr = strings.NewReader(input), &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("kubectl %s: %v\n%s", arguments, err, &stderr)
	}
	return strings.TrimSpace(string(out))
}

func (c *Cluster) command(arguments string) *exec.Cmd {
	cmd := dt.Command(dt.Self(), c.kubectl, strings.Fields(arguments)...)
	cmd.Env = append(cmd.Env, "HOME="+c.dir, "KUBECONFIG="+filepath.Join(c.dir, "admin"))
	return cmd
}
