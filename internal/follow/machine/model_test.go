package machine_test

import (
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/errordetails"

	"github.com/a2agate/a2agate/internal/profile"
	"github.com/a2agate/a2agate/internal/wire"
)

// agent is a model of an honest agent with one task. Each turn takes three steps:
// it starts work, writes the turn's number as a chunk, and asks or ends.
type agent struct {
	turns int
	fails bool // at the end of its last turn

	versions []version // of the task, oldest first
	stepsDue int
	tasks    int
	keys     map[string]string // its store: the message that ran under each key
}

// version is the task after one step.
type version struct {
	state a2a.TaskState
	text  string
	runs  []string // the ids of the messages that have run
	wrote bool     // the step was a chunk
}

const taskID = "t1"

var yes = a2a.ContentParts{a2a.NewTextPart("yes")}

func (a *agent) now() version { return a.versions[len(a.versions)-1] }

// answer is the text of the whole result.
func (a *agent) answer() string { return "123"[:a.turns] }

func refusal(code int) error {
	e := &wire.Error{Code: code}
	e.Classify("")
	return e
}

func keyError(fault profile.KeyFault, code int) error {
	metadata := map[string]any{"a2agateOnce": string(fault)}
	e := &wire.Error{Code: code, Data: []any{map[string]any{"@type": errordetails.ErrorInfoType, "metadata": metadata}}}
	e.Classify("")
	return e
}

// receive runs a message, unless the task can't take one.
// Under a key that it knows, it runs nothing.
func (a *agent) receive(m *a2a.Message) error {
	next := version{state: a2a.TaskStateSubmitted}
	key, keyed := m.Metadata[profile.KeyMember].(string)
	switch ran, known := a.keys[key]; {
	case keyed && a.keys == nil:
		return keyError(profile.KeyUnavailable, -32004)
	case known && ran == m.ID:
		return nil
	case known:
		return keyError(profile.KeyReused, -32602)
	case m.TaskID == "":
		a.tasks++
	case a.now().state.Terminal():
		return refusal(-32004)
	case a.now().state != a2a.TaskStateInputRequired || a.stepsDue > 0:
		return refusal(-32603) // as a2a-go answers for a busy task
	default:
		next = a.now()
	}
	if next.runs, a.stepsDue = append(slices.Clip(next.runs), m.ID), 3; keyed {
		a.keys[key] = m.ID
	}
	a.versions = append(a.versions, next)
	return nil
}

// step reports whether there was work left to do.
func (a *agent) step() bool {
	if a.stepsDue == 0 {
		return false
	}
	next := a.now()
	a.stepsDue--
	switch next.wrote = a.stepsDue == 1; {
	case a.stepsDue == 2:
		next.state = a2a.TaskStateWorking
	case next.wrote:
		next.text += strconv.Itoa(len(next.runs))
	case len(next.runs) < a.turns:
		next.state = a2a.TaskStateInputRequired
	case a.fails:
		next.state = a2a.TaskStateFailed
	default:
		next.state = a2a.TaskStateCompleted
	}
	a.versions = append(a.versions, next)
	return true
}

func (a *agent) finishTurn() {
	for more := true; more; {
		more = a.step()
	}
}

func (a *agent) cancel() error {
	next := a.now()
	if next.state.Terminal() {
		return refusal(-32002)
	}
	next.state, next.wrote, a.stepsDue = a2a.TaskStateCanceled, false, 0
	a.versions = append(a.versions, next)
	return nil
}

// seal stands for a signature over the content and the runs.
func (v version) seal() string { return v.text + "|" + strings.Join(v.runs, ",") }

func (v version) status() (status a2a.TaskStatus, metadata map[string]any) {
	switch status.State = v.state; v.state {
	case a2a.TaskStateInputRequired: // the question has the number of the turn that asked it
		status.Message = &a2a.Message{ID: strconv.Itoa(len(v.text)), Role: a2a.MessageRoleAgent, Parts: artifact("Go on?").Parts}
		metadata = map[string]any{profile.QuestionKey: status.Message.ID + "|" + strings.Join(v.runs[:len(v.text)], ",")}
	case a2a.TaskStateCompleted:
		metadata = map[string]any{profile.SealKey: v.seal()}
	}
	return status, metadata
}

func artifact(text string) *a2a.Artifact {
	return &a2a.Artifact{ID: "a", Parts: a2a.ContentParts{a2a.NewTextPart(text)}}
}

func (v version) copy() *a2a.Task {
	t := &a2a.Task{ID: taskID, ContextID: "c1"}
	if t.Status, t.Metadata = v.status(); v.text != "" {
		t.Artifacts = []*a2a.Artifact{artifact(v.text)}
	}
	for _, id := range v.runs {
		t.History = append(t.History, &a2a.Message{ID: id, Role: a2a.MessageRoleUser, Parts: yes})
	}
	return t
}

func (v version) update() a2a.Event {
	if v.wrote {
		return &a2a.TaskArtifactUpdateEvent{TaskID: taskID, Artifact: artifact(v.text[len(v.text)-1:]), Append: len(v.text) > 1}
	}
	update := &a2a.TaskStatusUpdateEvent{TaskID: taskID}
	update.Status, update.Metadata = v.status()
	return update
}

// stream is the updates after one version, until the turn ends.
type stream struct {
	agent           *agent
	heard           int // the last version that it gave
	over            bool
	closed, aborted bool
}

func (a *agent) stream() *stream { return &stream{agent: a, heard: len(a.versions) - 1} }

func (s *stream) Next() (a2a.Event, error) {
	if s.over || s.heard == len(s.agent.versions)-1 && !s.agent.step() {
		return nil, io.EOF
	}
	s.heard++
	v := s.agent.versions[s.heard]
	s.over = v.state != a2a.TaskStateWorking
	return v.update(), nil
}

func (s *stream) Close(bool) { s.closed = true }
func (s *stream) Abort()     { s.aborted = true }
