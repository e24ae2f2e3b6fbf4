//go:build recipes || system

package recipetest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
)

// GitHubToken is the one token that GitHub takes.
const GitHubToken = "github_pat_made_up_5Tq8Zr3Lw"

// PullRequest has the fields of GitHub's that the tests care about.
type PullRequest struct {
	ID     string `json:"id"`
	URL    string `json:"url"`
	Number int    `json:"number"`
	State  string `json:"state"`
	Title  string `json:"title"`
	Body   string `json:"body"`
	Head   string `json:"headRefName"`
	Commit string `json:"headRefOid"`
	Base   string `json:"baseRefName"`

	Comments    []string `json:"-"`
	MergeMethod string   `json:"-"`
}

// GitHub is a mock of as much of GitHub's API as the recipe uses, for the repository me/site.
// A request for any other host or repository fails the test.
type GitHub struct {
	T testing.TB
	// Resolve returns the commit that a branch is at, or nothing if there is no such branch.
	Resolve func(branch string) string

	mu    sync.Mutex
	pulls []PullRequest
}

// Pulls returns the pull requests, which are numbered from 1.
func (g *GitHub) Pulls() []PullRequest {
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.Clone(g.pulls)
}

// Change changes a pull request, as someone on the website would.
func (g *GitHub) Change(number int, change func(*PullRequest)) {
	g.mu.Lock()
	defer g.mu.Unlock()
	change(&g.pulls[number-1])
}

func (g *GitHub) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	g.mu.Lock()
	defer g.mu.Unlock()
	w.Header().Set("Content-Type", "application/json")
	commits, isComparison := strings.CutPrefix(r.URL.Path, "/repos/me/site/compare/")
	switch {
	case r.Host != "api.github.com":
		g.unexpected(w, r.Host+r.URL.Path)
	case r.Header.Get("Authorization") != "token "+GitHubToken:
		http.Error(w, `{"message":"Bad credentials"}`, http.StatusUnauthorized)
	case r.URL.Path == "/graphql":
		g.serveGraphQL(w, r)
	case r.URL.Path == "/repos/me/site/actions/runs":
		fmt.Fprintf(w, `{"workflow_runs":[{"name":%q,"status":"completed","conclusion":"failure"}]}`, "CI of "+r.FormValue("head_sha"))
	case isComparison && strings.HasSuffix(r.Header.Get("Accept"), ".diff"):
		w.Header().Set("Content-Type", "text/plain")
		fmt.Fprintf(w, "--- a/README.md\n+++ b/README.md\n@@ -0,0 +1 @@\n+the change %s\n", commits)
	case isComparison:
		if _, head, _ := strings.Cut(commits, "..."); g.Resolve(head) != "" {
			fmt.Fprintf(w, `{"commits":[{"sha":%q,"commit":{"message":"A subject\n\nA body"}}]}`, g.Resolve(head))
		} else {
			w.WriteHeader(http.StatusNotFound)
			fmt.Fprint(w, `{"message":"Not Found"}`)
		}
	default:
		g.unexpected(w, r.URL.Path)
	}
}

func (g *GitHub) unexpected(w http.ResponseWriter, request string) {
	g.T.Errorf("gh sent an unexpected request: %s", request)
	w.WriteHeader(http.StatusNotFound)
}

type variables struct {
	Owner, Repo, Name      string
	Number                 int `json:"pr_number"`
	State                  []string
	HeadBranch, BaseBranch string
	Input                  struct {
		Title, Body, HeadRefName, BaseRefName                  string
		SubjectID, PullRequestID, ExpectedHeadOid, MergeMethod string
	}
}

var operationName = regexp.MustCompile(`(?:query|mutation) (\w+)`)

