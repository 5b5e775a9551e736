package check

import (
	"cmp"
	"slices"
	"time"
)

// Level is a trust.Assurance.
type Level string

// The levels, strictest first.
const (
	Artifacts Level = "artifacts"
	Card      Level = "card"
	Transport Level = "transport"
)

// AtLeast reports whether l is as strict as least. Any level meets an empty
// least, and none meets a misspelt one.
func (l Level) AtLeast(least Level) bool {
	rising := []Level{Transport, Card, Artifacts}
	needed := slices.Index(rising, cmp.Or(least, Transport))
	return needed >= 0 && slices.Index(rising, l) >= needed
}

// Limits is a trust.Limits with its defaults filled in.
type Limits struct {
	CardBytes, ReplyBytes, TaskBytes      int64
	JSONDepth, ChainLinks, CardSignatures int
}

// Settings is what the checks need besides the policy and the time.
type Settings struct {
	Limits Limits
	Skew   time.Duration // the allowed difference between clocks
}

// NewSettings takes a skew as a user gives it: zero for a minute, and negative for none.
func NewSettings(limits Limits, skew time.Duration) Settings {
	return Settings{limits, max(cmp.Or(skew, time.Minute), 0)}
}
