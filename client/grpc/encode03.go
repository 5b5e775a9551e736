package grpc

import (
	"encoding/base64"

	v03 "github.com/a2aproject/a2a-go/a2apb"
	"github.com/a2aproject/a2a-go/v2/a2a"
	"google.golang.org/protobuf/proto"

	"github.com/a2agate/a2agate/internal/wire"
)

// The parts of 0.3's resource names.
const (
	tasksPrefix  = "tasks/"
	configsInfix = "/pushNotificationConfigs/"
)

func (w *writer) request03(r *wire.Request) proto.Message {
	task := tasksPrefix + string(r.TaskID)
	var history int32 // 0.3 can't tell a length of zero from none
	if r.HistoryLength != nil {
		history = *count(r.HistoryLength)
	}
	switch r.Op {
	case wire.Send, wire.SendStreaming:
		config := &v03.SendMessageConfiguration{
			AcceptedOutputModes: r.OutputModes, HistoryLength: history, Blocking: !r.ReturnImmediately, PushNotification: w.pushConfig03(r.Push),
		}
		return &v03.SendMessageRequest{Request: w.message03(r.Message), Metadata: w.metadata(r.Metadata), Configuration: config}
	case wire.GetTask:
		return &v03.GetTaskRequest{Name: task, HistoryLength: history}
	case wire.ListTasks:
		return &v03.ListTasksRequest{
			ContextId: r.List.ContextID, Status: v03.TaskState(w.state(r.List.Status)), PageSize: *count(&r.List.PageSize), PageToken: r.PageToken,
			HistoryLength: history, LastUpdatedTime: timestamp(r.List.StatusTimestampAfter), IncludeArtifacts: r.List.IncludeArtifacts,
		}
	case wire.CancelTask:
		return &v03.CancelTaskRequest{Name: task}
	case wire.Subscribe:
		return &v03.TaskSubscriptionRequest{Name: task}
	case wire.CreatePushConfig:
		return &v03.CreateTaskPushNotificationConfigRequest{Parent: task, ConfigId: r.Push.ID, Config: &v03.TaskPushNotificationConfig{
			Name: task + configsInfix + r.Push.ID, PushNotificationConfig: w.pushConfig03(r.Push),
		}}
	case wire.GetPushConfig:
		return &v03.GetTaskPushNotificationConfigRequest{Name: task + configsInfix + r.ConfigID}
	case wire.ListPushConfigs:
		return &v03.ListTaskPushNotificationConfigRequest{Parent: task, PageToken: r.PageToken}
	case wire.DeletePushConfig:
		return &v03.DeleteTaskPushNotificationConfigRequest{Name: task + configsInfix + r.ConfigID}
	}
	return &v03.GetAgentCardRequest{}
}

func (w *writer) message03(m *a2a.Message) *v03.Message {
	return &v03.Message{
		MessageId: m.ID, ContextId: m.ContextID, TaskId: string(m.TaskID), Role: v03.Role(v03.Role_value[m.Role.String()]),
		Parts: each(m.Parts, w.part03), Metadata: w.metadata(m.Metadata), Extensions: m.Extensions,
		ReferenceTaskIds: texts[string](m.ReferenceTasks),
	}
}

func (w *writer) part03(p *a2a.Part) *v03.Part {
	part, metadata := new(v03.Part), p.Metadata
	file := &v03.FilePart{Name: p.Filename, MimeType: p.MediaType}
	switch content := p.Content.(type) {
	case a2a.Text:
		part.Part = &v03.Part_Text{Text: string(content)}
	case a2a.Raw:
		if w.base64Twice {
			content = base64.StdEncoding.AppendEncode(nil, content)
		}
		part.Part, file.File = &v03.Part_File{File: file}, &v03.FilePart_FileWithBytes{FileWithBytes: content}
	case a2a.URL:
		part.Part, file.File = &v03.Part_File{File: file}, &v03.FilePart_FileWithUri{FileWithUri: string(content)}
	case a2a.Data:
		var object any
		object, metadata = wire.WrapData(content.Value, metadata)
		part.Part = &v03.Part_Data{Data: &v03.DataPart{Data: w.value(object).GetStructValue()}}
	}
	part.Metadata = w.metadata(metadata)
	return part
}

func (w *writer) pushConfig03(c *a2a.PushConfig) *v03.PushNotificationConfig {
	if c == nil {
		return nil
	}
	config := &v03.PushNotificationConfig{Id: c.ID, Url: c.URL, Token: c.Token}
	if c.Auth != nil {
		config.Authentication = &v03.AuthenticationInfo{Schemes: []string{c.Auth.Scheme}, Credentials: c.Auth.Credentials}
	}
	return config
}
