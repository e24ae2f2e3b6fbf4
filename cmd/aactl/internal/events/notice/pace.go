package notice

import "time"

const (
	firstGap = 3 * time.Second
	lastGap  = 5 * time.Minute
)

// pace spaces notifications ever further apart while the owner does not react to them.
type pace struct {
	last time.Time
	gap  time.Duration
}

func (p *pace) next() time.Time { return p.last.Add(p.gap) }

func (p *pace) sent(now time.Time) {
	if calm := now.Sub(p.next()) > lastGap; calm {
		p.gap = 0
	}
	p.last, p.gap = now, min(max(3*p.gap, firstGap), lastGap)
}

// relax starts afresh, for an owner who is at work.
func (p *pace) relax() { p.gap = min(p.gap, firstGap/3) }
