package ledger

import (
	"fmt"
	"slices"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/internal/digest"
)

const (
	// pendingFor bounds how long a run whose process has died can delay a seal.
	pendingFor = time.Minute
	// questionsKept is how many questions are remembered between two messages.
	questionsKept = 8
	// sealsKept is how many forms of one result have their seals remembered.
	sealsKept = 4
)

// life is one task.
type life struct {
	Tenant  string `json:"tenant,omitempty"`
	Runs    []run  `json:"runs"`
	Expires int64  `json:"expires"` // Unix seconds
	// Began is when it was recorded, in Unix microseconds, if its ids are such as another task may be given, or it has rivals.
	// Keyed, set with it, says that its sender had a key, and so needs its seal.
	Began int64 `json:"began,omitempty"`
	Keyed bool  `json:"keyed,omitempty"`
	// Contested says that a later message has been answered with its ids, and has no life of its own.
	Contested bool `json:"contested,omitempty"`
	// MayBeEarlier says that only a history with its first request can show that the agent didn't have it already.
	MayBeEarlier bool `json:"mayBeEarlier,omitempty"`
	// Rivalry is set until the task is known not to be that of another message with the same id.
	Rivalry *rivalry `json:"rivalry,omitempty"`
	// Joined says that it may have taken a turn that Runs lacks.
	Joined bool `json:"joined,omitempty"`
	// Unwatched says that the task may be asking a question that Runs lacks.
	Unwatched bool `json:"unwatched,omitempty"`
	// KeepsIDs says that its history has been seen to keep a message's id.
	KeepsIDs bool `json:"keepsIds,omitempty"`
	Ended    bool `json:"ended,omitempty"`
	// Spoke says that it has given what may be its answer as a status.
	Spoke bool `json:"spoke,omitempty"`
	// Successor is the id under which the agent has gone on with it.
	Successor a2a.TaskID `json:"successor,omitempty"`
	Seals     []seal     `json:"seals,omitempty"`
	// QuestionStamp is that of the last question to be sealed, so that all who read it get one seal.
	QuestionStamp string `json:"questionStamp,omitempty"`
}

// run is a message that the agent took, or may have taken.
//
// A further turn is written before it is forwarded, so that a crash can't lose it,
// and is withdrawn if the agent turns it away. In between it is pending, and should
// reach no seal: anyone who knows a task's id can send one.
type run struct {
	Request string `json:"request"` // empty if the message can't be hashed
	Mark    Mark   `json:"mark,omitempty"`
	Attempt string `json:"attempt,omitempty"`
	Pending int64  `json:"pending,omitempty"` // until then, in Unix seconds
	// Unsure says that the agent hasn't answered it with an event.
	Unsure bool `json:"unsure,omitempty"`
	// Questions are those that were first seen after this run.
	Questions []string `json:"questions,omitempty"`
	// Held has the fingerprints of what the task held at those, by which a later turn's answer is told from it.
	Held []string `json:"held,omitempty"`
}

// seal is enough to give a result the same seal each time that it is read.
type seal struct {
	Content string `json:"content"`
	// Streamed says that it covers a stream's chunks, which the agent may store in another form.
	Streamed bool `json:"streamed,omitempty"`
	// Runs is how many there were, if it lists them all.
	Runs  int    `json:"runs,omitempty"`
	Stamp string `json:"stamp"`
}

func (f *life) sealOf(content string) *seal {
	if i := slices.IndexFunc(f.Seals, func(s seal) bool { return s.Content == content }); i >= 0 {
		return &f.Seals[i]
	}
	return nil
}

// check holds the runs against the task's own history, and returns those that ran. One that is missing from a history
// that has the first didn't, unless the task was asking: not every agent keeps replies. Messages before the first run are its context's.
func (f *life) check(history History) (ran []run, _ Doubt) {
	if len(history) == 0 && f.MayBeEarlier {
		return nil, MaybeEarlier
	}
	if len(history) == 0 && f.Joined {
		return nil, Ambiguous
	}
	if len(history) == 0 || f.Runs[0].Mark == "" {
		return f.Runs, ""
	}
	found, foreign := make([]bool, len(f.Runs)), false
	for _, entry := range history {
		known := entry.Aside
		for i, r := range f.Runs {
			if entry.is(r.Mark, f.KeepsIDs) {
				foreign = foreign && (i > 0 || found[0])
				found[i], known = true, true
			}
			known = known || found[i] && entry.is(r.Mark, false) // an echo of it
		}
		foreign = foreign || !known
	}
	if foreign {
		return nil, OtherHistory
	}
	if f.MayBeEarlier = f.MayBeEarlier && !found[0]; f.MayBeEarlier {
		return nil, MaybeEarlier
	}
	for i, r := range f.Runs {
		switch {
		case found[i]:
			ran = append(ran, r)
		case i == 0 || f.Unwatched && !r.Unsure:
			return f.Runs, ""
		case len(ran[len(ran)-1].Questions) > 0 && !slices.Contains(found[i:], true): // nothing else can have answered
			ran = append(ran, r)
		}
	}
	return ran, ""
}

