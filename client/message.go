package client

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/internal/profile"
	"github.com/a2agate/a2agate/internal/wire"
)

// Message returns a user's message. Each send gives it a new id, unless the
// caller sets one.
func Message(parts ...*a2a.Part) *a2a.Message {
	return &a2a.Message{Role: a2a.MessageRoleUser, Parts: parts}
}

// Text returns a message of one text part.
func Text(text string) *a2a.Message { return Message(a2a.NewTextPart(text)) }

// Data returns a message of one data part: anything that encoding/json can write.
func Data(v any) *a2a.Message { return Message(a2a.NewDataPart(v)) }

// request copies a message, so that what is hashed is what is sent whatever the
// caller does to it afterwards.
func (s *settings) request(m *a2a.Message) (_ *wire.Request, err error) {
	if m == nil || len(m.Parts) == 0 {
		return nil, errors.New("a message needs at least one part")
	}
	r := &wire.Request{OutputModes: s.outputModes, Push: s.pushConfig}
	if r.Message, err = wire.FreezeMessage(m); err != nil {
		return nil, fmt.Errorf("the message can't be sent: %w", err)
	}
	delete(r.Message.Metadata, profile.KeyMember) // as a message that is passed on may have
	if r.Metadata, err = wire.CopyMetadata(s.metadata); err != nil {
		return nil, fmt.Errorf("the request can't be sent: %w", err)
	}
	if r.Message.Role = cmp.Or(m.Role, a2a.MessageRoleUser); m.ID == "" {
		r.Message.ID = a2a.NewMessageID()
	}
	return r, nil
}
