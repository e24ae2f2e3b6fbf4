package gate

// MaxPage is the most proposals in one page.
const MaxPage = 200

// View is a proposal with what its kind tells about it.
type View struct {
	Proposal
	Content
	// Queued is whether it is approved, and waits for its turn.
	Queued bool
}

// Page is part of a list.
type Page struct {
	Views []View
	// Next is the Before of the following page, or zero after the last.
	Next int64
}

// standing returns a proposal as it stands now. A claim made just before the deadline may not have
// committed yet, so a proposal that looks overdue is read again after the writer is free.
func (g *Gate) standing(id string) (Proposal, error) {
	p, err := g.store.Proposal(id)
	if err != nil || !p.overdue(now()) {
		return p, err
	}
	// If this fails, no claim can have been committed either.
	_ = g.store.Update(UseReserve, func(Tx) error { return nil })
	p, err = g.store.Proposal(id)
	return p.At(now()), err
}

// view passes an error through, so that it can wrap any call that returns a proposal.
func (g *Gate) view(p Proposal, err error) (View, error) {
	if err != nil {
		return View{}, err
	}
	return g.present(p, g.load)
}

func (g *Gate) present(p Proposal, load Loader) (View, error) {
	kind, err := g.kind(p.Kind)
	if err != nil {
		return View{}, err
	}
	if p.Redacted {
		load = nil
	}
	content, err := kind.Present(p, load)
	switch {
	case p.Code == CodeRestored:
		// A kind would take this for a deadline that passed, and advise asking again.
		content.Next = "This was open in a backup that was restored, and may have been carried out since; stop, and ask the owner what they want."
	case p.Redacted:
		content.Next = "This is closed, and the owner has removed its content; do not act on it, and ask the owner before you propose it again."
	case p.State == Withdrawn:
		content.Next = "You took this back, so nothing was done; propose it again only if it is wanted after all."
	}
	return View{p, content, g.queued(p)}, err
}

func (g *Gate) queued(p Proposal) bool {
	_, queues := g.policy.Load().Kinds[p.Kind].(QueuedEffect)
	return queues && p.State == Approved
}

// waiting reports whether an answer or an outcome is still to come.
func (g *Gate) waiting(p Proposal) bool {
	return p.State == Pending || p.State == Running || g.queued(p)
}

func (g *Gate) page(q Query) (Page, error) {
	limit := min(max(q.Limit, 1), MaxPage)
	q.Limit = limit + 1
	found, err := g.store.Proposals(q)
	if err != nil {
		return Page{}, err
	}
	var page Page
	if len(found) > limit {
		found = found[:limit]
		page.Next = found[limit-1].Seq
	}
	at := now()
	for _, p := range found {
		if p = p.At(at); q.State != "" && p.State != q.State {
			continue
		}
		v, err := g.present(p, nil)
		if err != nil {
			return Page{}, err
		}
		page.Views = append(page.Views, v)
	}
	return page, nil
}