// seal has a result sealed for the requests that ran, with the stamp that it had before if there is one.
func (f *life) seal(result *Result, history History) (Doubt, error) {
	ran, doubt := f.check(history)
	earlier := f.sealOf(result.Content)
	sealedAnother := slices.ContainsFunc(f.Seals, func(s seal) bool { return s.Streamed == result.Streamed && s.Runs == len(f.Runs) })
	switch {
	case doubt != "":
	case earlier != nil && earlier.Runs > 0 && earlier.Runs < len(ran) && len(history) == 0: // later messages have changed nothing
		_, err := result.Sign(requestsOf(ran[:earlier.Runs]), earlier.Stamp)
		return "", err
	case earlier == nil && slices.ContainsFunc(f.Seals, func(s seal) bool { return s.Runs > 0 && s.Runs < len(f.Runs) }):
		ran = f.Runs // one of them has changed the result, whatever the history shows
	}
	switch {
	case doubt != "":
		return doubt, nil
	case result.Empty && f.Spoke:
		return Unkept, nil
	case slices.ContainsFunc(ran, func(r run) bool { return r.Request == "" }):
		return Unhashed, nil
	case earlier == nil && sealedAnother && len(history) == 0:
		return Changed, nil
	case earlier == nil:
		f.Seals = append(f.Seals[max(0, len(f.Seals)+1-sealsKept):], seal{Content: result.Content, Streamed: result.Streamed})
		earlier = &f.Seals[len(f.Seals)-1]
	}
	f.QuestionStamp = ""
	if f.Ended, earlier.Runs = true, 0; len(ran) == len(f.Runs) {
		earlier.Runs = len(ran)
	}
	var err error
	earlier.Stamp, err = result.Sign(requestsOf(ran), earlier.Stamp)
	return "", err
}

// settle ends a pending run.
func (f *life) settle(attempt string, answered, turnedAway bool) {
	switch i := slices.IndexFunc(f.Runs, func(r run) bool { return r.Attempt == attempt }); {
	case i < 0:
	case turnedAway:
		f.Runs = slices.Delete(f.Runs, i, i+1)
	default: // taken, or perhaps taken: a seal that left it out could be a lie
		f.Runs[i].Pending, f.Runs[i].Unsure = 0, !answered
	}
}

// still returns the runs of an earlier reading that haven't been withdrawn. A
// run that was recorded since then can't have led to what was read before it.
func (f *life) still(earlier []run) []run {
	n := 0
	for _, old := range earlier {
		if n < len(f.Runs) && f.Runs[n].Attempt == old.Attempt && f.Runs[n].Request == old.Request {
			n++
		}
	}
	return f.Runs[:n]
}

func anyPending(runs []run, now time.Time) bool {
	return slices.ContainsFunc(runs, func(r run) bool { return now.Unix() < r.Pending })
}

// askedAfter returns the runs that a question followed, or none if it is a new one.
func askedAfter(runs []run, question string) []run {
	for len(runs) > 0 && !slices.Contains(runs[len(runs)-1].Questions, question) {
		runs = runs[:len(runs)-1]
	}
	return runs
}

func (r *run) ask(question string) {
	if !slices.Contains(r.Questions, question) {
		r.Questions = append(r.Questions[max(0, len(r.Questions)+1-questionsKept):], question)
	}
}

// QuestionID tells one asking from another.
func QuestionID(status a2a.TaskStatus) string {
	var said string
	var at int64
	if status.Message != nil {
		said, _ = digest.Message(status.Message) // a question that can't be hashed isn't sealed
	}
	if status.Timestamp != nil {
		at = status.Timestamp.UnixMilli() // task stores drop what is finer
	}
	return digest.Bytes(fmt.Append(nil, status.State, " ", said, " ", at))
}

func requestsOf(runs []run) (requests []string) {
	for _, r := range runs {
		requests = append(requests, r.Request)
	}
	return requests
}
