package launch

import "testing"

func TestQueryWatch(t *testing.T) {
	for output, want := range map[string]bool{
		"plain, ě and →\r\n":           false,
		"\x1b[1;38:5:2mok\x1b[m\x1b[K": false,
		"\x1b[6n":                      true,
		"\x1b[0m\x1b[c":                true,
		"\x1b[?4m":                     true,
		"\x1b[1\x1b[6n":                true,
		"\x1b]11;?\a":                  true,
		"\x1bZ":                        true,
		"\u009b6n":                     true,
		"\x05":                         true,
	} {
		for cut := range len(output) {
			var w queryDetector
			w.scan([]byte(output[:cut]))
			w.scan([]byte(output[cut:]))
			if w.seen != want {
				t.Errorf("%q cut at %d: got %v, want %v", output, cut, w.seen, want)
			}
		}
	}
}
