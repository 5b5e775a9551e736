package grpc

import (
	"cmp"
	"errors"
	"time"

	v03 "github.com/a2aproject/a2a-go/a2apb"
	"github.com/a2aproject/a2a-go/v2/a2a"
	v1 "github.com/a2aproject/a2a-go/v2/a2apb/v1"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/a2agate/a2agate/internal/limit"
	"github.com/a2agate/a2agate/internal/option"
	"github.com/a2agate/a2agate/internal/wire"
)

func (r *reader) reply(op wire.Op, b []byte) (reply wire.Reply) {
	r.budget = limit.Budget{TaskBytes: r.TaskBytes} // each message of a stream has its own
	switch f := whole(b); op {
	case wire.Send, wire.SendStreaming, wire.Subscribe:
		reply.Event = r.event(f)
	case wire.GetTask, wire.CancelTask:
		if len(b) > 0 {
			reply.Event = r.task(f)
		}
	case wire.ListTasks:
		tasks := func(f field) { reply.Tasks = append(reply.Tasks, r.task(f)) }
		if r.old {
			r.read(f, tasks, &reply.NextPageToken, &reply.TotalSize)
		} else {
			r.read(f, tasks, &reply.NextPageToken, &reply.PageSize, &reply.TotalSize)
		}
	case wire.CreatePushConfig, wire.GetPushConfig:
		reply = r.pushConfigs(r.asJSON(b, new(v1.TaskPushNotificationConfig), new(v03.TaskPushNotificationConfig)))
	case wire.ListPushConfigs:
		reply = r.pushConfigs(r.asJSON(b, new(v1.ListTaskPushNotificationConfigsResponse), new(v03.ListTaskPushNotificationConfigResponse)))
	case wire.GetExtendedCard: // whose signature is checked against JSON
		reply.Card = r.asJSON(b, new(v1.AgentCard), new(v03.AgentCard))
	}
	return reply
}

// asJSON returns the ProtoJSON of a reply that holds no content, by way of its generated type in 1.0 or 0.3.
func (r *reader) asJSON(b []byte, m, old proto.Message) []byte {
	if r.old {
		m = old
	}
	r.check(proto.Unmarshal(b, m))
	b, err := protojson.Marshal(m)
	r.check(err)
	return b
}

func (r *reader) pushConfigs(text []byte) wire.Reply {
	reply, err := r.Decode(text)
	r.err = cmp.Or(r.err, err)
	return reply
}

// read stores a message's field 1 in the first of targets, field 2 in the second
// and so on, so each call lists its targets in the order of a2a.proto.
func (r *reader) read(message field, targets ...any) {
	for id, f := range r.fields(message) {
		if int(id) <= len(targets) {
			r.store(targets[id-1], f)
		}
	}
}

// These are targets for a part's content.
type (
	urlPart a2a.Part
	rawPart a2a.Part
)

// store reads f as its target's type says. As in protobuf, a field that comes
// twice adds to a list, a message or an object.
func (r *reader) store(target any, f field) {
	switch t := target.(type) {
	case *string:
		*t = r.label(f)
	case *a2a.TaskID:
		*t = a2a.TaskID(r.label(f))
	case *bool:
		*t = r.number(f) != 0
	case *int:
		*t = int(r.number(f))
	case *[]string:
		r.spend(limit.ValueCost)
		*t = append(*t, r.text(f))
	case *map[string]any:
		*t = r.metadata(*t, f)
	case *a2a.ContentParts:
		*t = append(*t, r.part(f))
	case *a2a.TaskStatus:
		r.read(f, &t.State, &t.Message, &t.Timestamp)
	case *a2a.TaskState:
		*t = wire.ParseState(v1.TaskState_name[int32(r.number(f))])
	case **a2a.Message:
		*t = r.message(*t, f)
	case **time.Time:
		var at timestamppb.Timestamp
		if r.check(proto.Unmarshal(r.bytes(f), &at)); at.IsValid() { // one that is out of range is dropped
			*t = new(at.AsTime())
		}
	case *urlPart:
		t.Content = a2a.URL(r.text(f))
	case *rawPart:
		t.Content = r.raw(f)
	case func(field):
		t(f)
	}
}

