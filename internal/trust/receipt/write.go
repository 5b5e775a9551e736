package receipt

import (
	"crypto"
	"fmt"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/go-jose/go-jose/v4"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/a2agate/a2agate/internal/clone"
	"github.com/a2agate/a2agate/internal/digest"
	"github.com/a2agate/a2agate/internal/jsonval"
	"github.com/a2agate/a2agate/internal/origin"
	"github.com/a2agate/a2agate/internal/trust/check"
	"github.com/a2agate/a2agate/internal/trust/gate"
	"github.com/a2agate/a2agate/internal/trust/jws"
	"github.com/a2agate/a2agate/internal/trust/policy"
	"github.com/a2agate/a2agate/internal/wire"
)

const (
	format  = "a2agate.receipt"
	version = 1
)

// envelope is the stored format, which docs/receipts.md describes.
type envelope struct {
	Format           string         `json:"format"`
	Version          int            `json:"version"`
	Record           jsontext.Value `json:"record"` // a fileRecord
	Countersignature *string        `json:"countersignature,omitzero"`
}

type fileRecord struct {
	URL         string           `json:"url"` // without its query
	QueryDigest string           `json:"queryDigest,omitzero"`
	FirstSentAt time.Time        `json:"firstSentAt,omitzero"`
	JudgedAt    time.Time        `json:"judgedAt"`
	Card        jsontext.Value   `json:"card"`
	CardKey     publicJWK        `json:"cardKey"`
	Seal        string           `json:"seal"`
	Requests    []jsontext.Value `json:"requests,omitzero"` // each an A2A message event
	Result      jsontext.Value   `json:"result,omitzero"`   // an A2A task or message event
}

// publicJWK is a key inside another document.
type publicJWK struct{ jose.JSONWebKey }

func (k *publicJWK) UnmarshalJSON(b []byte) error {
	jwk, err := jsonval.Parse(b, maxDepth)
	if err == nil {
		k.JSONWebKey, err = jws.PublicKey(jwk)
	}
	return err
}

// Write returns the receipt of a result that is [gate.Result.Intact]. The
// countersigner may be nil.
func Write(r *gate.Result, digestsOnly bool, countersigner crypto.Signer) (_ []byte, err error) {
	g := r.Grounds()
	record := fileRecord{
		URL: origin.WithoutQuery(g.Card.Route.URL), QueryDigest: policy.QueryDigest(g.Card.Route.URL),
		FirstSentAt: g.Sent.First.UTC(), JudgedAt: g.JudgedAt.UTC(),
		Card: check.UTF8(g.Card.Served), CardKey: publicJWK{g.Card.CardKey}, Seal: g.Seal.Text,
	}
	if !digestsOnly {
		if record.Result, err = encodeResult(r); err == nil {
			record.Requests, err = encodeRequests(g)
		}
	}
	file := envelope{Format: format, Version: version}
	if err == nil {
		file.Record, err = json.Marshal(record)
	}
	if err == nil && countersigner != nil {
		file.Countersignature, err = countersign(file.Record, countersigner)
	}
	if err != nil {
		return nil, fmt.Errorf("receipt for task %s: %w", check.Quote(r.TaskID()), err)
	}
	encoded, err := json.Marshal(file)
	return append(encoded, '\n'), err
}

// encodeResult writes a result with nothing that its seal doesn't cover.
func encodeResult(r *gate.Result) ([]byte, error) {
	if r.Direct() && r.Message() != nil {
		return wire.AppendEvent(nil, r.Message())
	}
	status := a2a.TaskStatus{State: a2a.TaskStateCompleted, Message: r.Message()}
	return wire.AppendEvent(nil, &a2a.Task{ID: r.TaskID(), ContextID: r.ContextID(), Status: status, Artifacts: r.Artifacts()})
}

// encodeRequests writes those of the seal's requests that are still at hand.
func encodeRequests(g gate.Grounds) (encoded []jsontext.Value, _ error) {
	held := map[string]*a2a.Message{}
	for _, request := range g.Sent.Requests {
		if request.Message != nil {
			held[request.Digest] = request.Message
		}
	}
	for _, sealed := range g.Seal.Requests {
		if held[sealed] == nil {
			continue
		}
		message, err := wire.CopyMessage(held[sealed])
		if err != nil {
			return nil, err
		}
		text, sum, err := encodeRequest(message)
		if err != nil {
			return nil, err
		}
		if sum != sealed {
			return nil, fmt.Errorf("the request %s was changed after it was sent", check.Quote(message.ID))
		}
		encoded = append(encoded, text)
	}
	return encoded, nil
}

// encodeRequest writes only what a request's digest covers. Its metadata, which
// may hold credentials, is no part of that.
func encodeRequest(m *a2a.Message) (encoded []byte, sum string, err error) {
	covered := &a2a.Message{ID: m.ID, Role: a2a.MessageRoleUser, Parts: m.Parts, ReferenceTasks: m.ReferenceTasks}
	digest.StripMessage(covered)
	if sum, err = digest.Request(covered); err != nil {
		return nil, "", err
	}
	encoded, err = wire.AppendEvent(nil, clone.Rounded.Message(covered))
	return encoded, sum, err
}
