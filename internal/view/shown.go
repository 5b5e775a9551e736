package view

import (
	"maps"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/internal/profile"
	"github.com/a2agate/a2agate/internal/wire"
)

// Source is what the admitted card says of a task's agent.
type Source struct {
	Provider, Peer string
	Relayed, Signs bool
}

// Show asks for what a signing agent has said of a task that has no result.
type Show struct{ Unverified, History bool }

// Shown makes the task's A2A form, which it changes, into what the command prints
// and json.Marshal gives: with a verdict, and with nothing that could pass for verified.
func (t Task) Shown(form a2a.SendMessageResult, show Show) a2a.Event {
	whole, isTask := form.(*a2a.Task)
	if !isTask || t.Result != nil {
		return form
	}
	verdict, _ := whole.Metadata[profile.VerdictKey].(map[string]any)
	if t.Source.Signs && !show.Unverified {
		if whole.Artifacts, whole.Metadata = nil, map[string]any{}; !show.History {
			whole.History = nil
		}
	}
	if verdict["code"] == nil { // with no result there is no assurance, but the origin is known
		from := map[string]any{"provider": t.Source.Provider, "peer": t.Source.Peer, "relayed": t.Source.Relayed}
		maps.Copy(from, verdict)
		verdict = from
	}
	whole.Metadata[profile.VerdictKey] = verdict
	return whole
}

// AppendJSON writes what [Task.Shown] returned. With wrapped, a task is under "task",
// as in a SendMessageResponse. A direct reply is always under "message".
func AppendJSON(dst []byte, shown a2a.Event, wrapped bool) ([]byte, error) {
	if whole, isTask := shown.(*a2a.Task); isTask && !wrapped {
		return wire.AppendTask(dst, whole)
	}
	return wire.AppendEvent(dst, shown)
}
