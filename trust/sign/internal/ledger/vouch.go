package ledger

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
)

// settleWait bounds how long a seal waits to learn a request's fate. An agent
// answers promptly about a task that is over, or that is waiting.
const settleWait = 5 * time.Second

// briefWait is how long a task whose sender may not verify waits for flights: several of a replica's reports.
const briefWait = 10 * whileCounted

// Page is the tasks of one listing, which were read at one moment, and so share one wait for flights.
type Page struct {
	waited, landed bool
	began          time.Time // to wait for rivals
}

// Sighting is a task as one caller has been shown it.
type Sighting struct {
	a2a.TaskInfo
	Tenant string
	// Turn is the message that this is the answer to, if it is one.
	Turn *Turn
	// Page is the listing that it came in, if any.
	Page *Page
	// History reads the task's own history, as that caller. It is called only where the record doesn't suffice.
	History func() (History, error)
	// SignQuestion, unless nil, is for a question what [Result.Sign] is for a result.
	SignQuestion func(requests []string, earlier string) (stamp string, _ error)
}

// Result is a completed task or a direct reply, to be sealed.
type Result struct {
	// Content is a digest of all that a seal covers but its requests.
	Content  string
	Streamed bool
	// Empty says that it has no artifact, and no text.
	Empty bool
	// Sign seals it for these requests, and returns the seal's stamp. Given the stamp of an
	// earlier seal that still holds, it gives that seal again. Its last call is the one that counts.
	Sign func(requests []string, stamp string) (string, error)
}

// Seal has a completed task sealed for the requests that it ran, or says why it may not be.
func (l *Ledger) Seal(ctx context.Context, seen Sighting, result *Result) (Doubt, error) {
	known := func(f *life) bool {
		s := f.sealOf(result.Content)
		return s != nil && s.Runs == len(f.Runs)
	}
	return l.vouch(ctx, seen, result.Content, known, func(f *life, history History) (Doubt, error) { return f.seal(result, history) })
}

// Asked lists the requests that had run when a task asked a question. Agents go on showing a question
// that has been answered, so one that was seen before keeps its list. The exception is one that comes in
// the stream of the last request, after work on it: workedOn is then that request.
func (l *Ledger) Asked(ctx context.Context, seen Sighting, question Question, workedOn string) (requests []string, _ Doubt, _ error) {
	followed := func(f *life) []run {
		if f.Runs[len(f.Runs)-1].Request == workedOn && workedOn != "" {
			return nil
		}
		return askedAfter(f.Runs, question.ID)
	}
	known := func(f *life) bool {
		runs := followed(f)
		return len(runs) > 0 && !slices.ContainsFunc(runs, func(r run) bool { return r.Unsure })
	}
	doubt, err := l.vouch(ctx, seen, "", known, func(f *life, history History) (Doubt, error) {
		ran, doubt := f.check(history)
		if doubt != "" {
			return doubt, nil
		}
		if before := followed(f); len(before) > 0 {
			ran = (&life{Runs: ran}).still(before)
		} else {
			last := ran[len(ran)-1]
			asker := &f.Runs[slices.IndexFunc(f.Runs, func(r run) bool { return r.Attempt == last.Attempt && r.Request == last.Request })]
			asker.ask(question.ID)
			asker.hold(question.Fingerprints)
			f.Unwatched = false
		}
		if requests = requestsOf(ran); slices.Contains(requests, "") {
			return Unhashed, nil
		}
		var err error
		if seen.SignQuestion != nil {
			f.QuestionStamp, err = seen.SignQuestion(requests, f.QuestionStamp)
		}
		return "", err
	})
	return requests, doubt, err
}

