package inbox

import (
	"testing"

	uv "github.com/charmbracelet/ultraviolet"

	"agentapprovals/cmd/aactl/internal/review/barrier"
)

func TestAnAnswerToAnEarlierQueryDoesNotPass(t *testing.T) {
	_, report := new(uv.EventDecoder).Decode([]byte(barrier.Report))
	m := new(model)
	for range 2 {
		m.discardInput()
		m.update(keysPaused(m.barrier.generation))
	}
	for _, want := range []mode{discarding, reading} {
		if m.update(report); m.mode != want {
			t.Errorf("the mode is %d, want %d", m.mode, want)
		}
	}
}
