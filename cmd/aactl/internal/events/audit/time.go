package audit

import (
	"errors"
	"strings"
	"time"

	"agentapprovals/daemon/api"
)

// ParseTime reads a moment as people type it: an age, a day, a date and time in now's zone, or RFC 3339.
func ParseTime(text string, now time.Time) (time.Time, error) {
	text = strings.ToLower(strings.TrimSpace(text))
	year, month, day := now.Date()
	switch text {
	case "now":
		return now, nil
	case "today":
		return time.Date(year, month, day, 0, 0, 0, 0, now.Location()), nil
	case "yesterday":
		return time.Date(year, month, day-1, 0, 0, 0, 0, now.Location()), nil
	}
	if age, err := api.ParseDuration(strings.TrimSuffix(text, " ago")); err == nil && age >= 0 {
		return now.Add(-age), nil
	}
	stamp := strings.ToUpper(strings.Replace(text, " ", "T", 1))
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04Z07:00", "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly} {
		if at, err := time.ParseInLocation(layout, stamp, now.Location()); err == nil {
			return at, nil
		}
	}
	return time.Time{}, errors.New(`give an age such as 2h or 3d, a date such as 2026-03-01 or "2026-03-01 14:30", or RFC 3339`)
}
