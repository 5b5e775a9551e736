package retry

import (
	"cmp"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/hashicorp/go-retryablehttp"
)

// Config sets how hard a client tries. A zero field means its default.
type Config struct {
	// Attempts is the most tries of one request, the first included: 5.
	Attempts int
	// MinWait and MaxWait bound the backoff, which doubles: 100 ms and 10 s.
	MinWait, MaxWait time.Duration
	// MaxRetryAfter is the longest Retry-After that is waited for: 2 minutes.
	// A longer one ends the call with the agent's error.
	MaxRetryAfter time.Duration
	// Budget is how many retries an agent gets each second, over all requests,
	// and a tenth of its burst: 10.
	Budget int
	// ResendUnknown also repeats a send that may have arrived. A2A promises no
	// deduplication, so the agent may then do the work twice.
	ResendUnknown bool
}

// Backoff returns the wait after a read's nth failure in a row, from zero: a
// jittered doubling, or the Retry-After in err if that is longer. Again is false if
// err isn't transient, the attempts are used up, or Retry-After asks too much.
func (c Config) Backoff(n int, err error) (wait time.Duration, again bool) {
	var asked time.Duration
	var says interface{ RetryDelay() time.Duration }
	if errors.As(err, &says) {
		asked = says.RetryDelay()
	}
	wait = retryablehttp.DefaultBackoff(cmp.Or(c.MinWait, 100*time.Millisecond), cmp.Or(c.MaxWait, 10*time.Second), n, nil)
	again = Transient(err) && n+1 < cmp.Or(c.Attempts, 5) && asked <= cmp.Or(c.MaxRetryAfter, 2*time.Minute)
	return max(wait/2+rand.N(wait/2+1), asked), again
}
