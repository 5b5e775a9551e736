package machine

import (
	"slices"

	"github.com/a2agate/a2agate/streaming"
)

// Extends reports whether later lies in the same memory as earlier, and so begins with all of it.
// No entry of a list is ever changed, so that takes no look at them.
func Extends(later, earlier []streaming.Request) bool {
	return len(earlier) == 0 || len(later) >= len(earlier) && &later[0] == &earlier[0]
}

func shared(a, b []streaming.Request) bool { return len(a) == len(b) && Extends(a, b) }

func (m *Machine) find(messageID string) int {
	return slices.IndexFunc(m.record.Requests, func(r streaming.Request) bool { return r.MessageID == messageID })
}

// addRequest copies the list, unless it has the room that markArrived left. Only the
// machine that made that room takes it, and only once, so nobody else has seen it.
func (r *record) addRequest(entry streaming.Request) {
	if !shared(r.roomy, r.Requests) {
		r.roomy = slices.Clip(r.Requests)
	}
	r.Requests, r.roomy = append(r.roomy, entry), nil
}

// markArrived notes that the agent has the last message.
func (m *Machine) markArrived() {
	if r, n := &m.record, len(m.record.Requests); r.Requests[n-1].Uncertain {
		r.roomy = append(make([]streaming.Request, 0, n+1), r.Requests...)
		r.roomy[n-1].Uncertain, r.Requests = false, slices.Clip(r.roomy)
	}
}
