package wire

import (
	"net/url"
	"strconv"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"
)

// Op is one of A2A's eleven operations.
type Op int

// The operations.
const (
	Send Op = iota
	SendStreaming
	GetTask
	ListTasks
	CancelTask
	Subscribe
	CreatePushConfig
	GetPushConfig
	ListPushConfigs
	DeletePushConfig
	GetExtendedCard
)

// methods holds each operation's name in 1.0 and in 0.3 JSON-RPC.
var methods = [...][2]string{
	Send:             {"SendMessage", "message/send"},
	SendStreaming:    {"SendStreamingMessage", "message/stream"},
	GetTask:          {"GetTask", "tasks/get"},
	ListTasks:        {"ListTasks", "tasks/list"},
	CancelTask:       {"CancelTask", "tasks/cancel"},
	Subscribe:        {"SubscribeToTask", "tasks/resubscribe"},
	CreatePushConfig: {"CreateTaskPushNotificationConfig", "tasks/pushNotificationConfig/set"},
	GetPushConfig:    {"GetTaskPushNotificationConfig", "tasks/pushNotificationConfig/get"},
	ListPushConfigs:  {"ListTaskPushNotificationConfigs", "tasks/pushNotificationConfig/list"},
	DeletePushConfig: {"DeleteTaskPushNotificationConfig", "tasks/pushNotificationConfig/delete"},
	GetExtendedCard:  {"GetExtendedAgentCard", "agent/getAuthenticatedExtendedCard"},
}

// String returns the operation's 1.0 name.
func (op Op) String() string { return methods[op][0] }

// OpNamed returns the operation that a JSON-RPC method is, in any letter case, and the name that it should have.
func OpNamed(method string) (op Op, dialect Dialect, name string) {
	for op, names := range methods {
		for dialect, name := range names {
			if strings.EqualFold(method, name) {
				return Op(op), Dialect(dialect), name
			}
		}
	}
	return 0, V1, ""
}

// Sends reports whether the operation gives the agent a message.
func (op Op) Sends() bool { return op == Send || op == SendStreaming }

// Streams reports whether it is answered with a stream.
func (op Op) Streams() bool { return op == SendStreaming || op == Subscribe }

// Request is any operation's input. Each operation reads the fields that the
// protocol gives it. Content holds only JSON values: see CopyMessage.
type Request struct {
	Op     Op
	Tenant string
	TaskID a2a.TaskID

	Message           *a2a.Message
	OutputModes       []string
	ReturnImmediately bool
	HistoryLength     *int
	Metadata          map[string]any

	// Push is the config to create, alone or with a send.
	Push     *a2a.PushConfig
	ConfigID string

	// Resumes says that the answer may hold all that a stream would have brought in pieces.
	Resumes bool

	// List holds ListTasks' filters and page size.
	List      *a2a.ListTasksRequest
	PageToken string
}

// Encoder writes requests in one dialect.
type Encoder struct {
	Dialect     Dialect
	Base64Twice bool
}

// JSONRPC writes r in its envelope. The id is a string, which gateways handle
// better than a number.
func (e Encoder) JSONRPC(r *Request, id string) ([]byte, error) {
	return e.object(make([]byte, 0, 512), func(w *writer) {
		w.envelope(r.Op, id)
		if r.Op == GetExtendedCard && e.Dialect != V1 {
			return
		}
		w.open("params")
		w.params(r)
		w.close()
	})
}

// Envelope puts params, which are in pieces, in the envelope of a JSON-RPC request.
func (e Encoder) Envelope(op Op, id string, params [][]byte) [][]byte {
	w := writer{Encoder: e, b: []byte{'{'}}
	w.envelope(op, id)
	w.name("params")
	return append(append([][]byte{w.b}, params...), []byte{'}'})
}

func (w *writer) envelope(op Op, id string) {
	w.text("jsonrpc", "2.0")
	w.text("id", id)
	w.text("method", methods[op][w.Dialect])
}

// Body writes the body of an HTTP+JSON POST.
func (e Encoder) Body(r *Request) ([]byte, error) { return e.Params(make([]byte, 0, 512), r) }

