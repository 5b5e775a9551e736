package proxy

import (
	"net/http"
	"time"

	"github.com/a2agate/a2agate/trust/sign/internal/ledger"
)

// clockSlack allows for a Date header and a timestamp that are each to the second, and for a server that caches the first.
const clockSlack = 3 * time.Second

// mayBeEarlier reports whether a task with no history could be one that the agent already had for the message's id.
// A random id is a new one. For any other, the task's date decides, if it has one.
func (d *delivery) mayBeEarlier(first *item) bool {
	dated := ledger.StatusOf(first.Event).Timestamp
	if dated == nil || !d.turn.ChosenID {
		return false
	}
	var ahead time.Duration // the agent's clock, of this one
	if date, err := http.ParseTime(d.passed.Get("Date")); err == nil {
		ahead = date.Sub(d.answeredAt)
	}
	// Local time, in the east, is in the future when it passes for UTC.
	return dated.Before(d.forwardedAt.Add(ahead-clockSlack)) || dated.After(time.Now().Add(ahead+clockSlack))
}
