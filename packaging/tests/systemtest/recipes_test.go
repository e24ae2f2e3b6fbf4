//go:build system

package systemtest

import (
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"agentapprovals/daemon/tests/daemontest"
	"agentapprovals/packaging/tests/recipetest"
)

const (
	queryPassword   = "made-up-query-4Rw7"
	migratePassword = "made-up-migrate-9Xc2"
	deployKey       = "made-up-deploy-6Jd1"
)

// shipScript is the agent's whole job. Its argument is how many seconds the deploy takes.
const shipScript = `set -e
git switch -qc orders
echo 'CREATE TABLE orders (item text); INSERT INTO orders VALUES ($$tea$$);' >0001.sql
echo "seconds: $1" >site.yaml
printf 'apiVersion: v1\nkind: ConfigMap\nmetadata: {name: orders}\ndata: {enabled: "yes"}\n' >orders.yaml
git add .; git commit -qm 'Take orders'
git push origin orders
aacall github create head=orders title='Take orders' body='Adds the table.'
aacall github checks number=1
aacall github comment number=1 body='Ready.'
aacall github merge number=1 commit="$(git rev-parse HEAD)"
aacall db migrate file=0001.sql
aacall db query sql='SELECT item AS ordered FROM orders'
aacall cluster apply manifest=orders.yaml
aacall cluster get resource=configmap/orders output=yaml
aacall --note 'Ships the orders' ops deploy env=prod version=v1.0.0 settings=site.yaml
aacall ops status env=prod
`

// shipPrelude gives the owner `next TEXT...`, which waits for the agent's next plan and wants the texts in its review.
const shipPrelude = launchChecks + `
trap 'test $? = 0 || cat ~/agent.log' EXIT
pending() { plan=$(aactl list --json | jq -r '.[] | select(.state == "pending") | .proposalId + " " + .digest'); test -n "$plan" -o -e ~/agent.status; }
next() { await pending; aactl show ${plan% *} >~/shown; for text; do grep -qF -- "$text" ~/shown || { echo "no '$text' in:"; cat ~/shown; exit 1; }; done; }
approve() { aactl approve $plan >/dev/null; }
`

// Each release has its own gh, psql and PostgreSQL. One long deploy is enough.
func TestAgentShipsAChange(t *testing.T) {
	t.Parallel()
	for release, seconds := range map[Release]int{Debian12: 150, Debian13: 5} {
		t.Run(string(release), func(t *testing.T) {
			t.Parallel()
			shipAChange(t, setUpGate(t, release.Boot(t)), seconds)
		})
	}
}

func shipAChange(t *testing.T, g installedGate, seconds int) {
	f := g.StartForge(t)
	g.Must(t, Owner, `git config --global user.name Olga; git config --global user.email olga@example.org
		git init -qb main site; cd site; git commit -qm Start --allow-empty; git remote add origin `+f.HTTPS("site"))
	f.Create(t, "site", "~owner/site")
	f.AddHTTPS(t, "site", "site")
	github, cluster := startGitHub(t, g, f), startCluster(t, g)
	startPostgres(t, g)
	g.Copy(t, "/usr/local/bin/deploy", 0o755, "../recipetest/testdata/deploy")
	for recipe, answers := range map[string]string{
		"github": recipetest.GitHubToken, "postgres": queryPassword + "\n" + migratePassword, "kubernetes": "", "script": deployKey,
	} {
		g.Must(t, Owner, recipetest.Documented(t, recipe, "sudo aactl upstream add ")[0]+" <<<'"+answers+"'")
	}
	if failures := doctorFailures(t, g.Machine); len(failures) > 0 {
		t.Errorf("doctor finds %+v", failures)
	}

	g.Write(t, "/usr/local/bin/ship", 0o644, []byte(shipScript))
	g.Must(t, Owner, fmt.Sprintf(`cd site; setsid -f bash -c 'aactl run --share . -- bash /usr/local/bin/ship %d; echo $? >~/agent.status' >~/agent.log 2>&1`, seconds))
	g.Must(t, Owner, shipPrelude+`
		next orders 'CREATE TABLE orders'; approve
		next 'Open a pull request from orders into main: Take orders' 'Adds the table.'; approve
		next 'Comment on pull request #1' 'Ready.'; approve
		next 'Merge pull request #1 into main' --match-head-commit= '+the change main...'; approve
		next 'Apply the migration 0001.sql' 'CREATE TABLE orders' agent_migrate; approve
		next 'Apply the manifest orders.yaml' '+++ v1.ConfigMap.shop.orders'; approve
		next 'Deploy v1.0.0 to prod' 'Ships the orders' 'would replace nothing'
		echo ${plan% *} >deploy.id; setsid -f aactl approve $plan >/dev/null 2>&1
		await grep -q '^step 1 of' agent.log`)
	if seconds > 60 {
		// While the deploy runs, both sides see its output, and the agent searches for credentials.
		g.Must(t, Owner, launchChecks+`aactl output $(<deploy.id) | grep 'step 1 of'
			aactl run -- bash -c "`+agentLooks+`" >seen 2>&1; sudo -u aa-agent -i bash <<<"`+agentLooks+`" >>seen 2>&1
			sudo sh -c 'cat /proc/[0-9]*/cmdline; journalctl' >>seen 2>&1 || :
			grep -qa -e --version=v1.0.0 seen; is running "$(aactl show --json $(<deploy.id) | jq -r .state)"`)
		// The wait is split in two, so that neither part comes near stepTimeout.
		g.Must(t, Owner, fmt.Sprintf("until grep -q '^step %d of' agent.log || test -e agent.status; do sleep 1; done", seconds/2))
	}
	followed := g.Must(t, Owner, shipPrelude+`aactl output --follow $(<deploy.id); await test -s agent.status; is 0 "$(<agent.status)"`)
	said := g.Must(t, Owner, "cat agent.log")
	for _, want := range []string{
		"https://github.com/me/site/pull/1", `"FAILURE"`, "ordered\ntea\n", `enabled: "yes"`,
		"signing in with [masked-secret]", fmt.Sprintf("step %d of %[1]d\ndeployed v1.0.0\n", seconds), "prod runs v1.0.0",
	} {
		if !strings.Contains(said, want) {
			t.Errorf("the agent did not get %q:\n%s", want, said)
		}
	}
	if strings.Count(followed, "step ") != seconds {
		t.Errorf("the owner did not get each step once:\n%s", followed)
	}
	g.prints(t, Owner, `aactl list --all --json | jq -r '[.[].state] | join(" ")'`, strings.TrimSpace(strings.Repeat("applied ", 7)))
	if p := github.Pulls(); len(p) != 1 || p[0].State != "MERGED" || len(p[0].Comments) != 1 || p[0].Commit != f.Git(t, "site", "rev-parse orders") {
		t.Errorf("the pull requests are %+v", p)
	}

	seen := said + followed + g.Must(t, Owner, "cat seen 2>/dev/null || :")
	for _, secret := range []string{WriteToken, recipetest.GitHubToken, queryPassword, migratePassword, cluster.Token, deployKey} {
		if before, _, found := strings.Cut(seen, secret); found {
			t.Errorf("the agent reads a secret, after %q", before[max(len(before)-200, 0):])
		}
	}
}

