package main

import (
	"errors"
	"reflect"
	"slices"

	"github.com/a2agate/a2agate/internal/lastreply"
	"github.com/a2agate/a2agate/streaming"
	"github.com/a2agate/a2agate/trust"
)

// taskRecord is one run's view of a task's record, which other runs may change.
type taskRecord struct {
	store taskStore
	// seen is the record that this run last loaded or saved, or nil.
	seen *lastreply.Record
	// begins says that this run begins the task, and has yet to save it. Any record
	// under its id is then that of an older task, whose id the agent has reused.
	begins bool
	// unsaved is told why the record can't be kept, where the run may go on without it.
	unsaved func(error)
}

var errOvertaken = fail(codeTaskBusy, errors.New("another command has just replied to the task, so this reply was not sent"),
	"read the task with a2agate task get, and reply again if it still asks")

func isRefused(c *lastreply.Record) bool { return c != nil && c.Ended != nil && c.Ended.Code != "" }

func requestsOf(c *lastreply.Record) []streaming.Request {
	if c == nil {
		return nil
	}
	return c.Requests
}

func sameRequest(a, b streaming.Request) bool {
	return a.MessageID == b.MessageID && a.Digest == b.Digest
}

func sameRequests(a, b *lastreply.Record) bool {
	return slices.EqualFunc(requestsOf(a), requestsOf(b), sameRequest)
}

// indexOfRequest looks first at the place that r has in another list of the same task.
func indexOfRequest(c *lastreply.Record, r streaming.Request, likely int) int {
	if likely < len(requestsOf(c)) && sameRequest(c.Requests[likely], r) {
		return likely
	}
	return slices.IndexFunc(requestsOf(c), func(other streaming.Request) bool { return sameRequest(r, other) })
}

// save takes each checkpoint of a run that sends, and a reader's ending.
func (r *taskRecord) save(c lastreply.Record) error {
	if r.begins {
		r.saveSession(c.Checkpoint)
	}
	if c.TaskID == "" {
		return nil // no later command could name it
	}
	// A call's own demand for more assurance says nothing against the task.
	if c.Ended != nil && c.Ended.Code == trust.AssuranceTooLow {
		c.Ended = nil
	}
	replies := !r.begins && len(c.Requests) > len(requestsOf(r.seen))
	var err error
	if r.begins {
		err = r.store.replace(c)
	} else {
		err = r.store.update(c.Checkpoint, func(stored *lastreply.Record) (*lastreply.Record, error) {
			return merge(stored, r.seen, c, replies)
		})
	}
	switch {
	case err == nil:
		r.begins = false
	case errors.As(err, new(*failure)) && replies:
		return err
	case replies && len(requestsOf(r.seen)) > 0:
		// Judged against a record that lacks this reply, the result would be refused.
		return fail(codeRecordUnusable, err, "make the state folder writable")
	default:
		r.unsaved(err)
	}
	r.seen = &c
	return nil
}

// markShown records that this run has printed the task as its last reply left it.
func (r *taskRecord) markShown() {
	err := r.store.update(r.seen.Checkpoint, func(stored *lastreply.Record) (*lastreply.Record, error) {
		if stored == nil || !sameRequests(stored, r.seen) {
			return stored, nil
		}
		return stored.Shown(), nil
	})
	if err != nil {
		r.unsaved(err)
	}
}

// merge returns what a stored record becomes when a run that had seen one
// checkpoint now has another. With replies, that run is about to send.
func merge(stored, seen *lastreply.Record, now lastreply.Record, replies bool) (*lastreply.Record, error) {
	next := now
	switch {
	case stored == nil:
	case isRefused(stored):
		return stored, nil
	case sameRequests(stored, seen):
		next.Requests = slices.Clone(now.Requests)
		for i, r := range next.Requests {
			if j := indexOfRequest(stored, r, i); j >= 0 {
				next.Requests[i].Uncertain = r.Uncertain && stored.Requests[j].Uncertain
			}
		}
		if !replies {
			next.Assurance = stored.Assurance
		}
		if next.Ended == nil {
			next.Ended = stored.Ended
		}
	case replies:
		return nil, errOvertaken
	default:
		// Another run has replied. This one knows only what became of its own
		// requests, and its verdict, reached without that reply, is void.
		next = *stored
		next.Requests = nil
		for at, r := range stored.Requests {
			if i := indexOfRequest(&now, r, at); i >= 0 {
				r.Uncertain = r.Uncertain && now.Requests[i].Uncertain
			} else if indexOfRequest(seen, r, at) >= 0 {
				continue // the agent turned it away
			}
			next.Requests = append(next.Requests, r)
		}
	}
	switch {
	case len(next.Requests) == 0 && !isRefused(&next):
		return nil, nil
	case reflect.DeepEqual(&next, stored):
		return stored, nil
	}
	return &next, nil
}

// outdates reports whether a stored record holds what a verdict should have been
// reached with: another run's refusal or, for one who was refused or knew no
// request, another run's requests.
func (r *taskRecord) outdates(stored *lastreply.Record, refused bool) bool {
	switch known := len(requestsOf(r.seen)) > 0; {
	case stored == nil, known && !stored.FirstSent.Equal(r.seen.FirstSent): // a newer task has its id
		return false
	case isRefused(stored):
		return !refused
	default:
		return (refused || !known) && !sameRequests(stored, r.seen)
	}
}
