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

// Limits is a trust.Limits.
type Limits struct {
	CardBytes, ReplyBytes, TaskBytes      int64
	JSONDepth, ChainLinks, CardSignatures int
}

// WithDefaults fills in the fields that are not set.
func (l Limits) WithDefaults() Limits {
	return Limits{
		CardBytes:      cmp.Or(max(l.CardBytes, 0), 1<<20),
		ReplyBytes:     cmp.Or(max(l.ReplyBytes, 0), 64<<20),
		TaskBytes:      cmp.Or(max(l.TaskBytes, 0), 256<<20),
		JSONDepth:      cmp.Or(max(l.JSONDepth, 0), 128),
		ChainLinks:     cmp.Or(max(l.ChainLinks, 0), 8),
		CardSignatures: cmp.Or(max(l.CardSignatures, 0), 8),
	}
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