// startGitHub makes the mock answer for api.github.com on the machine's loopback, which is its only network.
func startGitHub(t *testing.T, g installedGate, f *Forge) *recipetest.GitHub {
	github := &recipetest.GitHub{T: t, Resolve: func(branch string) string {
		commit, _ := g.Command(GitAccount, "git", "-C", f.Path("site"), "rev-parse", "-q", "--verify", "refs/heads/"+branch).Output()
		return strings.TrimSpace(string(commit))
	}}
	certificate, key := recipetest.Certificate(t, "api.github.com")
	pair, err := tls.X509KeyPair(certificate, key)
	daemontest.Must(t, err)
	server := &httptest.Server{Listener: g.ListenOn(t, "443"), Config: &http.Server{Handler: github}, TLS: &tls.Config{Certificates: []tls.Certificate{pair}}}
	server.StartTLS()
	t.Cleanup(server.Close)
	g.Must(t, Root, "echo 127.0.0.1 api.github.com >>/etc/hosts; echo '"+string(certificate)+"' >>/etc/ssl/certs/ca-certificates.crt")
	return github
}

// startCluster gives the machine kubectl, a port that leads to an API server, and the owner's file agent.kubeconfig.
func startCluster(t *testing.T, g installedGate) *recipetest.Cluster {
	cluster, listener := recipetest.StartCluster(t), g.Listen(t)
	t.Cleanup(func() { listener.Close() })
	go func() {
		for {
			inside, err := listener.Accept()
			if err != nil {
				return
			}
			go relay(inside, cluster.Address)
		}
	}()
	g.Copy(t, "/usr/local/bin/kubectl", 0o755, recipetest.Tool(t, "kubectl"))
	g.Must(t, Owner, "echo '"+cluster.Kubeconfig(listener.Addr().String(), cluster.Token)+"' >agent.kubeconfig")
	return cluster
}

// relay leaves its errors for the client to report.
func relay(client net.Conn, address string) {
	defer client.Close()
	server, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	defer server.Close()
	go func() { _, _ = io.Copy(client, server) }()
	_, _ = io.Copy(server, client)
}

// startPostgres starts Debian's server, with the database and the roles that the recipe describes.
func startPostgres(t *testing.T, g installedGate) {
	g.Must(t, Root, "systemctl start postgresql")
	g.Must(t, "postgres", fmt.Sprintf("createdb shop; psql -v ON_ERROR_STOP=1 shop <<<\"%s ALTER ROLE agent_query PASSWORD '%s'; ALTER ROLE agent_migrate PASSWORD '%s'\"",
		strings.Join(recipetest.Documented(t, "postgres", "CREATE ", "GRANT ", "ALTER "), "\n"), queryPassword, migratePassword))
}
