package ledger

import (
	"context"
	"slices"

	"github.com/a2agate/a2agate/internal/digest"
)

// orphanRecord is a first message that was forwarded, and whose answer was lost, as when its process died. Told
// "unknown", its caller looks for the task by listing, and would refuse an honest result that had no seal.
type orphanRecord struct {
	Request string `json:"request"`
}

// lastOrphanID has a copy of the latest. While there is none, no history is read for a task that began elsewhere.
const lastOrphanID = "orphan/last"

func orphanID(tenant string, mark Mark) string {
	return "orphan/" + digest.Bytes([]byte(string(mark)+" "+tenant))
}

// noteOrphan is for a repeat of a message whose fate is unknown. If it fails, the task stays unsealed.
func (a *attempt) noteOrphan(ctx context.Context) {
	if a.Retention == 0 || a.Task.TaskID != "" || a.Request == "" {
		return
	}
	_ = a.update(ctx, func(t *transaction) {
		id, expires := orphanID(a.Tenant, a.Mark), t.now.Add(min(a.Retention, a.Store.Window()))
		if read[orphanRecord](t, id).Request == "" {
			read[orphanRecord](t, lastOrphanID)
			t.write(id, orphanRecord{a.Request}, expires)
			t.write(lastOrphanID, orphanRecord{a.Request}, expires)
		}
	})
}

// stopAwaiting is for a repeat of a reply whose attempt has died. The run stays listed, and delays no more seals.
func (a *attempt) stopAwaiting(ctx context.Context, dead string) {
	if a.Retention == 0 || a.Task.TaskID == "" || dead == "" {
		return
	}
	_ = a.update(ctx, func(t *transaction) { // or else it lapses by itself
		id, r := t.task(a.named)
		found := false
		for _, f := range r.Lives {
			if i := slices.IndexFunc(f.Runs, func(r run) bool { return r.Attempt == dead }); i >= 0 {
				f.Runs[i].Pending, found = 0, true
			}
		}
		if found {
			t.write(id, r, r.expires())
		}
	})
}

// adopt records an unknown task as an orphan's, if its history has that message, whole, and no other request.
// It reports whether the record is worth reading again.
func (l *Ledger) adopt(ctx context.Context, seen Sighting) (again bool, _ error) {
	if err := l.update(ctx, func(t *transaction) { again = read[orphanRecord](t, lastOrphanID).Request != "" }); err != nil || !again {
		return false, err
	}
	history, err := seen.History()
	if err != nil || len(history) == 0 || slices.ContainsFunc(history[1:], func(e Entry) bool { return !e.Aside }) {
		return false, err
	}
	return true, l.update(ctx, func(t *transaction) {
		id := orphanID(seen.Tenant, history[0].Mark)
		orphan := read[orphanRecord](t, id)
		if _, r := t.task(seen.TaskInfo); orphan.Request != "" && len(r.Lives) == 0 {
			first := &Turn{Request: orphan.Request, Mark: history[0].Mark, Tenant: seen.Tenant, History: history}
			(&attempt{Ledger: l, Turn: first}).open(t, seen.TaskInfo, l.Retention, false)
			t.write(id, nil, t.now)
		}
	})
}
