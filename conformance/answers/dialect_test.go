package answers

import (
	"encoding/json"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"
)

// raw is an event that is streamed as exactly this JSON. A store sees Event, which may be nil.
type raw struct {
	a2a.Event
	json string
}

type object = map[string]any

// encode returns an event as the result of a send or a stream. It shares no code with the client's decoder.
func encode(event a2a.Event, version a2a.ProtocolVersion) any {
	if r, ok := event.(raw); ok {
		return json.RawMessage(r.json)
	}
	var wrapper object
	must(json.Unmarshal(marshal(a2a.StreamResponse{Event: event}), &wrapper))
	if version != "0.3" {
		return wrapper
	}
	kinds := map[string]string{"task": "task", "message": "message", "statusUpdate": "status-update", "artifactUpdate": "artifact-update"}
	var inner object
	for name, value := range wrapper {
		inner = value.(object)
		inner["kind"] = kinds[name]
	}
	if update, ok := event.(*a2a.TaskStatusUpdateEvent); ok {
		inner["final"] = update.Status.State != a2a.TaskStateWorking && update.Status.State != a2a.TaskStateSubmitted
	}
	respell(inner)
	return inner
}

// encodeRead returns a task as the result of a read.
func encodeRead(t *a2a.Task, version a2a.ProtocolVersion) any {
	if version == "0.3" {
		return encode(t, version)
	}
	return t
}

// respell turns 1.0's JSON into 0.3's.
func respell(value any) {
	switch v := value.(type) {
	case []any:
		for _, item := range v {
			respell(item)
		}
	case object:
		if role, ok := v["role"].(string); ok {
			v["kind"], v["role"] = "message", strings.ToLower(strings.TrimPrefix(role, "ROLE_"))
		}
		if state, ok := v["state"].(string); ok {
			v["state"] = strings.ReplaceAll(strings.ToLower(strings.TrimPrefix(state, "TASK_STATE_")), "_", "-")
		}
		parts, _ := v["parts"].([]any)
		for _, part := range parts {
			respellPart(part.(object))
		}
		for _, name := range []string{"status", "message", "history", "artifact", "artifacts"} {
			respell(v[name])
		}
	}
}

func respellPart(part object) {
	for _, kind := range []string{"text", "data"} {
		if _, ok := part[kind]; ok {
			part["kind"] = kind
			return
		}
	}
	file := object{}
	for name, older := range map[string]string{"url": "uri", "raw": "bytes", "filename": "name", "mediaType": "mimeType"} {
		if value, ok := part[name]; ok {
			file[older] = value
			delete(part, name)
		}
	}
	part["kind"], part["file"] = "file", file
}

func marshal(v any) []byte {
	b, err := json.Marshal(v)
	must(err)
	return b
}

func must(err error) {
	if err != nil {
		panic(err)
	}
}
