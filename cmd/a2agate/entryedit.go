package main

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/a2agate/a2agate/internal/lazy"

	"go.yaml.in/yaml/v3"
)

// edit is a change to one key of a policy entry.
type edit struct {
	Key string `json:"key"`
	// Action is one of the three below.
	Action string `json:"action"`
	// Was is the value that goes, in words.
	Was   string `json:"was,omitempty"`
	Value any    `json:"value,omitempty"`
}

const (
	setKey    = "set"
	extendKey = "extend" // add one item to a list, which may be written as one value
	removeKey = "remove"
)

// entryText is one entry in the text of a policy file. It is edited as text, so all else stays as it was written.
type entryText struct {
	text       string
	isJSON     bool
	lineStarts []int
	node       *yaml.Node
}

var (
	lineBreak  = lazy.Regexp(`\r\n|[\r\n\x{85}\x{2028}\x{2029}]`) // as YAML's parser counts them
	jsonEscape = lazy.Regexp(`\\.`)
	errLayout  = errors.New("its entry is written in a way that can't be edited safely")
)

// editEntry applies edits to the entry at an index of a policy that loads.
func editEntry(text string, index int, edits []edit) (string, error) {
	for _, e := range edits {
		entry, err := findEntry(text, index)
		if err != nil {
			return "", err
		}
		if text, err = entry.apply(e); err != nil {
			return "", err
		}
	}
	return text, nil
}

func findEntry(text string, index int) (*entryText, error) {
	t, parsed := &entryText{text: text, isJSON: json.Valid([]byte(text)), lineStarts: []int{0}}, text
	if t.isJSON { // YAML lacks some of JSON's escapes, and only places matter here
		parsed = jsonEscape().ReplaceAllString(text, "__")
	}
	var document yaml.Node
	if err := yaml.Unmarshal([]byte(parsed), &document); err != nil || document.IsZero() {
		return nil, errLayout
	}
	for _, at := range lineBreak().FindAllStringIndex(text, -1) {
		t.lineStarts = append(t.lineStarts, at[1])
	}
	_, agents := member(document.Content[0], "agents")
	if agents != nil && agents.Kind == yaml.SequenceNode && index < len(agents.Content) {
		agents = agents.Content[index]
	}
	if t.node = agents; agents == nil || agents.Kind != yaml.MappingNode {
		return nil, errLayout
	}
	return t, nil
}

// member returns one of a mapping's own keys, and its value.
func member(mapping *yaml.Node, name string) (key, value *yaml.Node) {
	for pair := range slices.Chunk(mapping.Content, 2) {
		if pair[0].Value == name {
			return pair[0], pair[1]
		}
	}
	return nil, nil
}

func (t *entryText) apply(e edit) (string, error) {
	key, value := member(t.node, e.Key)
	written := t.spell(e.Value)
	switch {
	case key == nil && e.Action == setKey:
		return t.insert(e.Key, written)
	case key == nil: // it is merged in from another entry
		return "", errLayout
	case e.Action == removeKey:
		return t.cut(t.start(key), t.end(value)), nil
	case e.Action == extendKey:
		return t.extend(value, written), nil
	case isBlockList(value): // item by item, since there may be comments between
		for _, item := range slices.Backward(value.Content[1:]) {
			t.text = t.cut(strings.LastIndexByte(t.text[:t.start(item)], '-'), t.end(item))
		}
		value = value.Content[0]
	}
	return t.splice(t.start(value), t.end(value), written), nil
}

func isBlockList(n *yaml.Node) bool {
	return n.Kind == yaml.SequenceNode && n.Style&yaml.FlowStyle == 0
}

// spell writes a value on one line, in a form that suits a block, a list in brackets and, where the file is that, JSON.
func (t *entryText) spell(value any) string {
	if t.isJSON {
		written, _ := json.Marshal(value) // it is text, a list of it, or a boolean
		return string(written)
	}
	var list yaml.Node
	_ = list.Encode([]any{value})
	list.Style = yaml.FlowStyle
	written, _ := yaml.Marshal(&list)
	return strings.Join(strings.Fields(string(written[1:len(written)-len("]\n")])), " ")
}

func (t *entryText) splice(from, to int, with string) string {
	return t.text[:from] + with + t.text[to:]
}

