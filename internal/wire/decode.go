package wire

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"strconv"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/internal/jsonval"
	"github.com/a2agate/a2agate/internal/limit"
)

// Decoder reads replies, events and push notifications.
type Decoder struct {
	// Strict refuses duplicate names and invalid UTF-8, and leaves a part whose
	// content is ambiguous without any, which no digest accepts.
	Strict   bool
	MaxDepth int
	// TaskBytes, unless zero, bounds what one text may swell to: see limit.Budget.
	TaskBytes int64
	// RawData keeps a data part's object or array as a jsonval.Raw, which no user may be given.
	RawData bool
	// Dialect settles the two forms that can't be told from their shape: both
	// are in Proto03, which wraps data, and may encode file bytes twice.
	Dialect     Dialect
	Base64Twice bool
}

// Reply is whatever one JSON text held. It is empty for a text that holds
// nothing known, such as a heartbeat.
type Reply struct {
	Event         a2a.Event
	Tasks         []*a2a.Task
	Configs       []*a2a.PushConfig
	NextPageToken string
	// TotalSize and PageSize are a listing's, where it gives them.
	TotalSize, PageSize int
	// Card is the JSON of an extended card.
	Card []byte
}

// Decode reads b, with or without a JSON-RPC envelope. An error that the agent
// sent is an *Error. The Reply doesn't refer to b.
func (d Decoder) Decode(b []byte) (Reply, error) {
	p := d.parser(b)
	var reply Reply
	p.result(&reply, unknownShape)
	return reply, p.finish()
}

// Payload returns a copy of the result in b's envelope, or of all of b where
// there is none.
func (d Decoder) Payload(b []byte) ([]byte, error) {
	p := d.parser(b)
	payload := p.src
	for name := range p.Members {
		switch string(name) {
		case "result":
			start := p.Offset()
			p.Skip()
			payload = bytes.TrimLeft(p.src[start:p.Offset()], ": \t\r\n")
		case "error":
			p.agentErr = p.errorMember()
		default:
			p.Skip()
		}
	}
	return bytes.Clone(payload), p.finish()
}

type parser struct {
	*jsonval.Reader
	Decoder
	src      []byte
	agentErr *Error
	// optional is set inside history, where a bad part costs only itself.
	optional bool
	// outline, unless nil, gathers where events lie in place of some of what they hold.
	outline *outline
}

func (d Decoder) parser(b []byte) parser {
	b = bytes.TrimPrefix(b, []byte("\uFEFF"))
	r := jsonval.NewReader(b, d.Strict, d.MaxDepth)
	r.Budget.TaskBytes = d.TaskBytes
	return parser{Reader: r, Decoder: d, src: b}
}

func (p *parser) finish() error {
	if err := p.Close(); err != nil {
		if _, ok := errors.AsType[*limit.Error](err); ok {
			return err
		}
		return fmt.Errorf("%w: expected A2A's JSON, found %.60q: %w", a2a.ErrInvalidAgentResponse, p.src, err)
	}
	if p.agentErr != nil {
		return p.agentErr
	}
	return nil
}

type shape int

const (
	unknownShape shape = iota
	taskShape
	messageShape
	statusShape
	artifactShape
)

func shapeNamed(name []byte) shape {
	switch string(name) {
	case "task":
		return taskShape
	case "message", "msg":
		return messageShape
	case "statusUpdate", "status_update", "status-update":
		return statusShape
	case "artifactUpdate", "artifact_update", "artifact-update":
		return artifactShape
	}
	return unknownShape
}

// fields are the members of every kind of event. An object's kind may come
// last, or never, so one pass collects them all and decides afterwards.
type fields struct {
	a2a.Message
	id                string
	status            a2a.TaskStatus
	artifacts         []*a2a.Artifact
	artifact          *a2a.Artifact
	history           []*a2a.Message
	bareState         a2a.TaskState // of a status that comes with no event around it
	hasStatus, isPush bool
	append, lastChunk bool
	place             *Place // only in an outline
}