// event reads a StreamResponse, or a SendMessageResponse, which is its first half.
func (r *reader) event(response field) (event a2a.Event) {
	for id, f := range r.fields(response) {
		if id <= 4 && event != nil {
			r.check(errors.New("it holds two events where one belongs"))
		}
		switch id {
		case 1:
			event = r.task(f)
		case 2:
			event = r.message(nil, f)
		case 3:
			e := new(a2a.TaskStatusUpdateEvent)
			if event = e; r.old {
				r.read(f, &e.TaskID, &e.ContextID, &e.Status, nil, &e.Metadata)
			} else {
				r.read(f, &e.TaskID, &e.ContextID, &e.Status, &e.Metadata)
			}
		case 4:
			e := wire.NewUpdate()
			artifact := func(f field) { e.Artifact = r.artifact(e.Artifact, f) }
			r.read(f, &e.TaskID, &e.ContextID, artifact, &e.Append, &e.LastChunk, &e.Metadata)
			event = e
		}
	}
	return event
}

func (r *reader) task(f field) *a2a.Task {
	t := new(a2a.Task)
	artifacts := func(f field) { t.Artifacts = append(t.Artifacts, r.artifact(nil, f)) }
	history := func(f field) {
		r.optional = true
		t.History = append(t.History, r.message(nil, f))
		r.optional = false
	}
	r.read(f, &t.ID, &t.ContextID, &t.Status, artifacts, history, &t.Metadata)
	return t
}

var roles = map[v1.Role]a2a.MessageRole{v1.Role_ROLE_USER: a2a.MessageRoleUser, v1.Role_ROLE_AGENT: a2a.MessageRoleAgent}

// message adds to m, unless that is nil.
func (r *reader) message(m *a2a.Message, f field) *a2a.Message {
	if m == nil {
		m = new(a2a.Message)
		r.spend(limit.MessageCost)
	}
	var references []string
	role := func(f field) { m.Role = roles[v1.Role(r.number(f))] }
	r.read(f, &m.ID, &m.ContextID, &m.TaskID, role, &m.Parts, &m.Metadata, &m.Extensions, &references)
	m.ReferenceTasks = append(m.ReferenceTasks, texts[a2a.TaskID](references)...)
	return m
}

// artifact adds to a, unless that is nil.
func (r *reader) artifact(a *a2a.Artifact, f field) *a2a.Artifact {
	if a == nil {
		var room a2a.ContentParts
		a, room = wire.NewArtifact()
		a.Parts = room
		r.spend(limit.ContainerCost)
	}
	if id := (*string)(&a.ID); r.old {
		r.read(f, id, nil, &a.Name, &a.Description, &a.Parts, &a.Metadata, &a.Extensions)
	} else {
		r.read(f, id, &a.Name, &a.Description, &a.Parts, &a.Metadata, &a.Extensions)
	}
	if len(a.Parts) == 0 {
		a.Parts = nil
	}
	return a
}

// part leaves a signing agent's part that has no content so, for the gate to refuse.
func (r *reader) part(f field) *a2a.Part {
	p := new(a2a.Part)
	r.spend(limit.PartCost)
	text := func(f field) { p.Content = a2a.Text(r.text(f)) }
	if r.old {
		file := func(f field) { r.read(f, (*urlPart)(p), (*rawPart)(p), &p.MediaType, &p.Filename) }
		data := func(f field) {
			p.Content = a2a.Data{Value: map[string]any{}}
			r.read(f, func(f field) { p.Content = a2a.Data{Value: r.json(f, r.object)} })
		}
		r.read(f, text, file, data, &p.Metadata)
		if data, ok := p.Content.(a2a.Data); ok {
			p.Content = a2a.Data{Value: wire.UnwrapData(data.Value, p.Metadata)}
		}
	} else {
		data := func(f field) { p.Content = a2a.Data{Value: r.json(f, r.value)} }
		r.read(f, text, (*rawPart)(p), (*urlPart)(p), data, &p.Metadata, &p.Filename, &p.MediaType)
	}
	if p.Content == nil && (!r.Strict || r.optional) {
		p.Content = a2a.Text("")
	}
	return p
}

func (r *reader) raw(f field) a2a.Raw {
	if !r.old || !r.Base64Twice {
		return append(a2a.Raw{}, r.bytes(f)...)
	}
	b, err := wire.DecodeBase64(r.bytes(f))
	if err != nil && !r.optional {
		r.check(option.Errorf("WithBase64FileBytes", "a file's bytes aren't the base64 text that WithBase64FileBytes says: %w", err))
	}
	return b
}
