package wire

import (
	"slices"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/internal/jsonval"
)

// Place is where an event lies in a reply, for a proxy that passes its bytes on.
type Place struct {
	// Event has the ids, the state and the timestamp, and of the content only an updated artifact's id.
	Event a2a.Event
	// Whole is the event's own object, and the rest are values within it. Artifacts is a task's
	// list or an update's one, Message is the status's, and Parts are a message's own.
	Whole, Status, Message, Artifacts, Parts, History, Metadata jsonval.Span
	// HasArtifacts says that there is one or more, Unnamed that one has no id, and Empty that one has no parts.
	HasArtifacts, Unnamed, Empty bool

	shape shape
}

type outline struct {
	places []Place
	// content says that only a history and an event's own metadata are passed over.
	content bool
}

// Outline is Decode less the content of events, and so takes little memory whatever b holds. It
// returns the place of each of the reply's events or tasks. b has no byte order mark.
func (d Decoder) Outline(b []byte) (Reply, []Place, error) {
	p := d.parser(b)
	p.outline = new(outline)
	var reply Reply
	p.result(&reply, unknownShape)
	places := slices.DeleteFunc(p.outline.places, func(at Place) bool {
		_, isTask := at.Event.(*a2a.Task)
		return at.Event != reply.Event && (!isTask || reply.Event != nil)
	})
	return reply, places[:min(len(places), max(len(reply.Tasks), 1))], p.finish()
}

// Locate is Outline for the text of one event without a wrapper, which is of the same kind as another.
func (d Decoder) Locate(b []byte, like a2a.Event) (Place, error) {
	p := d.parser(b)
	p.outline = new(outline)
	p.result(new(Reply), shapeNamed([]byte(Wrapper(like))))
	if err := p.finish(); err != nil {
		return Place{}, err
	}
	return p.outline.places[len(p.outline.places)-1], nil
}

// Event decodes the event at a place in b. Without all, it leaves out what no seal covers: a history,
// and any metadata of the event's own but a message's.
func (d Decoder) Event(b []byte, at Place, all bool) (a2a.Event, error) {
	p := d.parser(at.Whole.Of(b))
	if _, isMessage := at.Event.(*a2a.Message); !all && !isMessage {
		p.outline = &outline{content: true}
	}
	var reply Reply
	p.result(&reply, at.shape)
	return reply.Event, p.finish()
}

// Message decodes one message of a history.
func (d Decoder) Message(b []byte) (*a2a.Message, error) {
	p := d.parser(b)
	p.optional = true
	m := p.message()
	return m, p.finish()
}

// Parts decodes a message's parts.
func (d Decoder) Parts(b []byte) (a2a.ContentParts, error) {
	p := d.parser(b)
	parts := p.parts(nil)
	return parts, p.finish()
}

// locate passes over a member that an outline leaves out, and reports whether it was one.
func (p *parser) locate(name []byte, f *fields) bool {
	if f.place == nil {
		f.place = new(Place)
	}
	at := f.place
	switch name, start := string(name), p.Start(); {
	case name == "history":
		at.History = p.Span()
	case name == "metadata":
		at.Metadata = p.Span()
	case p.outline.content:
		return false
	case name == "status" && p.Kind() == '{':
		f.status, f.hasStatus = p.locateStatus(at), true
		at.Status = p.Since(start)
	case name == "artifact" && p.Kind() == '{':
		f.artifact = &a2a.Artifact{ID: p.locateArtifact(at)}
		at.Artifacts = p.Since(start)
	case name == "artifacts":
		for range p.Elements {
			p.locateArtifact(at)
		}
		if at.Artifacts = p.Since(start); at.HasArtifacts {
			f.artifacts = []*a2a.Artifact{}
		}
	case name == "parts" || name == "content":
		if p.holdsAny() {
			f.Parts = a2a.ContentParts{}
		}
		at.Parts = p.Since(start)
	case name == "error":
		return p.locateError()
	case name == "extensions" || name == "referenceTaskIds" || name == "reference_task_ids":
		p.Skip()
	default:
		return false
	}
	return true
}

func (p *parser) locateStatus(at *Place) (s a2a.TaskStatus) {
	for name := range p.Members {
		switch string(name) {
		case "state":
			s.State = ParseState(p.Label())
		case "message", "update":
			at.Message = p.Span()
		case "timestamp":
			s.Timestamp = parseTime(p.Text())
		default:
			p.Skip()
		}
	}
	return s
}

func (p *parser) locateArtifact(at *Place) (id a2a.ArtifactID) {
	hasParts := false
	for name := range p.Members {
		switch string(name) {
		case "artifactId", "artifact_id":
			id = a2a.ArtifactID(p.Label())
		case "parts", "content":
			hasParts = p.holdsAny()
		default:
			p.Skip()
		}
	}
	at.HasArtifacts, at.Unnamed, at.Empty = true, at.Unnamed || id == "", at.Empty || !hasParts
	return id
}

// holdsAny passes over a list, or a lone value in place of one, and reports whether it held anything.
func (p *parser) holdsAny() (holds bool) {
	if kind := p.Kind(); kind != '[' {
		p.Skip()
		return kind != 'n'
	}
	for range p.Elements {
		holds = true
		p.Skip()
	}
	return holds
}

// locateError reads an error less its details, where it is long enough to be an echo of a large request.
func (p *parser) locateError() bool {
	if len(p.src) <= maxErrorBytes {
		return false
	}
	isDetail := func(name []byte) bool { return string(name) != "code" && string(name) != "message" }
	if brief := jsonval.Without(p.Span().Of(p.src), isDetail); len(brief) > len("{}") {
		p.agentErr = ParseError(brief)
	}
	return true
}

// placed notes where an event that has just been read began.
func (p *parser) placed(event a2a.Event, kind shape, start int, f *fields) {
	o := p.outline
	if o == nil || o.content || len(o.places) > 0 && o.places[len(o.places)-1].Event == event {
		return
	}
	var at Place
	if f.place != nil {
		at = *f.place
	}
	at.Event, at.Whole, at.shape = event, p.Since(start), kind
	o.places = append(o.places, at)
}
