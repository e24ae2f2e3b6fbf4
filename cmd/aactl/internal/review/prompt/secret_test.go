package prompt

import (
	"strings"
	"testing"

	"github.com/creack/pty"
)

// typist types its keys once the question is on the screen.
type typist func()

func (start typist) Write(p []byte) (int, error) {
	if strings.Contains(string(p), "Key: ") {
		go start()
	}
	return len(p), nil
}

func TestSecretIsWholeOrRefused(t *testing.T) {
	for typed, fits := range map[string]bool{strings.Repeat("k", 4095): true, strings.Repeat("k", 5000): false, "first\rsecond": false} {
		master, tty, err := pty.Open()
		if err != nil {
			t.Fatal(err)
		}
		defer master.Close()
		defer tty.Close()
		got, err := Secret(tty, typist(func() { _, _ = master.WriteString(typed + "\r") }), "Key")
		if fits && (err != nil || got != typed) || !fits && (err == nil || !strings.Contains(err.Error(), "=@FILE")) {
			t.Errorf("of %d characters, got %d and %v", len(typed), len(got), err)
		}
	}
}
