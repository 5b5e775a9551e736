package task

import (
	"encoding/json"
	"fmt"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/internal/opaque"
	"github.com/a2agate/a2agate/internal/view"
)

// MarshalJSON gives what "a2agate send -o json" prints: {"task":…} or {"message":…}, with the
// verdict under [VerdictKey]. Nothing reads it back as a result: for that, keep a [Verified.Receipt].
// It is a DIGEST_MISMATCH error once the caller has changed the bytes of a verified file.
// A value has it too, so give a result that may be nil to [json.Marshal], which writes null.
func (c Completed) MarshalJSON() ([]byte, error) {
	result := c.view()
	if result.Judged == nil {
		return []byte("null"), nil
	}
	whole := result.Task
	whole.Result = (*opaque.Value[view.Result])(&c)
	return Snapshot(opaque.Wrap(whole)).marshal(true)
}

// MarshalJSON gives what "a2agate task get -o json" prints: the task, with the verdict under
// [VerdictKey]. A signing agent's task has artifacts only once it has a result.
func (s Snapshot) MarshalJSON() ([]byte, error) { return s.marshal(false) }

func (s Snapshot) marshal(wrapped bool) ([]byte, error) {
	if done := s.Result(); done.judged().Grounds().Seal != nil {
		if err := done.changed(); err != nil {
			return nil, err
		}
	}
	s = Snapshot(view.ForPrinting(opaque.Value[view.Task](s)))
	return view.AppendJSON(nil, s.view().Shown(s.A2A(), view.Show{}), wrapped)
}

// MarshalJSON gives the state's name in the protocol, such as "TASK_STATE_WORKING".
// It has none for unjudged, which is "TASK_STATE_UNSPECIFIED" as unknown is.
func (s State) MarshalJSON() ([]byte, error) {
	if s < 0 || int(s) >= len(states) {
		return nil, fmt.Errorf("expected a task's state, found %d", int(s))
	}
	return json.Marshal(s.A2A().String())
}

// UnmarshalJSON reads what MarshalJSON wrote, or the state's number.
func (s *State) UnmarshalJSON(text []byte) error {
	var said any
	if err := json.Unmarshal(text, &said); err != nil || said == nil {
		return err
	}
	for state := range State(len(states)) {
		if said == state.A2A().String() || said == float64(state) {
			*s = state
			return nil
		}
	}
	return fmt.Errorf("expected a task's state, such as %q, found %.40q", a2a.TaskStateWorking, text)
}
