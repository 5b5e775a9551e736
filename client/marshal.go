package client

import (
	"errors"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/internal/wire"
)

// MarshalMessage writes a message for storage, as A2A's {"message": …}. Unlike with
// encoding/json, each part has the same digest once [UnmarshalMessage] has read it back.
func MarshalMessage(m *a2a.Message) ([]byte, error) {
	m, err := wire.CopyMessage(m)
	if err != nil {
		return nil, err
	}
	return wire.AppendEvent(nil, m)
}

// UnmarshalMessage reads what [MarshalMessage] wrote.
func UnmarshalMessage(text []byte) (*a2a.Message, error) {
	const maxDepth = 10000 // as encoding/json's
	reply, err := wire.Decoder{Strict: true, MaxDepth: maxDepth}.Decode(text)
	if err != nil {
		return nil, err
	}
	m, ok := reply.Event.(*a2a.Message)
	if !ok {
		return nil, errors.New("expected an A2A message, found other JSON")
	}
	return m, nil
}
