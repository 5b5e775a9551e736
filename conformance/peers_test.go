package conformance_test

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/client"
	"github.com/a2agate/a2agate/client/grpc"
	"github.com/a2agate/a2agate/conformance/agenttest"
	"github.com/a2agate/a2agate/conformance/jspeer"
	"github.com/a2agate/a2agate/internal/pki"
	"github.com/a2agate/a2agate/task"
	"github.com/a2agate/a2agate/trust"
)

func startGoPeer(t *testing.T, version a2a.ProtocolVersion, signs bool) trust.Entry {
	options := []agenttest.Option{agenttest.Bindings(allBindings()...), agenttest.Versions(version), agenttest.Push()}
	if !signs {
		options = append(options, agenttest.Unsigned())
	}
	agent := agenttest.Start(options...)
	t.Cleanup(agent.Close)
	return agent.Entry()
}

func startJSPeer(t *testing.T, version a2a.ProtocolVersion, signs bool) trust.Entry {
	return startJS(t, jspeer.Config{Version: string(version), Keyed: signs}, signs)
}

func startJS(t *testing.T, config jspeer.Config, signs bool) trust.Entry {
	entry := trust.Entry{Verify: trust.VerifyTransport}
	if signs {
		root := pki.Must(pki.NewRoot(pki.Spec{Name: "root"}))
		leaf := pki.Must(root.Leaf(pki.Spec{Name: "js-signing.example"}))
		config.Identity = &jspeer.Identity{KeyID: "js-1", Issuer: "js-signing.example", Key: leaf.Key, Chain: leaf.Chain}
		entry.Verify = trust.VerifyCard
		if config.Version != "0.3" {
			entry.Verify, entry.Roots = trust.VerifyArtifacts, []*x509.Certificate{root.Cert}
		}
	}
	entry.URL = jspeer.Start(t, config)
	return entry
}

func TestTheOfficialServersWorkOnEveryBindingAndVersion(t *testing.T) {
	for sdk, start := range map[string]func(*testing.T, a2a.ProtocolVersion, bool) trust.Entry{"a2a-go": startGoPeer, "a2a-js": startJSPeer} {
		for _, version := range []a2a.ProtocolVersion{"1.0", "0.3"} {
			for name, signs := range map[string]bool{"unsigned": false, "signing": true} {
				t.Run(fmt.Sprint(sdk, " ", version, " ", name), func(t *testing.T) {
					t.Parallel()
					entry := start(t, version, signs)
					for _, binding := range allBindings() {
						for name, scenario := range peerScenarios() {
							t.Run(string(binding)+"/"+name, func(t *testing.T) {
								ctx, cancel := context.WithTimeout(t.Context(), playTimeout)
								defer cancel()
								scenario(&visit{T: t, ctx: ctx, entry: entry, version: version, binding: binding, sdk: sdk})
							})
						}
					}
				})
			}
		}
	}
}

// a2a-go's gRPC server turns data that is not an object into {}, and reports nothing.
func TestARequestThatTheServerAltersIsCaught(t *testing.T) {
	v := &visit{T: t, ctx: t.Context(), entry: startGoPeer(t, a2a.Version, true), version: a2a.Version, binding: a2a.TransportProtocolGRPC}
	_, err := v.agent().Run(v.ctx, client.Data([]any{"a list"}))
	checkCode(t, trust.BindingMismatch, err)
}

// visit is one scenario at one peer.
type visit struct {
	*testing.T
	ctx     context.Context
	sdk     string
	entry   trust.Entry
	version a2a.ProtocolVersion
	binding a2a.TransportProtocol
}

// agent binds the peer in a new client.
func (v *visit) agent(options ...client.CallOption) *client.Agent {
	v.Helper()
	c := pki.Must(client.New(pki.Must(trust.NewPolicy(v.entry)), grpc.Option()))
	v.Cleanup(func() { c.Close() })
	if v.sdk == "a2a-go" {
		options = append(options, client.WithBase64FileBytes())
	}
	agent, err := c.Agent(v.ctx, v.entry.URL, append(options, client.WithBindings(v.binding))...)
	v.must(err)
	if used, err := agent.Interface(); err != nil || used.Binding != v.binding || used.Version != v.version {
		v.Fatalf("the client chose %+v, %v", used, err)
	}
	return agent
}

func (v *visit) must(err error) {
	v.Helper()
	if err != nil {
		v.Fatal(err)
	}
}

// gives returns a check that a result holds these parts, at the entry's level.
func (v *visit) gives(want ...*a2a.Part) func(*task.Completed, error) *task.Completed {
	return func(done *task.Completed, err error) *task.Completed {
		v.Helper()
		v.must(err)
		if got, want := content(nil, &a2a.Message{Parts: done.Parts()}), content(nil, &a2a.Message{Parts: want}); got != want {
			v.Errorf(" got %s\nwant %s", got, want)
		}
		if got := done.Evidence().Assurance; got != v.entry.Verify {
			v.Errorf("the assurance is %q, want %q", got, v.entry.Verify)
		}
		return done
	}
}

