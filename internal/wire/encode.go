package wire

import (
	"slices"
	"strconv"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/segmentio/asm/base64"

	"github.com/a2agate/a2agate/internal/jsonval"
)

// Dialect is one of the three JSON spellings of A2A.
type Dialect int

// The dialects.
const (
	V1        Dialect = iota // 1.0, on JSON-RPC and HTTP+JSON alike
	JSONRPC03                // 0.3 on JSON-RPC
	Proto03                  // 0.3 on HTTP+JSON
)

// writer appends JSON. Members with a zero value are left out.
type writer struct {
	Encoder
	b   []byte
	err error
}

// name starts a member or, where it is empty, an element.
func (w *writer) name(name string) {
	if last := w.b[len(w.b)-1]; last != '{' && last != '[' {
		w.b = append(w.b, ',')
	}
	if name != "" {
		w.b = append(append(append(w.b, '"'), name...), '"', ':')
	}
}

func (w *writer) raw(s string)     { w.b = append(w.b, s...) }
func (w *writer) open(name string) { w.name(name); w.raw("{") }
func (w *writer) close()           { w.raw("}") }

func (w *writer) quoted(name, s string) {
	w.name(name)
	w.b = jsonval.AppendString(w.b, s)
}

func (w *writer) text(name, s string) {
	if s != "" {
		w.quoted(name, s)
	}
}

func (w *writer) flag(name string, set bool) {
	if set {
		w.name(name)
		w.raw("true")
	}
}

func (w *writer) count(name string, n *int) {
	if n != nil {
		w.name(name)
		w.b = strconv.AppendInt(w.b, int64(*n), 10)
	}
}

func (w *writer) value(name string, v any) {
	w.name(name)
	var err error
	if w.b, err = jsonval.Append(w.b, v); err != nil {
		w.err = err
	}
}

func (w *writer) metadata(m map[string]any) {
	if len(m) > 0 {
		w.value("metadata", m)
	}
}

func list[T any](w *writer, name string, items []T, each func(T)) {
	w.name(name)
	w.raw("[")
	for _, item := range items {
		each(item)
	}
	w.raw("]")
}

func texts[T ~string](w *writer, name string, items []T) {
	if len(items) > 0 {
		list(w, name, items, func(s T) { w.quoted("", string(s)) })
	}
}

// pick returns the spelling for the writer's dialect.
func (w *writer) pick(v1, jsonrpc03, proto03 string) string {
	return [...]string{v1, jsonrpc03, proto03}[w.Dialect]
}

func (w *writer) message(name string, m *a2a.Message) {
	w.open(name)
	w.messageMembers(m)
	w.close()
}

func (w *writer) messageMembers(m *a2a.Message) {
	w.text("kind", w.pick("", "message", ""))
	w.quoted("messageId", m.ID)
	w.text("contextId", m.ContextID)
	w.text("taskId", string(m.TaskID))
	role := m.Role.String()
	if w.Dialect == JSONRPC03 {
		role = enumName(role, "role")
	}
	w.text("role", role)
	list(w, w.pick("parts", "parts", "content"), m.Parts, w.part)
	w.metadata(m.Metadata)
	texts(w, "extensions", m.Extensions)
	texts(w, "referenceTaskIds", m.ReferenceTasks)
}

func (w *writer) part(p *a2a.Part) {
	w.open("")
	metadata := p.Metadata
	switch content := p.Content.(type) {
	case a2a.Text:
		w.text("kind", w.pick("", "text", ""))
		w.quoted("text", string(content))
	case a2a.Data:
		metadata = w.data(content.Value, metadata)
	default:
		w.file(p)
	}
	if w.Dialect == V1 {
		w.text("filename", p.Filename)
		w.text("mediaType", p.MediaType)
	}
	w.metadata(metadata)
	w.close()
}

// data returns the metadata that the part then needs.
func (w *writer) data(v any, metadata map[string]any) map[string]any {
	if w.Dialect != V1 {
		v, metadata = WrapData(v, metadata)
	}
	if w.Dialect == Proto03 {
		v = map[string]any{"data": v}
	}
	w.text("kind", w.pick("", "data", ""))
	w.value("data", v)
	return metadata
}

func (w *writer) file(p *a2a.Part) {
	if w.Dialect != V1 {
		w.text("kind", w.pick("", "file", ""))
		w.open("file")
		w.text("name", p.Filename)
		w.text("mimeType", p.MediaType)
		defer w.close()
	}
	switch content := p.Content.(type) {
	case a2a.URL:
		w.quoted(w.pick("url", "uri", "fileWithUri"), string(content))
	case a2a.Raw:
		if w.Base64Twice && w.Dialect == Proto03 {
			content = appendBase64(nil, content)
		}
		w.name(w.pick("raw", "bytes", "fileWithBytes"))
		w.b = append(appendBase64(append(w.b, '"'), content), '"')
	}
}

func appendBase64(dst, src []byte) []byte {
	end := len(dst) + base64.StdEncoding.EncodedLen(len(src))
	// Room for the members that follow saves copying the file again.
	dst = slices.Grow(dst, end-len(dst)+1024)
	base64.StdEncoding.Encode(dst[len(dst):end], src)
	return dst[:end]
}
