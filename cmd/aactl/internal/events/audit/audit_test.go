package audit

import (
	"strings"
	"testing"
	"time"

	"agentapprovals/gate"
)

func TestFollow(t *testing.T) {
	at := gate.Head{Seq: 4, Hash: "before"}
	good := gate.Event{Seq: 5, Type: gate.EventApproved}
	good.Hash = good.Sum(at.Hash)
	if w := (walk{Report: Report{Head: at}}); !w.follow(good) || w.Head != (gate.Head{Seq: 5, Hash: good.Hash}) {
		t.Errorf("a good event gives %+v", w.Report)
	}

	changed, grafted, late := good, good, good
	changed.Type = gate.EventRejected
	grafted.Hash = grafted.Sum("another chain")
	late.Seq++
	late.Hash = late.Sum(at.Hash)
	for _, e := range []gate.Event{changed, grafted, late} {
		if w := (walk{Report: Report{Head: at}}); w.follow(e) || w.Fault.Seq != 5 {
			t.Errorf("%+v gives %+v, want a break at event 5", e, w.Fault)
		}
	}
}

func TestParseTime(t *testing.T) {
	now := time.Date(2026, 3, 10, 12, 0, 0, 0, time.FixedZone("east", 2*3600))
	for text, want := range map[string]string{
		"2h": "03-10 10:00:00", "90m ago": "03-10 10:30:00", "3d": "03-07 12:00:00", "1w1d1.5h": "03-02 10:30:00",
		"today": "03-10 00:00:00", "Yesterday": "03-09 00:00:00", "2026-03-01": "03-01 00:00:00",
		" 2026-03-01 14:30\r\n": "03-01 14:30:00", "2026-03-01T14:30:05": "03-01 14:30:05",
		"2026-03-01T14:30:05.25Z": "03-01 16:30:05", "2026-03-01 14:30:05-01:00": "03-01 17:30:05",
	} {
		got, err := ParseTime(text, now)
		if err != nil || got.In(now.Location()).Format("01-02 15:04:05") != want {
			t.Errorf("%q gives %v, %v; want %s", text, got, err, want)
		}
	}
	for _, text := range []string{"", "5", "-2h", "d", "3days", "2026-02-30", "03/01/2026", strings.Repeat("9", 30) + "h"} {
		if got, err := ParseTime(text, now); err == nil {
			t.Errorf("%q gives %v", text, got)
		}
	}
}
