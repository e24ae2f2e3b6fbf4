//go:build recipes

package recipetest

import (
	"path/filepath"
	"testing"

	dt "agentapprovals/daemon/tests/daemontest"
)

func TestScript(t *testing.T) {
	t.Parallel()
	script, err := filepath.Abs("testdata/deploy")
	dt.Must(t, err)
	r := install(t, "ops", Recipe(t, "script"), []string{script}, "DEPLOY_KEY=made-up-6Jd1")
	settings := "settings=" + r.file(t, "site.yaml", "seconds: 0\n")
	wantIn(t, r.call(t, refused, "deploy", "env=prod", "version=v1.0.0", "replicas=1", settings), "at least 2 replicas")
	wantIn(t, r.call(t, refused, "deploy", "env=prod", "version=latest", settings), "pattern")

	p := r.propose(t, "deploy", "env=prod", "version=v1.4.2", "notes=A new footer\n", settings)
	wantEqual(t, p.Title, "Deploy v1.4.2 to prod")
	wantIn(t, p.Preview, "would replace nothing with 2 of v1.4.2 in eu-west")
	wantEqual(t, r.call(t, 0, "status", "env=prod"), "prod runs nothing\n")
	r.file(t, "site.yaml", "changed since\n")
	wantIn(t, r.run(t, 0, p), "signing in with [masked-secret]\nA new footer\ndeployed v1.4.2\n")
	r.wantVerified(t, p)

	wantIn(t, r.run(t, 4, r.propose(t, "deploy", "env=prod", "version=v1.5.0", settings)), "no seconds")
	wantEqual(t, r.call(t, 0, "status", "env=prod"), "prod runs v1.4.2\n")
}
