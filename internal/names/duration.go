package names

import (
	"fmt"
	"time"
)

// CheckDuration accepts zero, which means unset, and least to most. A most of zero is no limit.
func CheckDuration(field string, d, least, most time.Duration) error {
	if d == 0 || (d >= least && (most == 0 || d <= most)) {
		return nil
	}
	problem := fmt.Sprintf("%v is not at least %s", d, spell(least))
	if most != 0 {
		problem = fmt.Sprintf("%v is outside the range of %s to %s", d, spell(least), spell(most))
	}
	if d > 0 && d < time.Millisecond {
		problem += fmt.Sprintf("; a time.Duration counts nanoseconds, so did you mean %d * time.Second?", int64(d))
	}
	return Invalid(field, problem)
}

// CheckFuture accepts the zero time, which means unset, and any that has yet to come.
func CheckFuture(field string, t time.Time) error {
	if t.IsZero() || time.Until(t) > 0 {
		return nil
	}
	return Invalid(field, t.Format(time.RFC3339)+" has passed")
}

func spell(d time.Duration) string {
	const day = 24 * time.Hour
	switch {
	case d > day && d%day == 0:
		return fmt.Sprintf("%d days", d/day)
	case d > time.Minute && d%time.Minute == 0:
		return fmt.Sprintf("%d minutes", d/time.Minute)
	}
	return d.String()
}