// Params appends what is that body, and the params of JSON-RPC.
func (e Encoder) Params(dst []byte, r *Request) ([]byte, error) {
	return e.object(dst, func(w *writer) { w.params(r) })
}

func (w *writer) params(r *Request) {
	if w.Dialect == V1 {
		w.text("tenant", r.Tenant)
	}
	id := string(r.TaskID)
	switch r.Op {
	case Send, SendStreaming:
		w.send(r)
	case GetTask, CancelTask, Subscribe:
		w.text("id", w.pick(id, id, ""))
		w.count("historyLength", r.HistoryLength)
		if w.Dialect != Proto03 {
			w.metadata(r.Metadata)
		}
	case ListTasks:
		for name, values := range r.Query() {
			switch name {
			case "pageSize", "historyLength", "includeArtifacts":
				w.name(name)
				w.raw(values[0])
			default:
				w.text(name, values[0])
			}
		}
	case CreatePushConfig:
		w.createPushConfig(id, r.Push)
	case GetPushConfig, ListPushConfigs, DeletePushConfig:
		w.text(w.pick("taskId", "id", ""), id)
		w.text(w.pick("id", "pushNotificationConfigId", ""), r.ConfigID)
		w.text("pageToken", r.PageToken)
	}
}

// Query returns the parameters that HTTP+JSON puts in a GET's URL.
func (r *Request) Query() url.Values {
	q := url.Values{}
	set := func(name, value string, present bool) {
		if present {
			q.Set(name, value)
		}
	}
	set("pageToken", r.PageToken, r.PageToken != "")
	if r.HistoryLength != nil {
		q.Set("historyLength", strconv.Itoa(*r.HistoryLength))
	}
	if l := r.List; l != nil {
		set("contextId", l.ContextID, l.ContextID != "")
		set("status", string(l.Status), l.Status != "")
		set("pageSize", strconv.Itoa(l.PageSize), l.PageSize != 0)
		set("statusTimestampAfter", timestamp(l.StatusTimestampAfter), l.StatusTimestampAfter != nil)
		set("includeArtifacts", "true", l.IncludeArtifacts)
	}
	return q
}

func (w *writer) send(r *Request) {
	w.message("message", r.Message)
	w.metadata(r.Metadata)
	if w.Dialect == V1 && r.OutputModes == nil && r.HistoryLength == nil && !r.ReturnImmediately && r.Push == nil {
		return
	}
	w.open("configuration")
	// Some servers require this member of any configuration.
	list(w, "acceptedOutputModes", r.OutputModes, func(mode string) { w.quoted("", mode) })
	w.count("historyLength", r.HistoryLength)
	if w.Dialect == V1 {
		w.flag("returnImmediately", r.ReturnImmediately)
	} else { // 0.3 servers disagree on the default
		w.value("blocking", !r.ReturnImmediately)
	}
	if r.Push != nil {
		w.open(w.pick("taskPushNotificationConfig", "pushNotificationConfig", "pushNotification"))
		w.pushConfig(r.Push)
		w.close()
	}
	w.close()
}

func (w *writer) createPushConfig(taskID string, c *a2a.PushConfig) {
	switch w.Dialect {
	case V1:
		w.text("taskId", taskID)
		w.pushConfig(c)
		return
	case JSONRPC03:
		w.text("taskId", taskID)
	case Proto03: // the servers take the whole request, whatever the proto's annotation says
		w.text("parent", "tasks/"+taskID)
		w.text("configId", c.ID)
		w.open("config")
		defer w.close()
		w.text("name", "tasks/"+taskID+"/pushNotificationConfigs/"+c.ID)
	}
	w.open("pushNotificationConfig")
	w.pushConfig(c)
	w.close()
}

func (w *writer) pushConfig(c *a2a.PushConfig) {
	w.text("id", c.ID)
	w.text("url", c.URL)
	w.text("token", c.Token)
	if c.Auth == nil {
		return
	}
	w.open("authentication")
	if w.Dialect == V1 {
		w.text("scheme", c.Auth.Scheme)
	} else {
		texts(w, "schemes", []string{c.Auth.Scheme})
	}
	w.text("credentials", c.Auth.Credentials)
	w.close()
}
