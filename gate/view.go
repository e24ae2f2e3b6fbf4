package gate

// MaxPage is the most proposals in one page.
const MaxPage = 200

// View is a proposal with what its kind tells about it.
type View struct {
	Proposal
	Content
}

// Page is part of a list.
type Page struct {
	Views []View
	// Next is the Before of the following page, or zero after the last.
	Next int64
}

// standing returns a proposal as it stands now. A claim made just before the deadline may still be
// on its way to the disk, so one that looks overdue is read again behind it: "expired" must stay true.
func (g *Gate) standing(id string) (Proposal, error) {
	p, err := g.store.Proposal(id)
	if err != nil || !p.overdue(now()) {
		return p, err
	}
	// This only waits its turn. A store that takes no write has no claim under way either.
	_ = g.store.Update(func(Tx) error { return nil })
	p, err = g.store.Proposal(id)
	return p.At(now()), err
}

// view passes an error through, so that it can wrap any call that returns a proposal.
func (g *Gate) view(p Proposal, err error) (View, error) {
	if err != nil {
		return View{}, err
	}
	return g.present(p, g.attachment)
}

func (g *Gate) present(p Proposal, load func(Stored) ([]byte, error)) (View, error) {
	kind, err := g.kind(p.Kind)
	if err != nil {
		return View{}, err
	}
	content, err := kind.Present(p, load)
	if p.Code == CodeRestored {
		// A kind would take this for a deadline that passed, and advise asking again.
		content.Next = "This was open in a backup that was restored, and may have been carried out since; stop, and ask the owner what they want."
	}
	return View{p, content}, err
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
		page.Next = found[limit-1].Seq()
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
