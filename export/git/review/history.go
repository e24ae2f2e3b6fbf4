package review

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"agentapprovals/export/git/repo"
)

// span is the commits that tip has and base lacks. An empty base lacks them all.
type span struct{ base, tip string }

// history is the commits that one base lacks, by ID.
type history map[string]node

type node struct {
	parents []string
	// rank is lower for a parent than for its child.
	rank int
}

// readHistories returns a history for each base. It asks git once for all the spans that share one,
// and refuses more than limit commits in all.
func (b *builder) readHistories(ctx context.Context, spans []span, limit int) (map[string]history, error) {
	tips := map[string][]string{}
	for _, s := range spans {
		if s.tip != s.base {
			tips[s.base] = append(tips[s.base], s.tip)
		}
	}
	var mu sync.Mutex
	histories, total := map[string]history{}, 0
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(4)
	for base, tips := range tips {
		group.Go(func() error {
			out, err := b.git.Feed(ctx, repo.Revisions(tips, []string{base}), "rev-list", "--stdin", "--parents", "--topo-order", fmt.Sprint("--max-count=", limit+1))
			if err != nil {
				return err
			}
			h := history{}
			for line := range strings.Lines(out) {
				ids := strings.Fields(line)
				h[ids[0]] = node{ids[1:], -len(h)}
			}
			mu.Lock()
			defer mu.Unlock()
			if histories[base], total = h, total+len(h); total > limit {
				return b.commits.err
			}
			return nil
		})
	}
	return histories, group.Wait()
}

// walk returns the commits of h that tip leads to, parents first, and the commits outside h that they rest on.
func (h history) walk(tip string) (ids, boundary []string) {
	seen := map[string]bool{}
	for todo := []string{tip}; len(todo) > 0; todo = todo[1:] {
		id := todo[0]
		if seen[id] {
			continue
		}
		seen[id] = true
		if n, ok := h[id]; ok {
			ids, todo = append(ids, id), append(todo, n.parents...)
		} else {
			boundary = append(boundary, id)
		}
	}
	slices.SortFunc(ids, func(x, y string) int { return h[x].rank - h[y].rank })
	return ids, boundary
}
