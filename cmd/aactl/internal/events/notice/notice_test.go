package notice

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/godbus/dbus/v5"

	"agentapprovals/gate"
)

func TestPaceSlowsAFloodAndRecovers(t *testing.T) {
	var p pace
	start, sent := time.Now(), 0
	for now := start; now.Sub(start) < time.Hour; now = p.next() {
		p.sent(now)
		sent++
	}
	if sent != 16 {
		t.Errorf("an hour's flood gave %d notices", sent)
	}
	calm := p
	calm.sent(p.next().Add(time.Hour))
	p.relax()
	if p.sent(p.next()); p.gap != firstGap || calm.gap != firstGap {
		t.Errorf("the gap is %s after a decision and %s after a calm", p.gap, calm.gap)
	}
}

func TestDismissedNoticeReturnsOnlyForNews(t *testing.T) {
	n := notifier{board: board{"a": {seen: true}, "b": {seen: true}}, desktop: desktop{id: 7}, shown: 2}
	n.board.apply(gate.Event{Type: gate.EventExpired, ProposalID: "a", State: gate.Expired})
	for _, id := range []uint32{8, 7} {
		n.desktop.hear(&dbus.Signal{Name: service + ".NotificationClosed", Body: []any{id, uint32(2)}})
		if n.stale() != (id != 7) {
			t.Errorf("after notification %d closed, stale is %t", id, n.stale())
		}
	}
	if n.board.apply(gate.Event{Type: gate.EventRenewed, ProposalID: "a", State: gate.Pending}); !n.stale() {
		t.Error("a renewal is no news")
	}
}

func TestMessageIsBounded(t *testing.T) {
	b := board{}
	for i := range 50 {
		b[fmt.Sprint(i)] = &item{agent: fmt.Sprint("bot", i), state: gate.Pending, title: strings.Repeat("a\nRun: evil ", 100)}
	}
	if body := b.message().body; strings.Count(body, "\n") != maxAgents+1 || len(body) > 1000 || !strings.Contains(body, "50 agents") {
		t.Errorf("got %q", body)
	}
}
