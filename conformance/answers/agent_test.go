package answers

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/conformance/wiretest"
)

// agent serves a row over JSON-RPC, to one caller.
type agent struct {
	row
	t    testing.TB
	mode mode
	url  string
	// proxied says that its caller speaks 1.0, whatever it does itself.
	proxied bool

	mu    sync.Mutex
	calls []*call
	sends int
	// tasks holds what the next reads of each task get. The last one stays.
	tasks map[a2a.TaskID][]*a2a.Task
}

// call is a request, in either version.
type call struct {
	ID     json.RawMessage
	Method string
	Params struct {
		ID            a2a.TaskID
		HistoryLength *int
		Message       struct {
			MessageID, ContextID string
			TaskID               a2a.TaskID
			Parts                []struct{ Metadata object }
		}
		Configuration struct {
			HistoryLength     *int
			Blocking          *bool
			ReturnImmediately bool
		}
	}
	header http.Header
}

func (c *call) streams() bool {
	return c.Method == "SendStreamingMessage" || c.Method == "message/stream"
}
func (c *call) sends() bool { return c.Method == "SendMessage" || c.Method == "message/send" }
func (c *call) reads() bool { return c.Method == "GetTask" || c.Method == "tasks/get" }

func (c *call) response(member string, value any) []byte {
	return marshal(object{"jsonrpc": "2.0", "id": c.ID, member: value})
}

func (c *call) answer(w http.ResponseWriter, result any) {
	w.Header().Set("Content-Type", "application/json")
	_, _ = w.Write(c.response("result", result))
}

func (c *call) refuse(w http.ResponseWriter, code int, why string) {
	w.Header().Set("Content-Type", "application/json")
	_, _ = w.Write(c.response("error", object{"code": code, "message": why}))
}

func serve(t testing.TB, r row, m mode) *agent {
	a := &agent{row: r, t: t, mode: m, tasks: map[a2a.TaskID][]*a2a.Task{}}
	a.url = wiretest.Serve(t, a)
	return a
}

func (a *agent) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method == http.MethodGet {
		_, _ = w.Write(marshal(a.card("http://" + r.Host)))
		return
	}
	c := &call{header: r.Header}
	if err := json.NewDecoder(r.Body).Decode(c); err != nil {
		a.t.Errorf("the request: %v", err)
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.calls = append(a.calls, c)
	switch {
	case a.intercept != nil && a.intercept(a, w, c):
	case c.streams() || c.sends():
		a.send(w, c)
	case c.reads():
		a.get(w, c)
	case c.Method == "SubscribeToTask":
		c.refuse(w, -32004, "the task has ended")
	case c.Method == "ListTasks" || c.Method == "tasks/list" && a.proxied: // as after a lost send
		c.refuse(w, -32004, "no listing")
	default: // tasks/resubscribe too, which corrupts what the Python SDK 0.3 stores
		a.t.Errorf("the client called %s", c.Method)
		c.refuse(w, -32601, "no such method")
	}
}

// card offers no stream when the task is to be polled, so that the caller needs no option.
func (a *agent) card(url string) object {
	card := object{"name": "Ferries", "version": "1", "capabilities": object{"streaming": a.mode != polled}}
	if a.version == "0.3" {
		card["url"], card["protocolVersion"] = url, "0.3.0"
	} else {
		card["supportedInterfaces"] = []object{{"url": url, "protocolBinding": "JSONRPC", "protocolVersion": "1.0"}}
	}
	return card
}

func (a *agent) send(w http.ResponseWriter, c *call) {
	turn, config := &a.turn, c.Params.Configuration
	if a.sends++; a.sends == 2 && a.then != nil {
		turn = a.then
	} else if a.sends > 1 {
		a.t.Errorf("the client sent message %d", a.sends)
	}
	states := a.work(turn, c)
	switch {
	case c.streams():
		a.streamTurn(w, c, turn)
	case len(states) > 0 && (config.ReturnImmediately || config.Blocking != nil && !*config.Blocking):
		a.tasks[states[0].ID] = states[1:]
		c.answer(w, encode(withHistory(states[0], config.HistoryLength), a.version))
	case turn.blocking != nil:
		c.answer(w, encode(turn.fill(turn.blocking, c), a.version))
	case len(states) > 0:
		c.answer(w, encode(withHistory(states[len(states)-1], config.HistoryLength), a.version))
	default:
		c.answer(w, encode(oneMessage(turn.stream), a.version))
	}
}

// work stores a turn's task, and returns it as it is at the start, half way and at the end. A turn of messages has none.
func (a *agent) work(turn *turn, c *call) []*a2a.Task {
	var stream []a2a.Event
	for _, event := range turn.stream {
		stream = append(stream, turn.fill(event, c))
	}
	last := store(nil, stream)
	if turn.read != nil {
		last = turn.fill(turn.read, c).(*a2a.Task)
	}
	if last == nil {
		return nil
	}
	first := &a2a.Task{ID: last.ID, ContextID: last.ContextID}
	if earlier := a.tasks[last.ID]; earlier != nil {
		first = earlier[len(earlier)-1]
	}
	first = store(first, append(under(last.ID, status(a2a.TaskStateWorking, nil)), turn.fill(sent, c)))
	if turn.read == nil {
		last = store(first, stream)
	}
	a.tasks[last.ID] = []*a2a.Task{last}
	return []*a2a.Task{first, store(first, stream[:len(stream)/2]), last}
}

// fill puts the caller's message in the place of sent.
func (t *turn) fill(event a2a.Event, c *call) a2a.Event {
	actual := &a2a.Message{ID: c.Params.Message.MessageID, Role: a2a.MessageRoleUser, Parts: a2a.ContentParts{t.part()}}
	switch e := event.(type) {
	case *a2a.Message:
		if e == sent {
			return actual
		}
	case *a2a.TaskStatusUpdateEvent:
		if e.Status.Message == sent {
			filled := *e
			filled.Status.Message = actual
			return &filled
		}
	case *a2a.Task:
		if i := slices.Index(e.History, sent); i >= 0 {
			filled := *e
			filled.History = slices.Replace(slices.Clone(e.History), i, i+1, actual)
			return &filled
		}
	}
	return event
}

func (t *turn) part() *a2a.Part { return cmp.Or(t.says, text(request)) }

func (a *agent) streamTurn(w http.ResponseWriter, c *call, turn *turn) {
	frame := a.frame
	w.Header()["Content-Type"] = nil
	if frame == nil {
		w.Header().Set("Content-Type", "text/event-stream")
		frame = func(response []byte) []byte { return fmt.Appendf(nil, "data: %s\n\n", response) }
	}
	for i, event := range turn.stream {
		if i > 0 && i == turn.cutAfter {
			panic(http.ErrAbortHandler)
		}
		_, _ = w.Write(frame(c.response("result", encode(turn.fill(event, c), a.version))))
		_ = http.NewResponseController(w).Flush()
	}
}

func (a *agent) get(w http.ResponseWriter, c *call) {
	states := a.tasks[c.Params.ID]
	if len(states) == 0 {
		c.refuse(w, -32001, "no such task")
		return
	}
	if len(states) > 1 {
		a.tasks[c.Params.ID] = states[1:]
	}
	c.answer(w, encodeRead(withHistory(states[0], c.Params.HistoryLength), a.version))
}

func withHistory(t *a2a.Task, length *int) *a2a.Task {
	if length == nil || *length >= len(t.History) {
		return t
	}
	short := *t
	short.History = t.History[len(t.History)-*length:]
	return &short
}
