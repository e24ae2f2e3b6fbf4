package notice

import "time"

const (
	firstGap = 3 * time.Second
	lastGap  = 5 * time.Minute
)

// backoff spaces notifications ever further apart while the owner does not react to them.
type backoff struct {
	last time.Time
	gap  time.Duration
}

func (p *backoff) next() time.Time { return p.last.Add(p.gap) }

func (p *backoff) sent(now time.Time) {
	if idle := now.Sub(p.next()) > lastGap; idle {
		p.gap = 0
	}
	p.last, p.gap = now, min(max(3*p.gap, firstGap), lastGap)
}

// reset shortens the gap again, because the owner has reacted.
func (p *backoff) reset() { p.gap = min(p.gap, firstGap/3) }
