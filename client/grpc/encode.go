package grpc

import (
	"cmp"
	"fmt"
	"math"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	v1 "github.com/a2aproject/a2a-go/v2/a2apb/v1"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/a2agate/a2agate/internal/jsonval"
	"github.com/a2agate/a2agate/internal/wire"
)

// writer makes requests, which share their text and bytes with the caller's.
// a2a-go's pbconv won't do: it refuses data that isn't an object.
type writer struct {
	base64Twice bool
	err         error // the first
}

func (w *writer) check(err error) { w.err = cmp.Or(w.err, err) }

func (w *writer) request(r *wire.Request) proto.Message {
	tenant, id := r.Tenant, string(r.TaskID)
	switch r.Op {
	case wire.Send, wire.SendStreaming:
		config := &v1.SendMessageConfiguration{
			AcceptedOutputModes: r.OutputModes, HistoryLength: count(r.HistoryLength), ReturnImmediately: r.ReturnImmediately,
			TaskPushNotificationConfig: w.pushConfig(r),
		}
		return &v1.SendMessageRequest{Tenant: tenant, Message: w.message(r.Message), Metadata: w.metadata(r.Metadata), Configuration: config}
	case wire.GetTask:
		return &v1.GetTaskRequest{Tenant: tenant, Id: id, HistoryLength: count(r.HistoryLength)}
	case wire.ListTasks:
		list := &v1.ListTasksRequest{
			Tenant: tenant, ContextId: r.List.ContextID, Status: w.state(r.List.Status), PageToken: r.PageToken,
			HistoryLength: count(r.HistoryLength), StatusTimestampAfter: timestamp(r.List.StatusTimestampAfter),
		}
		if r.List.PageSize != 0 {
			list.PageSize = count(&r.List.PageSize)
		}
		if r.List.IncludeArtifacts {
			list.IncludeArtifacts = new(true)
		}
		return list
	case wire.CancelTask:
		return &v1.CancelTaskRequest{Tenant: tenant, Id: id, Metadata: w.metadata(r.Metadata)}
	case wire.Subscribe:
		return &v1.SubscribeToTaskRequest{Tenant: tenant, Id: id}
	case wire.CreatePushConfig:
		config := w.pushConfig(r)
		config.Tenant, config.TaskId = tenant, id
		return config
	case wire.GetPushConfig:
		return &v1.GetTaskPushNotificationConfigRequest{Tenant: tenant, TaskId: id, Id: r.ConfigID}
	case wire.ListPushConfigs:
		return &v1.ListTaskPushNotificationConfigsRequest{Tenant: tenant, TaskId: id, PageToken: r.PageToken}
	case wire.DeletePushConfig:
		return &v1.DeleteTaskPushNotificationConfigRequest{Tenant: tenant, TaskId: id, Id: r.ConfigID}
	}
	return &v1.GetExtendedAgentCardRequest{Tenant: tenant}
}

func (w *writer) message(m *a2a.Message) *v1.Message {
	return &v1.Message{
		MessageId: m.ID, ContextId: m.ContextID, TaskId: string(m.TaskID), Role: v1.Role(v1.Role_value[m.Role.String()]),
		Parts: each(m.Parts, w.part), Metadata: w.metadata(m.Metadata), Extensions: m.Extensions,
		ReferenceTaskIds: texts[string](m.ReferenceTasks),
	}
}

func (w *writer) part(p *a2a.Part) *v1.Part {
	part := &v1.Part{Filename: p.Filename, MediaType: p.MediaType, Metadata: w.metadata(p.Metadata)}
	switch content := p.Content.(type) {
	case a2a.Text:
		part.Content = &v1.Part_Text{Text: string(content)}
	case a2a.Raw:
		part.Content = &v1.Part_Raw{Raw: content}
	case a2a.URL:
		part.Content = &v1.Part_Url{Url: string(content)}
	case a2a.Data:
		part.Content = &v1.Part_Data{Data: w.value(content.Value)}
	}
	return part
}

func (w *writer) pushConfig(r *wire.Request) *v1.TaskPushNotificationConfig {
	c := r.Push
	if c == nil {
		return nil
	}
	config := &v1.TaskPushNotificationConfig{Id: c.ID, Url: c.URL, Token: c.Token}
	if c.Auth != nil {
		config.Authentication = &v1.AuthenticationInfo{Scheme: c.Auth.Scheme, Credentials: c.Auth.Credentials}
	}
	return config
}

func (w *writer) value(v any) *structpb.Value {
	value, err := structpb.NewValue(jsonval.Clone(v))
	w.check(err)
	return value
}

func (w *writer) metadata(m map[string]any) *structpb.Struct {
	if len(m) == 0 {
		return nil
	}
	return w.value(m).GetStructValue()
}

// state refuses a filter that has no number, since none would mean every task.
// Both versions number the states alike.
func (w *writer) state(s a2a.TaskState) v1.TaskState {
	n, known := v1.TaskState_value[s.String()]
	if !known {
		w.check(fmt.Errorf("%w: expected one of a2a's task states, found %.40q", a2a.ErrInvalidParams, string(s)))
	}
	return v1.TaskState(n)
}

func count(n *int) *int32 {
	if n == nil {
		return nil
	}
	return new(int32(min(max(*n, math.MinInt32), math.MaxInt32)))
}

func timestamp(t *time.Time) *timestamppb.Timestamp {
	if t == nil {
		return nil
	}
	return timestamppb.New(*t)
}

// each converts a list, and returns nil for an empty one.
func each[From, To any](list []From, convert func(From) To) []To {
	if len(list) == 0 {
		return nil
	}
	converted := make([]To, len(list))
	for i, item := range list {
		converted[i] = convert(item)
	}
	return converted
}

func texts[To, From ~string](list []From) []To {
	return each(list, func(s From) To { return To(s) })
}
