package client_test

import (
	"crypto"
	"crypto/x509"
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/client"
	"github.com/a2agate/a2agate/internal/pki"
	"github.com/a2agate/a2agate/trust"
	"github.com/a2agate/a2agate/trust/sign"
)

// A notary signs the card and the results of a scripted agent, with the real signer.
type notary struct {
	t      *testing.T
	signer *sign.Signer
	root   *pki.Identity
	entry  trust.Entry
}

const leafLifetime = time.Hour

func newNotary(t *testing.T) *notary {
	n := &notary{t: t, root: pki.Must(pki.NewRoot(pki.Spec{Name: "root"}))}
	leaf := pki.Must(n.root.Leaf(pki.Spec{Name: "signing.example", NotAfter: time.Now().Add(leafLifetime)}))
	keys := sign.Keys{
		Card: []crypto.Signer{pki.Must(pki.NewKey(pki.ES256))},
		Seal: []sign.SealKey{{ID: "k1", Signer: leaf.Key, Chain: leaf.Chain}},
	}
	n.signer = pki.Must(sign.NewSigner(&a2a.AgentCard{Name: "n"}, sign.Config{Keys: keys, URL: scriptedURL}))
	n.entry = trust.Entry{
		URL:            scriptedURL,
		AllowPlaintext: true,
		Roots:          []*x509.Certificate{n.root.Cert},
		CardKeys:       pki.Must(trust.ParseCardKeys(pki.Must(keys.JWKS()))),
	}
	return n
}

// script starts an agent that doesn't stream.
func (n *notary) script(steps ...step) *scripted {
	return script(n.t, string(pki.Must(n.signer.Card())), steps...)
}

func (n *notary) client(s *scripted, options ...client.Option) *client.Client {
	return newClient(n.t, policyOf(n.t, n.entry), append(options, client.WithTransport(s.Transport))...)
}

func (n *notary) agent(s *scripted, options ...client.Option) *client.Agent {
	return admit(n.t, n.client(s, options...), scriptedURL)
}

func (n *notary) seal(event a2a.Event, requests []*a2a.Message) string {
	sealer := pki.Must(n.signer.Sealer("", a2a.TaskInfo{}))
	for _, m := range requests {
		sealer.Requests = append(sealer.Requests, pki.Must(sign.RequestDigest(m)))
	}
	return string(pki.Must(json.Marshal(a2a.StreamResponse{Event: pki.Must(sealer.Next(event))[0]})))
}

// task returns the event of task t1, completed with a text and sealed for some requests.
func (n *notary) task(text string, requests ...*a2a.Message) string {
	return n.seal(&a2a.Task{
		ID:        "t1",
		ContextID: "c1",
		Status:    a2a.TaskStatus{State: a2a.TaskStateCompleted},
		Artifacts: []*a2a.Artifact{{ID: "a1", Parts: client.Text(text).Parts}},
	}, requests)
}

// directReply returns the event of a sealed message that has no task.
func (n *notary) directReply(text string, request *a2a.Message) string {
	return n.seal(a2a.NewMessage(a2a.MessageRoleAgent, a2a.NewTextPart(text)), []*a2a.Message{request})
}

func forged(event string) string { return strings.Replace(event, `"text":"`, `"text":"forged `, 1) }

// numbered returns a message whose digest is known before it is sent.
func numbered(id string) *a2a.Message {
	m := client.Text("hi")
	m.ID = id
	return m
}