// result reads an envelope, a wrapper, a page or a bare event into reply.
func (p *parser) result(reply *Reply, kind shape) {
	switch p.Kind() {
	case '[': // 0.3 lists push configs bare, and some servers list tasks so
		p.page(reply, unknownShape)
		return
	case '{':
	default:
		p.Skip()
		return
	}
	var f fields
	var config a2a.PushConfig
	var failure *Error
	start := p.Start()
	for name := range p.Members {
		if p.outline != nil && p.locate(name, &f) {
			continue
		}
		switch string(name) {
		case "jsonrpc":
			p.Skip()
		case "result":
			p.result(reply, unknownShape)
		case "error":
			failure = p.errorMember()
		case "kind":
			if named := shapeNamed(p.Bytes()); kind == unknownShape {
				kind = named
			}
		case "tasks":
			p.page(reply, taskShape)
		case "configs":
			p.page(reply, unknownShape)
		case "nextPageToken", "next_page_token":
			reply.NextPageToken = p.Text()
		case "totalSize", "total_size":
			reply.TotalSize, _ = strconv.Atoi(p.Text()) // an odd one is as good as none
		case "pageSize", "page_size":
			reply.PageSize, _ = strconv.Atoi(p.Text())
		default:
			if p.eventMember(name, &f) {
				continue
			}
			if wrapped := shapeNamed(name); wrapped != unknownShape && kind == unknownShape {
				p.wrapped(reply, wrapped)
			} else if p.configMember(name, &config) {
				f.isPush = true
			} else {
				p.Skip()
			}
		}
	}
	// A bare task may have a "message" beside its status, which is then no wrapper.
	if _, message := reply.Event.(*a2a.Message); kind == unknownShape && (reply.Event == nil || message && f.hasStatus) {
		kind = f.shape()
	}
	switch {
	case kind != unknownShape:
		reply.Event = f.event(kind)
		p.placed(reply.Event, kind, start, &f)
	case f.bareState != a2a.TaskStateUnspecified && failure == nil:
		reply.Event = f.bareStatus(reply.Event)
		p.placed(reply.Event, kind, start, &f)
	case failure != nil:
		p.agentErr = failure
	case f.isPush && config.URL != "":
		reply.Configs = append(reply.Configs, f.config(config))
	}
}

func (p *parser) wrapped(reply *Reply, kind shape) {
	earlier := reply.Event
	p.result(reply, kind)
	if earlier != nil && reply.Event != earlier {
		p.Fail(errors.New("it holds two events where one belongs"))
	}
}

func (p *parser) page(reply *Reply, kind shape) {
	for range p.Elements {
		var one Reply
		p.result(&one, kind)
		if task, ok := one.Event.(*a2a.Task); ok {
			reply.Tasks = append(reply.Tasks, task)
		}
		reply.Configs = append(reply.Configs, one.Configs...)
	}
}

func (p *parser) eventMember(name []byte, f *fields) bool {
	switch string(name) {
	case "id":
		f.id = p.Label()
	case "status":
		f.status, f.hasStatus = p.status()
	case "state":
		f.bareState = ParseState(p.Label())
	case "artifact":
		f.artifact = p.artifact()
	case "append":
		f.append = p.Bool()
	case "lastChunk", "last_chunk":
		f.lastChunk = p.Bool()
	case "artifacts":
		f.artifacts = p.artifacts()
	case "history":
		p.optional = true
		for range p.Elements {
			if m := p.message(); m != nil {
				f.history = append(f.history, m)
			}
		}
		p.optional = false
	default:
		return p.messageMember(name, &f.Message)
	}
	return true
}

// shape tells what an object without a kind or a wrapper is.
func (f *fields) shape() shape {
	switch {
	case f.artifact != nil:
		return artifactShape
	case f.hasStatus && f.TaskID != "" && f.id == "" && f.artifacts == nil:
		return statusShape
	case f.hasStatus && (f.id != "" || f.TaskID != ""):
		return taskShape
	case f.Parts != nil:
		return messageShape
	}
	return unknownShape
}

// bareStatus reads {"state":…,"message":…}, with which older Mastra opens a stream. What was read as a wrapped
// event is that message. It is a direct reply only if the state is completed, and no task is named.
func (f *fields) bareStatus(wrapped a2a.Event) a2a.Event {
	m, isMessage := wrapped.(*a2a.Message)
	if isMessage {
		f.TaskID, f.ContextID = cmp.Or(f.TaskID, m.TaskID), cmp.Or(f.ContextID, m.ContextID)
	}
	if wrapped != nil && (!isMessage || f.bareState == a2a.TaskStateCompleted && f.TaskID == "" && f.id == "") {
		return wrapped
	}
	f.status = a2a.TaskStatus{State: f.bareState, Message: m}
	return f.event(statusShape)
}

func (f *fields) event(kind shape) a2a.Event {
	if kind == messageShape {
		m := f.Message
		return &m
	}
	id := f.TaskID
	if id == "" || (kind == taskShape && f.id != "") {
		id = a2a.TaskID(f.id)
	}
	switch kind {
	case statusShape:
		return &a2a.TaskStatusUpdateEvent{TaskID: id, ContextID: f.ContextID, Status: f.status, Metadata: f.Metadata}
	case artifactShape:
		e := NewUpdate()
		e.TaskID, e.ContextID, e.Artifact, e.Append, e.LastChunk, e.Metadata = id, f.ContextID, f.artifact, f.append, f.lastChunk, f.Metadata
		return e
	}
	return &a2a.Task{ID: id, ContextID: f.ContextID, Status: f.status, Artifacts: f.artifacts, History: f.history, Metadata: f.Metadata}
}
