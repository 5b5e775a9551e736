package customers_test

import (
	"bytes"
	"crypto/x509"
	"errors"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/client"
	"github.com/a2agate/a2agate/conformance/wiretest"
	"github.com/a2agate/a2agate/trust"
)

// expectVerified checks what no official client can: that the seals hold, here for a reply with content that stores change.
func (s server) expectVerified(t *testing.T) {
	t.Parallel()
	url, root := startProxy(t, s)
	policy, err := trust.NewPolicy(trust.Entry{URL: url, Roots: []*x509.Certificate{root}})
	wiretest.Check(t, err)
	c, err := client.New(policy)
	wiretest.Check(t, err)
	defer c.Close()
	for _, mode := range [][]client.CallOption{nil, {client.WithoutStreaming()}, {client.Blocking()}} {
		agent, err := c.Agent(t.Context(), url, append(mode, client.WithHeader("Authorization", authorization))...)
		wiretest.Check(t, err)
		_, err = agent.Run(t.Context(), client.Text("ask"))
		asked, ok := errors.AsType[*client.InputRequired](err)
		if !ok {
			t.Fatalf("expected a question, found %v", err)
		}
		wiretest.Check(t, asked.Task.Reply(t.Context(), client.Message(
			a2a.NewTextPart("North"), a2a.NewRawPart([]byte{0, 255}),
			a2a.NewDataPart(map[string]any{"none": []any{}, "nested": []any{[]any{}, map[string]any{}, nil}, "n": 0.1, "i": 3}),
		)))
		done, err := asked.Task.Wait(t.Context())
		wiretest.Check(t, err)
		if file := done.Artifacts()[0].Parts[1].Raw(); done.Evidence().Assurance != trust.VerifyArtifacts || !bytes.Equal(file, []byte{0, 255}) {
			t.Errorf("expected the reply's file, verified, and found %q with %v", file, done.Evidence().Assurance)
		}
	}
}