// parts is every kind of content that the version can carry.
func (v *visit) parts() []*a2a.Part {
	parts := []*a2a.Part{
		a2a.NewTextPart("Café <b>&</b> 日本語 🔋\u2028"),
		a2a.NewDataPart(map[string]any{"\ufb33": []any{0.1, 1e21, -5e-324}, "🔋": map[string]any{"none": nil}}),
		{Content: a2a.Raw{0, 0xfb, 0xff, 0xfe, 1}, MediaType: "application/octet-stream"},
		a2a.NewFileURLPart(a2a.URL(v.entry.URL+"/report.pdf"), "application/pdf"),
	}
	if v.version != a2a.Version {
		return parts
	}
	parts = append(parts, a2a.NewTextPart(""),
		&a2a.Part{Content: a2a.Text("labelled"), Filename: "é.md", MediaType: "text/markdown", Metadata: map[string]any{"n": 1.0}})
	if v.sdk != "a2a-go" || v.binding != a2a.TransportProtocolGRPC { // see TestARequestThatTheServerAltersIsCaught
		parts = append(parts, a2a.NewDataPart([]any{"a list", false}))
	}
	if v.entry.Verify == trust.VerifyArtifacts { // an unsigned a2a-go serves these as null
		parts = append(parts, a2a.NewRawPart([]byte{}), a2a.NewDataPart(map[string]any{"rows": []any{}}))
	}
	return parts
}

func peerScenarios() map[string]func(*visit) {
	echo := func(options ...client.CallOption) func(*visit) {
		return func(v *visit) { v.gives(v.parts()...)(v.agent(options...).Run(v.ctx, client.Message(v.parts()...))) }
	}
	return map[string]func(*visit){
		"blocking": echo(client.WithoutStreaming(), client.Blocking()),
		"stream":   echo(),
		"poll":     echo(client.WithoutStreaming()),
		"push": func(v *visit) {
			echo(client.WithPush(newReceiver(v.T)), client.WithPollInterval(time.Hour))(v)
		},
		"chunks": func(v *visit) {
			var chunks []*a2a.Part
			for i := range 20 {
				chunks = append(chunks, a2a.NewTextPart(fmt.Sprint(i, " ")))
			}
			v.gives(chunks...)(v.agent().Run(v.ctx, client.Text("chunks 20")))
		},
		"direct reply": func(v *visit) {
			if !v.gives(a2a.NewTextPart("reply now"))(v.agent().Run(v.ctx, client.Text("reply now"))).Direct() {
				v.Error("the result is not a direct reply")
			}
		},
		"two turns":                  func(v *visit) { twoTurns(v) },
		"two turns, without streams": func(v *visit) { twoTurns(v, client.WithoutStreaming()) },
		"failure": func(v *visit) {
			_, err := v.agent().Run(v.ctx, client.Text("fail"))
			if failed, ok := errors.AsType[*task.FailedError](err); !ok || !strings.Contains(task.Text(failed.Message), "as asked") {
				v.Errorf("got %v", err)
			}
		},
		"get, by another client": func(v *visit) {
			done := v.gives(v.parts()...)(v.agent().Run(v.ctx, client.Message(v.parts()...)))
			snapshot, err := v.agent().Get(v.ctx, done.ID())
			v.gives(v.parts()...)(snapshot.Result(), errors.Join(err, snapshot.Err()))
		},
		"resume from a checkpoint": func(v *visit) {
			started, err := v.agent().Start(v.ctx, client.Text("hello"))
			v.must(err)
			started.Close()
			resumed, err := v.agent().Resume(started.Checkpoint())
			v.must(err)
			v.gives(a2a.NewTextPart("hello"))(resumed.Wait(v.ctx))
		},
		"cancel": cancelWhileAnotherWaits,
		"list":   list,
		"an unknown task": func(v *visit) {
			if _, err := v.agent().Get(v.ctx, "no-such-task"); !errors.Is(err, a2a.ErrTaskNotFound) {
				v.Errorf("got %v", err)
			}
		},
	}
}

// twoTurns answers from another client, which has only the checkpoint.
func twoTurns(v *visit, options ...client.CallOption) {
	_, err := v.agent(options...).Run(v.ctx, client.Text("ask"))
	asked, ok := errors.AsType[*client.InputRequired](err)
	if !ok || task.Text(asked.Message) != "What else?" {
		v.Fatalf("got %v, want the question", err)
	}
	resumed, err := v.agent(options...).Resume(asked.Task.Checkpoint())
	v.must(err)
	v.must(resumed.Reply(v.ctx, client.Message(v.parts()...)))
	v.gives(v.parts()...)(resumed.Wait(v.ctx))
}

func cancelWhileAnotherWaits(v *visit) {
	held, err := v.agent().Start(v.ctx, client.Text("hold"))
	v.must(err)
	waited := make(chan error, 1)
	joined := v.agent().Join(held.ID())
	go func() {
		_, err := joined.Wait(v.ctx)
		waited <- err
	}()
	if snapshot, err := held.Cancel(v.ctx); err != nil || snapshot.State() != task.StateCanceled {
		v.Errorf("the task is %v after a cancel: %v", snapshot.State(), err)
	}
	err = <-waited
	if ended, ok := errors.AsType[*task.FailedError](err); !ok || ended.State != task.StateCanceled {
		v.Errorf("the other client got %v", err)
	}
}

func list(v *visit) {
	if v.version != a2a.Version {
		v.Skip("A2A 0.3 has no listing on most bindings")
	}
	agent := v.agent()
	done := v.gives(a2a.NewTextPart("hello"))(agent.Run(v.ctx, client.Text("hello")))
	for artifacts, want := range map[bool]task.State{true: task.StateCompleted, false: task.StateUnjudged} {
		page, err := agent.ListPage(v.ctx, a2a.ListTasksRequest{ContextID: done.ContextID(), IncludeArtifacts: artifacts})
		v.must(err)
		if len(page.Tasks) != 1 || page.Tasks[0].ID() != done.ID() || page.Tasks[0].State() != want {
			v.Errorf("with artifacts %t, listed %+v; want one that is %v", artifacts, page.Tasks, want)
		}
	}
}
