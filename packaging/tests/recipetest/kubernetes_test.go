//go:build recipes

package recipetest

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	dt "agentapprovals/daemon/tests/daemontest"
)

const manifest = `apiVersion: v1
kind: ConfigMap
metadata: {name: settings}
data: {colour: blue}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 2
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: web, image: "web:1"}]}
`

func installKubernetes(t *testing.T, c *Cluster, token string) installed {
	path := filepath.Join(dt.TempDir(t, dt.ServiceUID), "kubeconfig")
	dt.Must(t, os.WriteFile(path, []byte(c.Kubeconfig(c.Address, token)), 0o644))
	return install(t, "cluster", Recipe(t, "kubernetes"), []string{Tool(t, "kubectl")}, "KUBECONFIG="+path)
}

func TestKubernetes(t *testing.T) {
	t.Parallel()
	c := StartCluster(t)
	r := installKubernetes(t, c, c.Token)
	propose := func(t *testing.T, text string) []string {
		return []string{"apply", "manifest=" + r.file(t, "web.yaml", text)}
	}

	t.Run("apply", func(t *testing.T) {
		p := r.propose(t, propose(t, manifest)...)
		wantEqual(t, p.Title, "Apply the manifest web.yaml")
		wantIn(t, p.Preview, "+++ apps.v1.Deployment.shop.web\n", "+  replicas: 2\n")
		wantEqual(t, c.Admin(t, "get deployments,configmaps -o name", ""), "")
		wantIn(t, r.run(t, 0, p), "deployment.apps/web created")
		r.wantVerified(t, p)

		p = r.propose(t, propose(t, "\uFEFF"+strings.NewReplacer("replicas: 2", "replicas: 3", "\n", "\r\n").Replace(manifest))...)
		wantIn(t, p.Preview, "-  replicas: 2\n+  replicas: 3\n")
		if strings.Contains(p.Preview, os.TempDir()) || strings.Contains(p.Preview, "colour") {
			t.Errorf("the preview shows more than the change:\n%s", p.Preview)
		}
		r.run(t, 0, p)
		wantEqual(t, c.Admin(t, "get deployment web -o jsonpath={.spec.replicas}", ""), "3")
		wantIn(t, r.propose(t, propose(t, strings.Replace(manifest, "replicas: 2", "replicas: 3", 1))...).Preview, "changes nothing")
	})

	t.Run("a manifest that cannot be applied makes no plan", func(t *testing.T) {
		for text, says := range map[string]string{
			strings.Replace(manifest, "replicas: 2", "replicas: -1", 1):                      "greater than or equal to 0",
			strings.Replace(manifest, "name: settings", "name: a, namespace: default", 1):    "forbidden",
			strings.Replace(manifest, "name: settings", "name: ../../a", 1):                  "may not contain",
			"{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: more}}": "forbidden",
			"": "no objects",
			"apiVersion: kustomize.config.k8s.io/v1beta1\nkind: Kustomization\n": "no matches for kind",
		} {
			wantIn(t, r.call(t, refused, propose(t, text)...), says)
		}
	})

	t.Run("get", func(t *testing.T) {
		wantIn(t, r.call(t, 0, "get", "resource=deployments"), "web:1")
		wantIn(t, r.call(t, 0, "get", "resource=configmap/settings", "output=yaml"), "colour: blue", "namespace: shop")
		for _, kind := range strings.Fields("pods events services persistentvolumeclaims replicasets statefulsets daemonsets jobs cronjobs ingress ingresses") {
			wantIn(t, r.call(t, 0, "get", "resource="+kind), "No resources found in shop")
		}
		wantIn(t, r.call(t, 1, "get", "resource=pods", "namespace=default"), "forbidden")
		for _, resource := range []string{"secrets", "secret/key", "pods,secrets", "pods/../secrets", "--raw=/api", ""} {
			wantIn(t, r.call(t, refused, "get", "resource="+resource), "pattern")
		}
		wantIn(t, r.call(t, refused, "get", "resource=pods", "output=go-template-file=x"), "yaml")
	})

	t.Run("logs", func(t *testing.T) {
		startPod(t, c)
		wantEqual(t, r.call(t, 0, "logs", "pod=web-1"), "/containerLogs/shop/web-1/web?tailLines=200\n")
		wantEqual(t, r.call(t, 0, "logs", "pod=deployment/web", "container=web", "lines=5", "previous=true"), "/containerLogs/shop/web-1/web?previous=true&tailLines=5\n")
		wantIn(t, r.call(t, refused, "logs", "pod=web-1", "lines=10000"), "pattern")
	})

	t.Run("a kubeconfig with too many rights shows no Secret", func(t *testing.T) {
		c.Admin(t, "apply -f -", "apiVersion: v1\nkind: Secret\nmetadata: {name: key}\nstringData: {key: made-up-3Vn8}")
		admin := installKubernetes(t, c, c.AdminToken)
		const secret = `{"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "key", "labels": {"a": "b"}}}`
		for _, text := range []string{secret, manifest + "---\n" + secret, `{"apiVersion": "v1", "kind": "List", "items": [` + secret + `]}`} {
			wantIn(t, admin.call(t, refused, "apply", "manifest="+admin.file(t, "key.yaml", text)), "cannot hold a Secret")
		}
	})
}

// startPod puts a pod on a node whose kubelet is a mock. Its log is the request for it.
func startPod(t *testing.T, c *Cluster) {
	kubelet := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { fmt.Fprintln(w, r.URL) }))
	t.Cleanup(kubelet.Close)
	c.Admin(t, "create -f -", fmt.Sprintf(`apiVersion: v1
kind: Node
metadata: {name: node}
status:
  addresses: [{type: InternalIP, address: 127.0.0.1}]
  daemonEndpoints: {kubeletEndpoint: {Port: %d}}
---
apiVersion: v1
kind: Pod
metadata: {name: web-1, labels: {app: web}}
spec: {nodeName: node, containers: [{name: web, image: "web:1"}]}
`, kubelet.Listener.Addr().(*net.TCPAddr).Port))
}