// insert adds a key after the entry's level or else its URL, where a reader looks first.
func (t *entryText) insert(name, written string) (string, error) {
	key, value := member(t.node, "verify")
	if key == nil {
		key, value = member(t.node, "url")
	}
	if key == nil {
		return "", errLayout
	}
	pair, end := t.spell(name)+": "+written, t.end(value)
	indent := t.text[t.lineStarts[key.Line-1]:t.start(key)]
	switch {
	case t.node.Style&yaml.FlowStyle == 0:
		end = t.lineEnd(end)
		return t.splice(end, end, t.newline()+strings.Repeat(" ", key.Column-1)+pair), nil
	case strings.TrimSpace(indent) == "":
		return t.splice(end, end, ","+t.newline()+indent+pair), nil
	}
	return t.splice(end, end, ", "+pair), nil
}

func (t *entryText) extend(list *yaml.Node, written string) string {
	switch {
	case isBlockList(list):
		last := list.Content[len(list.Content)-1]
		end := t.lineEnd(t.end(last))
		return t.splice(end, end, t.newline()+t.text[t.lineStarts[last.Line-1]:t.start(last)]+written)
	case list.Kind == yaml.SequenceNode && len(list.Content) > 0:
		end := t.end(list.Content[len(list.Content)-1])
		return t.splice(end, end, ", "+written)
	}
	return t.splice(t.start(list), t.end(list), "["+t.text[t.start(list):t.end(list)]+", "+written+"]")
}

// cut removes some text with the comma that parts it from its neighbour, and its line if that is left empty.
func (t *entryText) cut(from, to int) string {
	before, after := t.text[:from], strings.TrimLeft(t.text[to:], " \t")
	if rest, ok := strings.CutPrefix(after, ","); ok {
		after = strings.TrimLeft(rest, " \t")
	} else if rest, ok := strings.CutSuffix(strings.TrimRight(before, " \t\r\n"), ","); ok && t.node.Style&yaml.FlowStyle != 0 {
		return rest + t.text[to:]
	}
	rest, ended := strings.CutPrefix(after, t.newline())
	if line := strings.TrimRight(before, " \t"); (ended || after == "") && strings.HasSuffix(line, t.newline()) {
		return line + rest
	}
	return before + after
}

func (t *entryText) newline() string { return lineEndOf(t.text) }

func (t *entryText) lineEnd(from int) int {
	if i := strings.IndexAny(t.text[from:], "\r\n"); i >= 0 {
		return from + i
	}
	return len(t.text)
}

// start is the offset of a node, after its anchor if it has one.
func (t *entryText) start(n *yaml.Node) int {
	at := t.lineStarts[n.Line-1]
	for range n.Column - 1 {
		_, size := utf8.DecodeRuneInString(t.text[at:])
		at += size
	}
	if rest, anchored := strings.CutPrefix(t.text[at:], "&"+n.Anchor); anchored {
		return len(t.text) - len(strings.TrimLeft(rest, " \t"))
	}
	return at
}

var (
	quoted     = lazy.Regexp(`^(?:"(?:[^"\\]|\\.)*"|'(?:[^']|'')*')`)
	endOfAList = lazy.Regexp(`^(?:[\s,\[]|#[^\r\n]*)*\]`)
)

// end is the offset after a text, an alias or a list of them. It may be wrong for a form that is rare in a
// policy, such as a folded text, so an edited file is checked before it is saved.
func (t *entryText) end(n *yaml.Node) int {
	at := t.start(n)
	switch {
	case n.Kind == yaml.SequenceNode:
		if len(n.Content) > 0 {
			at = t.end(n.Content[len(n.Content)-1])
		}
		if isBlockList(n) {
			return at
		}
		return at + len(endOfAList().FindString(t.text[at:]))
	case n.Kind == yaml.AliasNode:
		return at + len("*") + len(n.Value)
	case n.Style&(yaml.DoubleQuotedStyle|yaml.SingleQuotedStyle) != 0:
		return at + len(quoted().FindString(t.text[at:]))
	}
	return min(at+len(n.Value), len(t.text))
}

// commentsOf returns the lines of a document's comments, sorted.
func commentsOf(text string) (comments []string) {
	var visit func(*yaml.Node)
	visit = func(n *yaml.Node) {
		for line := range strings.Lines(n.HeadComment + "\n" + n.LineComment + "\n" + n.FootComment) {
			if line = strings.TrimSpace(line); line != "" {
				comments = append(comments, line)
			}
		}
		for _, child := range n.Content {
			visit(child)
		}
	}
	var document yaml.Node
	_ = yaml.Unmarshal([]byte(text), &document) // one that it can't read is JSON, which has none
	visit(&document)
	slices.Sort(comments)
	return comments
}
