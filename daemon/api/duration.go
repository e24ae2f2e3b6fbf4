package api

import (
	"fmt"
	"time"

	"github.com/xhit/go-str2duration/v2"
)

// ParseDuration reads a length of time as every config key and flag spells it: Go's units, d for days and w for weeks.
func ParseDuration(text string) (time.Duration, error) {
	d, err := str2duration.ParseDuration(text)
	if err != nil {
		return 0, fmt.Errorf(`%q is not a length of time; write it like "45s", "30m", "8h", "2d" or "1w"`, text)
	}
	return d, nil
}
