package proxy_test

import (
	"crypto/x509"
	"errors"
	"net/http/httptest"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/google/go-cmp/cmp"

	"github.com/a2agate/a2agate/client"
	"github.com/a2agate/a2agate/conformance/jspeer"
	"github.com/a2agate/a2agate/conformance/wiretest"
	"github.com/a2agate/a2agate/internal/pki"
	"github.com/a2agate/a2agate/task"
	"github.com/a2agate/a2agate/trust"
	"github.com/a2agate/a2agate/trust/sign"
)

func TestTheClientVerifiesAnAgentOnTheJSSDK(t *testing.T) {
	for _, version := range []string{"1.0", "0.3"} {
		t.Run(version, func(t *testing.T) {
			r := newRig(t, "")
			r.config.Upstream = jspeer.Start(t, jspeer.Config{Version: version})
			r.start(0)
			converse(t, r.config.URL, r.root, []*a2a.Part{
				a2a.NewTextPart("日本語 🙂"), a2a.NewRawPart([]byte{0, 255}), a2a.NewDataPart(map[string]any{"none": []any{}}),
			})
		})
	}
}

func TestTheClientVerifiesASigningAgentWithoutTheProxy(t *testing.T) {
	keys, root, err := sign.GenerateKeys("signing.example")
	wiretest.Check(t, err)
	server := httptest.NewUnstartedServer(nil)
	defer server.Close()
	config := sign.Config{Keys: keys, URL: "http://" + server.Listener.Addr().String()}
	server.Config.Handler, err = sign.New(wiretest.Card(), wiretest.Echo(nil), config, wiretest.Options()...)
	wiretest.Check(t, err)
	server.Start()
	converse(t, config.URL, root, wiretest.Awkward())
}

func admit(t *testing.T, url string, root *x509.Certificate, options ...client.CallOption) *client.Agent {
	c := pki.Must(client.New(pki.Must(trust.NewPolicy(trust.Entry{URL: url, Roots: []*x509.Certificate{root}}))))
	t.Cleanup(func() { c.Close() })
	return pki.Must(c.Agent(t.Context(), url, options...))
}

// converse has package client run a task, get a direct reply, and hold a
// conversation, over each binding, streaming and not. The agent at url must
// answer "reply" and "ask" as Echo does, and end each result with the parts that
// it was sent.
func converse(t *testing.T, url string, root *x509.Certificate, parts []*a2a.Part) {
	policy, err := trust.NewPolicy(trust.Entry{URL: url, Roots: []*x509.Certificate{root}})
	wiretest.Check(t, err)
	c, err := client.New(policy)
	wiretest.Check(t, err)
	defer c.Close()
	saying := func(word string) *a2a.Message {
		return client.Message(append([]*a2a.Part{a2a.NewTextPart(word)}, parts...)...)
	}
	for _, protocol := range wiretest.Protocols() {
		for name, mode := range map[string]client.CallOption{"streaming": client.WithUnverifiedChunks(), "blocking": client.Blocking()} {
			t.Run(string(protocol)+"/"+name, func(t *testing.T) {
				verified := func(done *task.Completed, err error) {
					t.Helper()
					wiretest.Check(t, err)
					got := done.Parts()
					if diff := cmp.Diff(parts, got[len(got)-len(parts):]); diff != "" || done.Evidence().Assurance != trust.VerifyArtifacts {
						t.Errorf("assurance %q, parts:\n%s", done.Evidence().Assurance, diff)
					}
				}
				agent, err := c.Agent(t.Context(), url, client.WithBindings(protocol), mode)
				wiretest.Check(t, err)
				verified(agent.Run(t.Context(), saying("echo")))
				verified(agent.Run(t.Context(), saying("reply")))

				handle, err := agent.Start(t.Context(), saying("ask"))
				wiretest.Check(t, err)
				defer handle.Close()
				if _, err := handle.Wait(t.Context()); !errors.As(err, new(*client.InputRequired)) {
					t.Fatalf("want a request for input, got %v", err)
				}
				wiretest.Check(t, handle.Reply(t.Context(), saying("answer")))
				verified(handle.Wait(t.Context()))
				verified(agent.Join(handle.ID()).Wait(t.Context()))
			})
		}
	}
}
