package wire

import (
	"bytes"
	"strconv"

	"github.com/a2agate/a2agate/internal/jsonval"
)

// holder returns the name, in 1.0, of a member whose value is one of A2A's own objects or a list of them.
func holder(name []byte) string {
	switch string(name) {
	case "message", "msg", "request", "update":
		return "message"
	case "parts", "content":
		return "parts"
	case "status", "artifact", "artifacts", "history", "configuration":
		return string(name)
	}
	return ""
}

func holdsOwn(name []byte) bool { return holder(name) != "" || string(name) == "file" }

// isKnown reports whether a member is one that the decoder reads, in any dialect, in an event or a request.
func isKnown(name []byte) bool {
	switch string(name) {
	case "kind", "type", "id", "state", "timestamp", "final", "append", "metadata", "role", "extensions", "name", "description",
		"text", "data", "raw", "bytes", "url", "uri", "filename", "tenant", "blocking",
		"taskId", "task_id", "contextId", "context_id", "messageId", "message_id", "artifactId", "artifact_id", "lastChunk", "last_chunk",
		"referenceTaskIds", "reference_task_ids", "mediaType", "media_type", "mimeType", "mime_type",
		"fileWithUri", "file_with_uri", "fileWithBytes", "file_with_bytes",
		"acceptedOutputModes", "accepted_output_modes", "historyLength", "history_length", "returnImmediately", "return_immediately",
		"taskPushNotificationConfig", "task_push_notification_config", "pushNotificationConfig", "push_notification_config",
		"pushNotification", "push_notification":
		return true
	}
	return holdsOwn(name)
}

// KeepUnknown returns written, which is an event or a send's params as an Encoder has written it
// anew, with the members of its original that no dialect has. Each goes to the same place.
func KeepUnknown(written, original []byte) []byte {
	unknown := map[string][]byte{}
	eachObject(original, func(path []byte, _ jsonval.Span, others []byte) {
		if others != nil {
			unknown[string(path)] = others
		}
	})
	if len(unknown) == 0 {
		return written
	}
	var edits []jsonval.Edit
	eachObject(written, func(path []byte, object jsonval.Span, _ []byte) {
		if others := unknown[string(path)]; others != nil {
			if object.Len() == len("{}") {
				others = others[1:]
			}
			edits = append(edits, jsonval.Span{Start: object.End - 1, End: object.End - 1}.Replace(others))
		}
	})
	return bytes.Join(jsonval.Span{End: len(written)}.Edited(written, edits), nil)
}

// eachObject visits each of A2A's own objects in a text, with its unknown members, each after a comma.
func eachObject(text []byte, visit func(path []byte, object jsonval.Span, others []byte)) {
	r := jsonval.NewReader(text, false, jsonval.MaxDepth)
	defer r.Close() // the text has been decoded, or was just written
	var walk func(path []byte)
	walk = func(path []byte) {
		if i := int64(0); r.Kind() == '[' {
			for range r.Elements {
				walk(strconv.AppendInt(append(path, '/'), i, 10))
				i++
			}
			return
		}
		start, isObject := r.Start(), r.Kind() == '{'
		var others []byte
		for name := range r.Members {
			switch member, below := r.Name().Start, holder(name); {
			case below != "":
				walk(append(append(path, '/'), below...))
			case isKnown(name):
				r.Skip()
			default:
				r.Skip()
				others = append(append(others, ','), r.Since(member).Of(text)...)
			}
		}
		if isObject {
			visit(path, r.Since(start), others)
		}
	}
	walk(make([]byte, 0, 64))
}
