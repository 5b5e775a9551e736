package mcp

import (
	"encoding/json"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/internal/answer"
	"github.com/a2agate/a2agate/internal/jsonval"
	"github.com/a2agate/a2agate/internal/opaque"
	"github.com/a2agate/a2agate/internal/view"
	"github.com/a2agate/a2agate/task"
)

// The parts of an outcome, named as in a report. Data and files are JSON.
const (
	partText        = "text"
	partMessage     = "message"
	partData        = "data"
	partFiles       = "files"
	partQuestion    = "question"
	partExplanation = "explanation"
)

// takeContent sorts a result's answer into parts. Its data stays the text that the gate checked.
func (o *outcome) takeContent(done *task.Completed) {
	result := opaque.Open(opaque.Value[view.Result](*done))
	whole := answer.Of(result.Judged.Artifacts(), result.Judged.Message(), result.Pieces)
	var cover strings.Builder
	for _, p := range whole.MessageParts() {
		cover.WriteString(p.Text())
	}
	if o.texts = map[string]string{partText: whole.Text()}; cover.String() != o.texts[partText] {
		o.texts[partMessage] = cover.String()
	}
	var data []any
	var listed []listedFile
	for _, artifact := range append(whole.Artifacts(), &a2a.Artifact{Parts: whole.MessageParts()}) {
		for _, p := range artifact.Parts {
			switch content := p.Content.(type) {
			case a2a.Data:
				data = append(data, content.Value)
			case a2a.Raw, a2a.URL:
				listed, o.files = append(listed, listFile(len(listed), p, artifact.Name)), append(o.files, p)
				o.size += len(p.Raw())
			}
		}
	}
	if data != nil {
		text, _ := jsonval.Append(nil, data) // it was read from JSON
		o.texts[partData] = string(text)
	}
	if listed != nil {
		o.texts[partFiles] = string(marshal(listed))
	}
	for _, text := range o.texts {
		o.size += len(text)
	}
}

// remainder is what a call left out of a part, as read_result takes it.
type remainder struct {
	Part   string `json:"part"`
	Offset int    `json:"offset"`
	Bytes  int    `json:"totalBytes"`
}

// fill gives a report the first page of each text, and each JSON part that fits a page whole.
func (r *report) fill(o *outcome, pageBytes int) {
	for _, part := range []string{partText, partMessage, partQuestion, partExplanation} {
		*r.field(part) = r.page(part, o.texts[part], 0, pageBytes)
	}
	whole := func(part string) json.RawMessage {
		if n := len(o.texts[part]); n > pageBytes {
			r.More = append(r.More, remainder{Part: part, Bytes: n})
			return nil
		}
		return json.RawMessage(o.texts[part])
	}
	r.Data, r.Files = whole(partData), whole(partFiles)
}

// field returns where a page of a part goes.
func (r *report) field(part string) *string {
	switch part {
	case partMessage:
		return &r.Message
	case partQuestion:
		return &r.Question
	case partExplanation:
		return &r.Explanation
	}
	return &r.Text
}

// page returns text from an offset, up to a character's end, and notes in the report what is left.
func (r *report) page(part, text string, offset, most int) string {
	end := min(offset+most, len(text))
	for end < len(text) && end > offset+1 && !utf8.RuneStart(text[end]) {
		end--
	}
	if end < len(text) {
		r.More = append(r.More, remainder{Part: part, Offset: end, Bytes: len(text)})
	}
	return text[offset:end]
}

func checkOffset(offset, size int, startsCharacter func() bool) error {
	if offset < 0 || offset > size || offset < size && !startsCharacter() {
		return invalid(fmt.Sprintf(`Expected an offset that "more" gave, within the part's %d bytes.`, size))
	}
	return nil
}

// readText gives a report one page of a text.
func (r *report) readText(part, text string, offset, most int) error {
	err := checkOffset(offset, len(text), func() bool { return utf8.RuneStart(text[offset]) })
	if err == nil {
		*r.field(part) = r.page(part, text, offset, most)
	}
	return err
}
