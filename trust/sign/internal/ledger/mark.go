package ledger

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"slices"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/internal/digest"
	"github.com/a2agate/a2agate/internal/jsonval"
)

// Mark is how a user's message is known again in a task's history, where servers drop some of its
// members or parts. It is short digests, with dots between them, of its id and of each kind of content.
type Mark string

const (
	markBytes   = 12
	longestMark = (markBytes + 1) * (kinds + 1)
)

// The kinds of content.
const (
	textKind = iota
	dataKind
	rawKind
	urlKind
	kinds
)

// MarkOf returns the mark of a message with this id and these parts, which may be nil if they can't be read.
func MarkOf(id string, parts []*a2a.Part) Mark {
	var byKind [kinds][]*a2a.Part
	for _, p := range parts {
		kind, known := textKind, p.Content
		switch content := p.Content.(type) {
		case a2a.Data:
			if kind = dataKind; isBlank(content.Value) { // which stores turn into one another
				continue
			}
			known = asStored(content)
		case a2a.Raw:
			kind = rawKind
		case a2a.URL:
			kind = urlKind
		}
		byKind[kind] = append(byKind[kind], &a2a.Part{Content: known})
	}
	mark := appendField(make([]byte, 0, longestMark), []byte(id))
	for _, parts := range byKind {
		if mark = append(mark, '.'); parts != nil {
			sum, _ := digest.Request(&a2a.Message{Parts: parts}) // what can't be hashed is left out
			mark = append(mark, sum[:min(len(sum), markBytes)]...)
		}
	}
	return Mark(mark)
}

// appendField appends the start of a digest, as [digest.Bytes] spells it.
func appendField(mark, content []byte) []byte {
	sum := sha256.Sum256(content)
	return base64.RawURLEncoding.AppendEncode(mark, sum[:markBytes/4*3])
}

// in returns the mark as a task's record has it. The store lacks the task's id, so nobody can try guesses at a short message.
func (m Mark) in(task a2a.TaskID) Mark {
	mark, salted := make([]byte, 0, longestMark), make([]byte, 0, 128)
	for field := range strings.SplitSeq(string(m), ".") {
		if field != "" {
			mark = appendField(mark, append(append(salted, field...), task...))
		}
		mark = append(mark, '.')
	}
	return Mark(mark[:len(mark)-1])
}

func isBlank(data any) bool {
	if raw, ok := data.(interface{ Text() ([]byte, bool) }); ok {
		text, _ := raw.Text()
		return len(text) <= len("[]")
	}
	return data == nil
}

// asStored returns a digest of data in which an empty list is null, as a2a-go's store makes it.
func asStored(data a2a.Data) a2a.PartContent {
	raw, _ := data.Value.(jsonval.Raw)
	text, canonical := raw.Text()
	if !canonical || text == nil {
		var err error
		if text, err = jsonval.Canonical(data.Value); err != nil {
			return data
		}
	}
	sum, null := sha256.New(), []byte("null")
	for more := true; more; {
		var piece []byte
		piece, text, more = bytes.Cut(text, []byte("[]"))
		if sum.Write(piece); more {
			sum.Write(null)
		}
	}
	return a2a.Raw(sum.Sum(nil))
}

func (m Mark) sameID(other Mark) bool {
	return m != "" && other != "" && m[:markBytes] == other[:markBytes]
}

// is reports whether a message in a history is the one that was sent. It may lack some kinds of content, or have
// a file's URL for its bytes, and the rest must agree. An agent that doesn't keep ids gives a message its own.
func (m Mark) is(sent Mark, keepsIDs bool) bool {
	if m == "" || sent == "" {
		return false
	}
	if m == sent {
		return true
	}
	if m.isBare() || sent.isBare() {
		return m.sameID(sent)
	}
	ours, theirs, compared := strings.Split(string(m), ".")[1:], strings.Split(string(sent), ".")[1:], false
	for kind := range ours {
		switch {
		case ours[kind] == "", kind == urlKind && theirs[rawKind] != "":
		case ours[kind] != theirs[kind]:
			return false
		default:
			compared = true
		}
	}
	return m.sameID(sent) || compared && !keepsIDs
}

// isBare reports whether a mark has only an id.
func (m Mark) isBare() bool { return len(m) == markBytes+kinds }

// History is the user's messages in a task's own history, oldest first. It is empty where the agent keeps none.
type History []Entry

func (h History) in(task a2a.TaskID) History {
	recorded := make(History, len(h))
	for i, entry := range h {
		recorded[i] = Entry{entry.in(task), entry.Aside}
	}
	return recorded
}

// Lacks reports whether the history has users' messages, and this one isn't among them.
func (h History) Lacks(sent Mark) bool {
	return len(h) > 0 && !slices.ContainsFunc(h, func(e Entry) bool { return e.is(sent, false) })
}

// Entry is a message in a History.
type Entry struct {
	Mark
	// Aside says that it has only what an agent may say itself in the user's role, such as a tool's result.
	Aside bool
}
