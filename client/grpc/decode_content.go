package grpc

import (
	"github.com/a2aproject/a2a-go/v2/a2a"
	v1 "github.com/a2aproject/a2a-go/v2/a2apb/v1"

	"github.com/a2agate/a2agate/internal/limit"
	"github.com/a2agate/a2agate/internal/option"
	"github.com/a2agate/a2agate/internal/wire"
)

// message adds to m, unless that is nil: protobuf merges a field that comes twice.
func (r *reader) message(m *a2a.Message, message field) *a2a.Message {
	if m == nil {
		m = new(a2a.Message)
		r.spend(limit.MessageCost)
	}
	for id, f := range r.fields(message) {
		switch id {
		case 1:
			m.ID = r.text(f)
		case 2:
			m.ContextID = r.text(f)
		case 3:
			m.TaskID = a2a.TaskID(r.text(f))
		case 4:
			m.Role = role(v1.Role(r.number(f)))
		case 5:
			m.Parts = append(m.Parts, r.part(f))
		case 6:
			m.Metadata = r.object(m.Metadata, f, 0)
		case 7:
			m.Extensions = append(m.Extensions, r.label(f))
		case 8:
			m.ReferenceTasks = append(m.ReferenceTasks, a2a.TaskID(r.label(f)))
		}
	}
	return m
}

// label is text for an element of a list.
func (r *reader) label(f field) string {
	r.spend(limit.ValueCost)
	return r.text(f)
}

func role(r v1.Role) a2a.MessageRole {
	switch r {
	case v1.Role_ROLE_USER:
		return a2a.MessageRoleUser
	case v1.Role_ROLE_AGENT:
		return a2a.MessageRoleAgent
	}
	return a2a.MessageRoleUnspecified
}

func (r *reader) artifact(a *a2a.Artifact, artifact field) *a2a.Artifact {
	if a == nil {
		a = new(a2a.Artifact)
		r.spend(limit.ContainerCost)
	}
	for id, f := range r.fields(artifact) {
		switch id {
		case 1:
			a.ID = a2a.ArtifactID(r.text(f))
		case r.pick(2, 3):
			a.Name = r.text(f)
		case r.pick(3, 4):
			a.Description = r.text(f)
		case r.pick(4, 5):
			a.Parts = append(a.Parts, r.part(f))
		case r.pick(5, 6):
			a.Metadata = r.object(a.Metadata, f, 0)
		case r.pick(6, 7):
			a.Extensions = append(a.Extensions, r.label(f))
		}
	}
	return a
}

// part leaves a signing agent's part that has no content so, for the gate to refuse.
func (r *reader) part(part field) *a2a.Part {
	p := new(a2a.Part)
	r.spend(limit.PartCost)
	if r.old {
		r.part03(p, part)
	} else {
		r.part10(p, part)
	}
	if p.Content == nil && (!r.Strict || r.optional) {
		p.Content = a2a.Text("")
	}
	return p
}

func (r *reader) part10(p *a2a.Part, part field) {
	for id, f := range r.fields(part) {
		switch id {
		case 1:
			p.Content = a2a.Text(r.text(f))
		case 2:
			p.Content = r.raw(f, false)
		case 3:
			p.Content = a2a.URL(r.text(f))
		case 4:
			p.Content = a2a.Data{Value: r.value(f, 0)}
		case 5:
			p.Metadata = r.object(p.Metadata, f, 0)
		case 6:
			p.Filename = r.text(f)
		case 7:
			p.MediaType = r.text(f)
		}
	}
}

func (r *reader) part03(p *a2a.Part, part field) {
	for id, f := range r.fields(part) {
		switch id {
		case 1:
			p.Content = a2a.Text(r.text(f))
		case 2:
			r.file03(p, f)
		case 3:
			object := map[string]any{}
			for id, f := range r.fields(f) {
				if id == 1 {
					r.object(object, f, 0)
				}
			}
			p.Content = a2a.Data{Value: object}
		case 4:
			p.Metadata = r.object(p.Metadata, f, 0)
		}
	}
	if data, ok := p.Content.(a2a.Data); ok {
		p.Content = a2a.Data{Value: wire.UnwrapData(data.Value, p.Metadata)}
	}
}

func (r *reader) file03(p *a2a.Part, file field) {
	for id, f := range r.fields(file) {
		switch id {
		case 1:
			p.Content = a2a.URL(r.text(f))
		case 2:
			p.Content = r.raw(f, r.Base64Twice)
		case 3:
			p.MediaType = r.text(f)
		case 4:
			p.Filename = r.text(f)
		}
	}
}

func (r *reader) raw(f field, base64 bool) a2a.Raw {
	if !base64 {
		return append(a2a.Raw{}, r.bytes(f)...)
	}
	b, err := wire.DecodeBase64(r.bytes(f))
	if err != nil && !r.optional {
		r.fail(option.Errorf("WithBase64FileBytes", "a file's bytes aren't the base64 text that WithBase64FileBytes says: %w", err))
	}
	return b
}
