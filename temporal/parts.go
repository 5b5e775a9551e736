package temporal

import (
	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/client"
)

// Parts is content that keeps its digest on its way through a history. It is
// stored as an A2A message.
type Parts []*a2a.Part

// MarshalJSON implements json.Marshaler.
func (p Parts) MarshalJSON() ([]byte, error) {
	return client.MarshalMessage(&a2a.Message{Role: a2a.MessageRoleAgent, Parts: []*a2a.Part(p)})
}

// UnmarshalJSON implements json.Unmarshaler.
func (p *Parts) UnmarshalJSON(text []byte) error {
	m, err := client.UnmarshalMessage(text)
	if err == nil {
		*p = Parts(m.Parts)
	}
	return err
}
