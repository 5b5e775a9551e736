package machine

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/internal/digest"
	"github.com/a2agate/a2agate/internal/wire"
	"github.com/a2agate/a2agate/retry"
	"github.com/a2agate/a2agate/streaming"
	"github.com/a2agate/a2agate/task"
	"github.com/a2agate/a2agate/trust"
)

// inDoubt reports whether the last message may have arrived, with no sign that it did.
func (m *Machine) inDoubt() bool {
	r := &m.record
	if len(r.Requests) == 0 || m.State() >= task.StateUnjudged {
		return false
	}
	return m.ID() == "" || r.Requests[len(r.Requests)-1].Uncertain && (r.Unanswered || r.Lost)
}

// keyHolds reports whether the agent would still know the last message by its key.
func (m *Machine) keyHolds() bool {
	return m.record.Key != "" && m.inDoubt() && m.at.Now.Before(m.record.RepeatUntil)
}

// mustRecover reports whether a message's lost answer can be got by other means than following.
func (m *Machine) mustRecover() bool {
	return m.stream == nil && m.inDoubt() && (m.ID() == "" || m.unconfirmed != nil && m.keyHolds())
}

// recoverAnswer sends a keyed message again, for as long as an outage may last.
// Failing that, it looks for the task that a first message may have begun.
func (m *Machine) recoverAnswer(c *Call) Action {
	repeats := m.unconfirmed != nil && m.keyHolds() && !c.repeatsOver
	switch {
	case m.at.Stopped != nil && m.ID() != "":
		return c.finish(m.at.Stopped)
	case m.at.Stopped != nil && errors.Is(c.lostBy, m.at.Stopped):
		return c.finish(m.deliveryUnknown(c.lostBy))
	case m.at.Stopped != nil:
		return c.finish(m.deliveryUnknown(errors.Join(m.at.Stopped, c.lostBy)))
	case repeats && !c.rested:
		return Sleep{Least: m.turn.backoff}
	case repeats:
		c.send = m.unconfirmed
		return m.deliver(c)
	case m.ID() == "":
		return m.search(c)
	}
	return c.finish(m.deliveryUnknown(c.lostBy))
}

// search is a call's look through the agent's listings.
type search struct {
	round, pages, failures int
	until                  time.Time
	token                  string
	found                  []a2a.TaskInfo
}

// searchWaits come before each round: a request that was delayed may yet arrive.
var searchWaits = [...]time.Duration{0, 250 * time.Millisecond, 750 * time.Millisecond, 2 * time.Second}

const (
	searchTime     = 15 * time.Second
	searchFailures = 3 // each of which is a read that has had all of its attempts
	searchPages    = 20
	searchPageSize = 100 // the most that A2A allows
)

func (m *Machine) search(c *Call) Action {
	s := &c.search
	if s.until.IsZero() {
		s.until = m.at.Now.Add(searchTime)
	}
	switch {
	case !m.at.Lists || s.round >= len(searchWaits) || !m.at.Now.Before(s.until) || m.firstContent() == "":
		return c.finish(m.deliveryUnknown(c.lostBy))
	case s.pages == 0 && !c.rested:
		return Sleep{Least: searchWaits[s.round]}
	}
	// All rounds but the last trust the agent's clock. A busy agent's listing is then
	// short, and doesn't use up the time that a late request needs to show.
	since := m.record.FirstSent.Add(-time.Second)
	if s.round == len(searchWaits)-1 {
		since = since.Add(-m.config.Skew)
	}
	filter := &a2a.ListTasksRequest{
		ContextID: m.view.Info.ContextID, StatusTimestampAfter: &since, PageSize: searchPageSize, PageToken: s.token,
	}
	return Request{Request: &wire.Request{Op: wire.ListTasks, List: filter, PageToken: s.token}, Timeout: s.until.Sub(m.at.Now)}
}

// firstContent returns the digest of the first message, or "" if that isn't known.
func (m *Machine) firstContent() string {
	r := &m.record
	if r.Content == "" && r.Requests[0].Digest == "" && r.first != nil {
		r.Content, _ = digest.Request(r.first) // without one, there is no search
	}
	return cmp.Or(r.Requests[0].Digest, r.Content)
}

// observeListing takes the one task whose history has the first message. None, or
// several, prove nothing.
func (m *Machine) observeListing(c *Call, seen Observation) {
	s := &c.search
	for _, listed := range seen.Tasks {
		if listed.ID != "" && !slices.Contains(s.found, listed.TaskInfo()) && slices.ContainsFunc(listed.History, m.isFirstMessage) {
			s.found = append(s.found, listed.TaskInfo())
		}
	}
	if seen.Err != nil {
		s.failures++
	} else {
		s.token, s.pages = seen.NextPageToken, s.pages+1
	}
	// Elsewhere a 500 is left to the caller, who has the task's id. Here it would cost the task.
	answer, answered := errors.AsType[*wire.Error](seen.Err)
	mayPass := retry.Transient(seen.Err) || answered && answer.HTTPStatus == http.StatusInternalServerError
	switch over := s.failures >= searchFailures || seen.Err != nil && !mayPass || !m.at.Now.Before(s.until); {
	case len(s.found) > 1 || over && len(s.found) == 0:
		s.round = len(searchWaits)
	case !over && seen.Err != nil: // the same page is asked for again
	case !over && s.token != "" && s.pages < searchPages:
	case len(s.found) == 0:
		s.round, s.pages, s.token = s.round+1, 0, ""
	case m.accept(c, m.Identify(s.found[0])):
		m.record.unnamed = true
		m.markArrived()
		m.markGap()
	}
}

func (m *Machine) isFirstMessage(said *a2a.Message) bool {
	if said.ID != m.record.Requests[0].MessageID || said.Role == a2a.MessageRoleAgent {
		return false
	}
	sum, _ := digest.Request(said)
	return sum == m.firstContent()
}

func (m *Machine) deliveryUnknown(cause error) error {
	var last streaming.Request
	if n := len(m.record.Requests); n > 0 {
		last = m.record.Requests[n-1]
	}
	lacking := "no task id came back"
	if m.ID() != "" {
		lacking = "the task shows no sign of it"
	}
	return &trust.Error{
		Code: trust.DeliveryUnknown, Agent: m.record.Agent, TaskID: m.ID(), Err: cause,
		Message: fmt.Sprintf("message %.100q may have arrived, and %s", last.MessageID, lacking),
		Hint:    "wait on the task again, or find out from the agent before sending it again, or the work may be done twice",
	}
}