// vouch finds a task's life, and lets edit change it. Unless the life knows what was seen already, its pending
// runs are waited for, since one may have led to that, and edit is given the task's history.
func (l *Ledger) vouch(
	ctx context.Context, seen Sighting, content string, known func(*life) bool, edit func(*life, History) (Doubt, error),
) (doubt Doubt, failure error) {
	if seen.Turn != nil && seen.Turn.Doubt != "" {
		return seen.Turn.Doubt, nil
	}
	var history History
	var runs []run // at the first reading
	deadline, hasHistory, mayAdopt := time.Now().Add(settleWait), false, true
	page, patience := cmp.Or(seen.Page, new(Page)), briefWait
	page.began = cmp.Or(page.began, time.Now())
	for pause := firstPoll; ; pause = min(2*pause, lastPoll) {
		var waits, needsHistory, needsLanding bool
		err := l.update(ctx, func(t *transaction) {
			id, r := t.task(seen.TaskInfo)
			var f *life
			if f, doubt, needsHistory = r.find(seen, history, hasHistory, content); f == nil {
				return
			}
			if runs == nil {
				runs = slices.Clone(f.Runs)
			}
			all := f.Runs
			if f.Runs = f.still(runs); len(f.Runs) == 0 { // its ids have passed to another since
				doubt = Ambiguous
				return
			}
			// The answer to its first message had its history, or would have had, unless that was a stream's first event.
			own := seen.Turn != nil && seen.Turn.Opened && len(f.Runs) == 1
			settled := known(f) || own && (len(seen.Turn.History) > 0 || !seen.Turn.Streams)
			waits = !settled && anyPending(f.Runs, t.now) && time.Now().Before(deadline)
			if needsHistory = !waits && !settled && !hasHistory; waits || needsHistory {
				return
			}
			if f.Keyed {
				patience = settleWait
			}
			if len(history) == 0 {
				if may, pending := t.mayBeRivals(f); may {
					doubt, waits = ReusedID, pending && time.Since(page.began) < patience
					return
				}
			}
			// With no history, nothing shows that the task isn't one that took its ids unseen.
			if !settled && !own && len(history) == 0 && mayRecur(seen.TaskID) {
				if lost := read[lossRecord](t, lossRecordID).At; f.Contested || lost != 0 && lost >= f.Began || page.waited && !page.landed {
					doubt = Ambiguous
					return
				}
				if needsLanding = !page.waited; needsLanding {
					return
				}
			}
			f.Rivalry = nil
			doubt, failure = edit(f, history)
			if f.Runs = all; doubt == "" && failure == nil {
				t.write(id, r, r.expires())
			}
		})
		switch {
		case err != nil:
		case needsHistory:
			history, err = seen.History()
			history, hasHistory = history.in(seen.TaskID), true
		case needsLanding: // and then the records are read again, for what those flights have left there
			page.waited = true
			page.landed, err = l.awaitFlights(ctx, time.Now().Add(patience))
		case waits:
			err = sleep(ctx, pause)
		case doubt == Unrecorded && mayAdopt:
			mayAdopt = false
			if again, err := l.adopt(ctx, seen); !again || err != nil {
				return doubt, err
			}
		default:
			return doubt, failure
		}
		if err != nil {
			return "", err
		}
	}
}

// find returns the life that was seen, or why it can't: it may first need the task's history.
func (r *taskRecord) find(seen Sighting, history History, hasHistory bool, content string) (f *life, _ Doubt, needsHistory bool) {
	doubt := Unrecorded
	switch {
	case !r.describes(seen.TaskInfo):
	case seen.Turn != nil && seen.Turn.first != nil:
		if f = r.begunBy(seen.Turn.first); f == nil && r.hasID(seen.Turn.first.Mark) { // it has been displaced
			doubt = ReusedID
		}
	case len(r.Lives) == 1:
		f = &r.Lives[0]
	case !hasHistory:
		return nil, "", true
	default:
		f, doubt = r.choose(history, content)
	}
	if f == nil || f.Tenant != "" && f.Tenant != seen.Tenant {
		return nil, cmp.Or(doubt, Unrecorded), false
	}
	return f, "", false
}

// Spoke notes that a task has given what may be its answer as a status, so that no empty result is sealed for it.
func (l *Ledger) Spoke(ctx context.Context, seen Sighting) error {
	return l.update(ctx, func(t *transaction) {
		id, r := t.task(seen.TaskInfo)
		if f, _, _ := r.find(seen, nil, true, ""); f != nil && !f.Spoke {
			f.Spoke = true
			t.write(id, r, r.expires())
		}
	})
}

// End notes that a task has ended with no seal, so that a later one with its ids isn't confused with it.
func (l *Ledger) End(ctx context.Context, seen Sighting) error {
	if !mayRecur(seen.TaskID) || seen.Turn != nil && seen.Turn.Doubt != "" {
		return nil
	}
	return l.updateRegardless(ctx, func(t *transaction) {
		id, r := t.task(seen.TaskInfo)
		f, _, needsHistory := r.find(seen, nil, false, "")
		if needsHistory {
			history, _ := seen.History() // without it, only the one unfinished task is found
			f, _, _ = r.find(seen, history.in(seen.TaskID), true, "")
		}
		if f != nil && !f.Ended {
			f.Ended = true
			t.write(id, r, r.expires())
		}
	})
}

// Successor returns the id under which the agent has gone on with a task, or "".
func (l *Ledger) Successor(ctx context.Context, id a2a.TaskID) (successor a2a.TaskID, _ error) {
	err := l.update(ctx, func(t *transaction) {
		if _, r := t.task(a2a.TaskInfo{TaskID: id}); len(r.Lives) == 1 && r.Shared < t.now.Unix() {
			successor = r.Lives[0].Successor
		}
	})
	return successor, err
}
