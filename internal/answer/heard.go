package answer

import (
	"maps"
	"slices"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"
)

// Heard gathers what an agent says in one turn into one message, in linear time. Frameworks
// send an answer as tokens, as all the text so far, or whole among notes of progress, and
// don't say which. It shares the parts that it is given. The zero value has heard nothing.
type Heard struct {
	last    *a2a.Message
	changed bool // the last message isn't all that there is to give
	// parts has each text once, at the place of its first piece.
	parts []*a2a.Part
	texts []*text
	data  []int // the places in parts of the last message's data
	size  int64
}

// Add takes the agent's next message. A user's is an echo of the request, and is left out.
func (h *Heard) Add(m *a2a.Message) {
	if m == nil || m.Role == a2a.MessageRoleUser {
		return
	}
	h.last, h.changed = m, h.last != nil
	// A message with a tool's call or result is about nothing else.
	whole := marked(m.Metadata)
	for _, p := range m.Parts {
		if p != nil && !whole.Aside() && p.Data() != nil {
			whole = shaped(p)
		}
	}
	if said := sectionOf(m); len(said.parts) > 0 && !whole.Aside() {
		for _, i := range h.data { // which may have been progress
			h.parts[i] = withRole(h.parts[i], Draft)
		}
		if h.data = nil; said.text != "" {
			h.addText(m.ID, said.text, false)
		}
	}
	for _, p := range m.Parts {
		if p == nil || isText(p) && !whole.Aside() && !marked(p.Metadata).Aside() {
			continue
		}
		if whole.Aside() {
			p, h.changed = withRole(p, whole), true
		} else if p.Data() != nil && marked(p.Metadata) == Said {
			h.data = append(h.data, len(h.parts))
		}
		h.parts, h.size = append(h.parts, p), h.size+partSize(p)
	}
}

func withRole(p *a2a.Part, role Role) *a2a.Part {
	p = new(*p)
	p.Metadata = maps.Clone(p.Metadata)
	p.SetMeta(roleKey, role.String())
	return p
}

func (h *Heard) addText(id, piece string, apart bool) {
	if len(h.texts) == 0 || apart || h.open().endsBefore(id, piece) {
		next := &text{place: a2a.NewTextPart("")}
		if len(h.texts) > 0 {
			next.opening = firstWord(h.open().String())
		}
		h.parts, h.texts, h.size = append(h.parts, next.place), append(h.texts, next), h.size+2*partSize(next.place)
	}
	t := h.open()
	h.size -= int64(t.all.Len())
	t.add(id, piece)
	h.size += int64(t.all.Len())
}

func (h *Heard) open() *text { return h.texts[len(h.texts)-1] }

// Last returns the last message as it came, or nil.
func (h *Heard) Last() *a2a.Message { return h.last }

// EndsInTokens reports whether the last text came in several pieces.
func (h *Heard) EndsInTokens() bool { return len(h.texts) > 0 && h.open().pieces > 1 }

// Size returns about how much memory is held.
func (h *Heard) Size() int64 { return h.size }

// Substantial reports whether any text has been heard that isn't plainly a note of progress.
func (h *Heard) Substantial() bool {
	return slices.ContainsFunc(h.texts, func(t *text) bool { return !t.isNote() })
}

// Message returns all that was heard as one message, or nil. Notes of progress are left
// out, unless one is the last text.
func (h *Heard) Message() *a2a.Message {
	if !h.changed || len(h.parts) == 0 {
		return h.last
	}
	m, texts, before := new(*h.last), h.texts, ""
	m.Parts = make(a2a.ContentParts, 0, len(h.parts))
	if marked(m.Metadata) != Said {
		m.Metadata = nil
	}
	for _, p := range h.parts {
		if len(texts) == 0 || p != texts[0].place {
			m.Parts = append(m.Parts, p)
			continue
		}
		said, note := texts[0].String(), texts[0].isNote()
		if texts = texts[1:]; note && len(texts) > 0 {
			continue
		}
		if before != "" && !spaceBetween(before, said) {
			said = "\n" + said
		}
		m.Parts, before = append(m.Parts, a2a.NewTextPart(said)), said
	}
	return m
}

// Conclude returns a task's final message, given the one that its completion carries, if any. One that has
// text stands alone, unless it is only the last of the tokens, or says no more than that the work is done.
// Beside artifacts, notes of progress make no message. Beside data, only tokens or a sentence do.
func (h *Heard) Conclude(final *a2a.Message, hasArtifacts, hasData bool) *a2a.Message {
	own := sectionOf(final)
	hasData = hasData || slices.ContainsFunc(own.parts, isData)
	prose := h.Substantial() && (h.EndsInTokens() || endsSentence(strings.TrimSpace(h.open().String())))
	if hasArtifacts && !h.Substantial() || hasData && !prose {
		return final
	}
	if own.text != "" && final.Role != a2a.MessageRoleUser {
		switch {
		case len(h.texts) == 0 || sameText(h.open().String(), own.text):
			return final
		case h.open().cutAtSpace && isClosing(own.text) || isStock(own.text) && h.Substantial():
			return h.Message()
		case prose && isClosing(own.text): // what came before may be the answer, or may not
			h.addText(final.ID, own.text, true)
			h.changed = true
			return h.Message()
		case !h.open().goesOnWith(final.ID, own.text):
			return final
		}
	}
	h.Add(final)
	return h.Message()
}

// Turn tells what an agent said in its last turn from the rest that a history has after the user's last message.
type Turn struct {
	// Request is the id of the user's message, which some agents echo.
	Request string
	// Fingerprints has that of the question which it answered, which a2a-go files after the reply.
	Fingerprints []string
	// Status is the task's present message, which the JS SDK files at once.
	Status *a2a.Message
}

// Has reports whether the message at place i, of the n that follow the user's, is one of the turn's.
func (t Turn) Has(m *a2a.Message, i, n int) bool {
	return m != nil && (m.ID == "" || m.ID != t.Request) &&
		(i > 0 || !slices.Contains(t.Fingerprints, fingerprintMessage(m))) && (i < n-1 || fingerprintMessage(m) != fingerprintMessage(t.Status))
}

// In returns what a task's history has of the turn.
func (t Turn) In(history []*a2a.Message) *Heard {
	start := len(history)
	for start > 0 && history[start-1].Role != a2a.MessageRoleUser {
		start--
	}
	h := new(Heard)
	for i, m := range history[start:] {
		if t.Has(m, i, len(history)-start) {
			h.Add(m)
		}
	}
	return h
}

// Has reports whether a piece of text is in what was heard.
func (h *Heard) Has(piece string) bool {
	return slices.ContainsFunc(h.texts, func(t *text) bool { return strings.Contains(t.String(), strings.TrimSpace(piece)) })
}