func (g *GitHub) serveGraphQL(w http.ResponseWriter, r *http.Request) {
	var request struct {
		Query     string
		Variables variables
	}
	err := json.NewDecoder(r.Body).Decode(&request)
	v, operation := request.Variables, operationName.FindStringSubmatch(request.Query)
	if err != nil || operation == nil || v.Owner != "" && v.Owner+"/"+cmp.Or(v.Repo, v.Name) != "me/site" {
		g.unexpected(w, fmt.Sprintf("%+v", request))
	} else if data, err := g.answer(operation[1], v); err != nil {
		fmt.Fprintf(w, `{"errors":[{"message":%q}]}`, err)
	} else if data == "" {
		g.unexpected(w, request.Query)
	} else {
		fmt.Fprintf(w, `{"data":%s}`, data)
	}
}

// checks are those of every pull request: one has failed, and one still runs.
const checks = `"statusCheckRollup":{"nodes":[{"commit":{"statusCheckRollup":{"contexts":{"nodes":[
	{"__typename":"CheckRun","name":"test","status":"COMPLETED","conclusion":"FAILURE"},
	{"__typename":"StatusContext","context":"lint","state":"PENDING"}]}}}}]}`

// answer returns an operation's data, or nothing if the mock does not know it.
func (g *GitHub) answer(operation string, v variables) (string, error) {
	switch operation {
	case "PullRequest_fields", "PullRequest_fields2": // These ask for optional features.
		return "{}", nil
	case "RepositoryInfo":
		return `{"repository":{"id":"site","name":"site","owner":{"login":"me"},"viewerPermission":"WRITE","defaultBranchRef":{"name":"main"}}}`, nil
	case "PullRequestList", "PullRequestForBranch":
		return `{"repository":{"pullRequests":{"nodes":` + encode(slices.DeleteFunc(slices.Clone(g.pulls), func(p PullRequest) bool {
			return v.State != nil && !slices.Contains(v.State, p.State) || cmp.Or(v.HeadBranch, p.Head) != p.Head || cmp.Or(v.BaseBranch, p.Base) != p.Base
		})) + `}}}`, nil
	case "PullRequestCreate":
		id := strconv.Itoa(len(g.pulls) + 1)
		p := PullRequest{
			ID: id, URL: "https://github.com/me/site/pull/" + id, Number: len(g.pulls) + 1, State: "OPEN",
			Title: v.Input.Title, Body: v.Input.Body, Head: v.Input.HeadRefName, Commit: g.Resolve(v.Input.HeadRefName), Base: v.Input.BaseRefName,
		}
		g.pulls = append(g.pulls, p)
		return `{"createPullRequest":{"pullRequest":` + encode(p) + `}}`, nil
	case "PullRequestByNumber", "CommentCreate", "PullRequestMerge":
		return g.answerForPull(operation, v)
	}
	return "", nil
}

func (g *GitHub) answerForPull(operation string, v variables) (string, error) {
	id := cmp.Or(v.Input.SubjectID, v.Input.PullRequestID, strconv.Itoa(v.Number))
	i := slices.IndexFunc(g.pulls, func(p PullRequest) bool { return p.ID == id })
	if i < 0 {
		return "", fmt.Errorf("there is no pull request %s", id)
	}
	switch p := &g.pulls[i]; {
	case operation == "PullRequestByNumber":
		return `{"repository":{"pullRequest":{"mergeStateStatus":"CLEAN",` + checks + "," + encode(p)[1:] + `}}`, nil
	case operation == "CommentCreate":
		p.Comments = append(p.Comments, v.Input.Body)
		return `{"addComment":{"commentEdge":{"node":{"url":"` + p.URL + `#comment"}}}}`, nil
	case v.Input.ExpectedHeadOid != p.Commit:
		return "", fmt.Errorf("the head is not at %q", v.Input.ExpectedHeadOid)
	default:
		p.State, p.MergeMethod = "MERGED", v.Input.MergeMethod
		return `{"mergePullRequest":{"clientMutationId":""}}`, nil
	}
}

func encode(value any) string {
	text, _ := json.Marshal(value) // Pull requests always encode.
	return string(text)
}
