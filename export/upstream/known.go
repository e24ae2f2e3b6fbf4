package upstream

import (
	"context"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"agentapprovals/export/upstream/wire"
	"agentapprovals/gate/plan"
)

// busyWait is how long a running server gets to list its tools before the last list takes their place.
const busyWait = 2 * time.Second

// Catalog implements plan.Server.
func (s *Server) Catalog(ctx context.Context, atOnce bool) (plan.Catalog, error) {
	var last *catalog
	if atOnce && s.pool.Address.IsMCP() {
		last = s.pool.known()
	}
	if last != nil && s.listed() == nil {
		return last.Catalog, nil
	} else if last != nil {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, busyWait)
		defer cancel()
	}
	now, err := s.catalog(ctx, true)
	switch {
	case err == nil:
		return now.Catalog, nil
	case last != nil:
		return last.Catalog, nil
	}
	return plan.Catalog{}, err
}

// Known implements plan.Server.
func (s *Server) Known() map[string]plan.Tool {
	if last := s.pool.known(); last != nil {
		return last.Tools
	}
	return nil
}

// savedList is what Pool.File holds. It is of no use once the address has changed.
type savedList struct {
	Address  string        `json:"address"`
	Response wire.Response `json:"response"`
}

// known returns the last list that any of the servers gave, in this run of the daemon or an earlier one, or nil.
func (p *Pool) known() *catalog {
	p.load.Do(func() {
		var saved savedList
		if text, err := os.ReadFile(p.File); err == nil && json.Unmarshal(text, &saved) == nil && saved.Address == p.Address.Digest() {
			last, _ := p.compile(saved.Response, nil) // The file is only a cache.
			p.mu.Lock()
			defer p.mu.Unlock()
			p.last = last
		}
	})
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.last
}

// remember makes next, which was compiled from r, the known list.
func (p *Pool) remember(next *catalog, r wire.Response) {
	p.mu.Lock()
	// After an upgrade, an agent whose server still runs the old version must not hide the change.
	for _, s := range p.servers {
		if c := s.listed(); c != nil && len(c.changed()) > 0 && len(next.changed()) == 0 {
			p.mu.Unlock()
			return
		}
	}
	last := p.last
	if p.last = next; p.File != "" && (last == nil || !slices.Equal(last.pins, next.pins) || !reflect.DeepEqual(last.Features, next.Features)) {
		// Without the file, the first list after a restart waits for the server.
		text, _ := wire.Encode(savedList{p.Address.Digest(), r})
		_, _ = os.MkdirAll(filepath.Dir(p.File), 0o700), os.WriteFile(p.File, text, 0o600)
	}
	p.mu.Unlock()
	if changed := next.changed(); len(changed) > 0 && p.Warn != nil && (last == nil || !slices.Equal(last.changed(), changed)) {
		p.Warn()
	}
}
