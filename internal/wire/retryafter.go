package wire

import (
	"errors"
	"net/http"
	"strconv"
	"time"
)

// ParseRetryAfter returns the wait in a Retry-After header: seconds, or a date in
// any of HTTP's three forms (RFC 9110, section 10.2.3). Anything else is none.
func ParseRetryAfter(header string) time.Duration {
	// A number that is too large comes back as the largest, whose nanoseconds still fit.
	if seconds, err := strconv.ParseUint(header, 10, 32); err == nil || errors.Is(err, strconv.ErrRange) {
		return time.Duration(seconds) * time.Second
	}
	if date, err := http.ParseTime(header); err == nil {
		return max(time.Until(date), 0)
	}
	return 0
}
