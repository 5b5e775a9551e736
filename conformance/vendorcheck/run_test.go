package vendorcheck_test

import (
	"bytes"
	"context"
	"crypto/x509"
	"encoding/xml"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/client"
	"github.com/a2agate/a2agate/client/grpc"
	"github.com/a2agate/a2agate/conformance/agenttest"
	"github.com/a2agate/a2agate/conformance/jspeer"
	"github.com/a2agate/a2agate/conformance/vendorcheck"
	"github.com/a2agate/a2agate/internal/pki"
	"github.com/a2agate/a2agate/internal/profile"
	"github.com/a2agate/a2agate/trust"
)

var (
	everyBinding = agenttest.Bindings(a2a.TransportProtocolJSONRPC, a2a.TransportProtocolHTTPJSON, a2a.TransportProtocolGRPC)
	oneBinding   = agenttest.Bindings(a2a.TransportProtocolJSONRPC)
	thorough     = vendorcheck.Config{
		Message: client.Text("chunks 3"), SlowMessage: client.Text("hold"), AskMessage: client.Text("ask"), CancelUnknown: true,
	}
)

func newClient(t *testing.T, entry trust.Entry) *client.Client {
	c := pki.Must(client.New(pki.Must(trust.NewPolicy(entry)), grpc.Option()))
	t.Cleanup(func() { c.Close() })
	return c
}

func check(t *testing.T, entry trust.Entry, config vendorcheck.Config) *vendorcheck.Report {
	t.Helper()
	report, err := vendorcheck.Run(t.Context(), newClient(t, entry), entry.URL, config)
	if err != nil {
		t.Fatal(err)
	}
	for _, r := range report.Results {
		departs := r.Outcome == vendorcheck.Fail || r.Outcome == vendorcheck.Warn
		if r.Clause == "" || departs && r.Fix == "" || r.Outcome != vendorcheck.Pass && r.Detail == "" {
			t.Errorf("a result lacks its clause, reason or fix: %+v", r)
		}
		if departs {
			t.Logf("%s, %s: %s: %s", r.Group, r.ID, r.Outcome, r.Detail)
		}
	}
	return report
}

func start(t *testing.T, options ...agenttest.Option) *agenttest.Agent {
	agent := agenttest.Start(options...)
	t.Cleanup(agent.Close)
	return agent
}

// ids returns the checks that had an outcome, in any group, sorted and each once.
func ids(report *vendorcheck.Report, outcome vendorcheck.Outcome) []string {
	var found []string
	for _, r := range report.Results {
		if r.Outcome == outcome {
			found = append(found, r.ID)
		}
	}
	slices.Sort(found)
	return slices.Compact(found)
}

// conforms wants no failure, and each of the checks passed on so many interfaces.
func conforms(t *testing.T, report *vendorcheck.Report, interfaces int, checks string) {
	t.Helper()
	if failed := ids(report, vendorcheck.Fail); failed != nil {
		t.Errorf("an honest agent failed %v", failed)
	}
	for id := range strings.FieldsSeq(checks) {
		others := func(r vendorcheck.Result) bool { return r.ID != id || r.Outcome != vendorcheck.Pass }
		if passed := slices.DeleteFunc(slices.Clone(report.Results), others); len(passed) != interfaces {
			t.Errorf("expected %s to pass on %d interfaces, found %d", id, interfaces, len(passed))
		}
	}
}

const (
	operations = "send completes get stream subscribe cancel "
	seals      = "seal/send seal/get seal/list seal/stream seal/resume "
	questions  = "question/get question/send question/stream "
	keys       = "once/repeat once/reused once/malformed once/foreign "
)

func TestHonestAgentsConform(t *testing.T) {
	for _, c := range []struct {
		name            string
		options         []agenttest.Option
		config          vendorcheck.Config
		interfaces      int
		passes, skipped string
	}{
		{"signing", []agenttest.Option{everyBinding}, thorough, 3,
			operations + seals + questions + keys + "list error/get-unknown error/cancel-ended error/no-push", "extended"},
		{"with a tenant and an extended card", []agenttest.Option{agenttest.Tenant("acme"), agenttest.ExtendedCard(func(*a2a.AgentCard) {})},
			thorough, 2, operations + seals + questions + keys + "extended", "error/no-extended"},
		{"unsigned", []agenttest.Option{agenttest.Unsigned()}, thorough, 2, operations, seals + "admission/6"},
		{"sealing only results", []agenttest.Option{agenttest.ResultsOnly()}, thorough, 2, operations + seals, questions + keys},
		{"not streaming", []agenttest.Option{agenttest.NoStreaming()}, thorough, 2, "send cancel seal/resume error/no-streaming",
			"stream subscribe seal/stream"},
		{"replying directly", nil, vendorcheck.Config{Message: client.Text("reply")}, 2, keys + "send stream seal/send seal/stream",
			"get cancel subscribe"},
		{"on 0.3 too", []agenttest.Option{agenttest.Unsigned(), everyBinding, agenttest.Versions("1.0", "0.3")}, thorough, 6, operations, "list"},
		{"signing, with 0.3 beside", []agenttest.Option{agenttest.Versions("0.3", "1.0")}, thorough, 2, seals, "interface"},
		{"on one binding of two", nil, vendorcheck.Config{Bindings: []a2a.TransportProtocol{a2a.TransportProtocolHTTPJSON}}, 1,
			seals, "interface"},
	} {
		t.Run(c.name, func(t *testing.T) {
			report := check(t, start(t, c.options...).Entry(), c.config)
			conforms(t, report, c.interfaces, c.passes)
			for id := range strings.FieldsSeq(c.skipped) {
				if !slices.Contains(ids(report, vendorcheck.Skip), id) {
					t.Errorf("expected %s to be skipped", id)
				}
			}
		})
	}
}

func TestTheJSPeerConforms(t *testing.T) {
	t.Parallel()
	root := pki.Must(pki.NewRoot(pki.Spec{Name: "root"}))
	leaf := pki.Must(root.Leaf(pki.Spec{Name: "signing.js.example"}))
	t.Run("signing", func(t *testing.T) {
		url := jspeer.Start(t,
			jspeer.Config{Keyed: true, Identity: &jspeer.Identity{KeyID: "js", Issuer: "signing.js.example", Key: leaf.Key, Chain: leaf.Chain}})
		conforms(t, check(t, trust.Entry{URL: url, Roots: []*x509.Certificate{root.Cert}}, thorough), 3,
			operations+seals+questions+keys+"list")
	})
	t.Run("0.3", func(t *testing.T) {
		url := jspeer.Start(t, jspeer.Config{Version: "0.3"})
		conforms(t, check(t, trust.Entry{URL: url, Verify: trust.VerifyTransport}, thorough), 3, operations)
	})
}

func TestEveryMisbehaviourFailsWithItsCode(t *testing.T) {
	t.Parallel()
	for _, how := range agenttest.Misbehaviors() {
		t.Run(string(how), func(t *testing.T) {
			agent := start(t, agenttest.Misbehave(how), oneBinding)
			report := check(t, agent.Entry(), thorough)
			var failed []string
			for _, r := range report.Results {
				if r.Outcome == vendorcheck.Fail && r.Code == how.Code() && strings.HasPrefix(r.Clause, "profile: ") &&
					strings.ContainsAny(r.Clause, "123456789") {
					failed = append(failed, r.ID)
				}
			}
			if strings.HasPrefix(string(how.Code()), "CARD_") {
				if failed == nil || len(agent.Executions()) > 0 {
					t.Errorf("expected %s and no work, found %v and %v", how.Code(), failed, agent.RequestCounts())
				}
				return
			}
			for id := range strings.FieldsSeq(seals) {
				if !slices.Contains(failed, id) {
					t.Errorf("expected %s to fail with %s and its step", id, how.Code())
				}
			}
		})
	}
}

func TestEachLieInAQuestionFailsOnEveryPath(t *testing.T) {
	for _, how := range agenttest.QuestionMisbehaviors() {
		report := check(t, start(t, agenttest.Misbehave(how), oneBinding).Entry(), thorough)
		wrongCode := func(r vendorcheck.Result) bool { return r.Outcome == vendorcheck.Fail && r.Code != how.Code() }
		if failed := ids(report, vendorcheck.Fail); !slices.Equal(failed, strings.Fields(questions)) ||
			slices.ContainsFunc(report.Results, wrongCode) {
			t.Errorf("%s: expected %s to fail with %s, found %v", how, questions, how.Code(), failed)
		}
	}
}

func TestAnAgentThatWasNotTestedDoesNotConform(t *testing.T) {
	t.Parallel()
	gone := start(t)
	hasty := vendorcheck.Config{Message: client.Text("hold"), Timeout: 2 * time.Second}
	gone.Close()
	for want, report := range map[string]*vendorcheck.Report{
		"admission/2": check(t, gone.Entry(), thorough),
		"interface":   check(t, start(t).Entry(), vendorcheck.Config{Bindings: []a2a.TransportProtocol{a2a.TransportProtocolGRPC}}),
		"send":        check(t, start(t, oneBinding, agenttest.NoStreaming()).Entry(), hasty),
		"question/get question/send question/stream": check(t, start(t, oneBinding).Entry(),
			vendorcheck.Config{AskMessage: client.Text("hello"), SlowMessage: thorough.SlowMessage}),
		"once/repeat": check(t, start(t, oneBinding, agenttest.Unsigned(), agenttest.Card(func(card *a2a.AgentCard) {
			card.Capabilities.Extensions = []a2a.AgentExtension{{URI: profile.OnceURI, Params: map[string]any{"store": "s", "window": 60.0}}}
		})).Entry(), thorough),
		"completes": check(t, start(t).Entry(), vendorcheck.Config{Message: client.Text("ask"), SlowMessage: thorough.SlowMessage}),
	} {
		if got := ids(report, vendorcheck.Fail); !slices.Equal(got, strings.Fields(want)) {
			t.Errorf("expected only %s to fail, found %v", want, got)
		}
	}
}

func TestWhatIsNotTheAgentsDoingIsAnError(t *testing.T) {
	agent := start(t)
	c := newClient(t, agent.Entry())
	if _, err := vendorcheck.Run(t.Context(), c, strings.Replace(agent.URL, "https", "http", 1), thorough); !errors.Is(err,
		trust.AgentUnknown) {
		t.Errorf("an agent outside the policy: %v", err)
	}
	if _, err := vendorcheck.Run(t.Context(), c, agent.URL, vendorcheck.Config{Message: client.Text("\xff")}); err == nil {
		t.Error("a message that isn't UTF-8 was taken")
	}
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := vendorcheck.Run(ended, c, agent.URL, thorough); !errors.Is(err, context.Canceled) {
		t.Errorf("an ended context: %v", err)
	}
}

func TestJUnitHoldsEveryResultAndKeepsTextAsText(t *testing.T) {
	report := vendorcheck.Report{Agent: "https://a.example", Results: []vendorcheck.Result{
		{Outcome: vendorcheck.Pass}, {Outcome: vendorcheck.Skip}, {Outcome: vendorcheck.Warn, Detail: "odd"},
		{Outcome: vendorcheck.Fail, Detail: "</failure>\x1b\"", Fix: "mend it"},
	}}
	var out bytes.Buffer
	var read struct {
		Suite struct {
			Tests    int      `xml:"tests,attr"`
			Failures int      `xml:"failures,attr"`
			Texts    []string `xml:"testcase>failure"`
			Skips    []string `xml:"testcase>skipped"`
			Warnings []string `xml:"testcase>system-out"`
		} `xml:"testsuite"`
	}
	if err := errors.Join(report.WriteJUnit(&out), xml.Unmarshal(out.Bytes(), &read)); err != nil {
		t.Fatal(err)
	}
	s := read.Suite
	if got := fmt.Sprintf("%d %d %q %d %d", s.Tests, s.Failures, s.Texts, len(s.Skips),
		len(s.Warnings)); got != `4 1 ["</failure>�\"\nClause: \nFix: mend it"] 1 1` {
		t.Errorf("found %s in\n%s", got, &out)
	}
}

func TestNoTaskIsBegunOnceACRLHasLapsed(t *testing.T) {
	for name, allowed := range map[string]int{"before the run": 0, "during the run": 1} {
		t.Run(name, func(t *testing.T) {
			agent := start(t, oneBinding)
			entry := agent.Entry()
			entry.CRLs = pki.Must(trust.ParseCRLs(agent.CRL(time.Now().Add(-time.Hour), time.Now().Add(time.Minute))))
			c := pki.Must(client.New(pki.Must(trust.NewPolicy(entry)), client.WithClock(func() time.Time {
				if len(agent.Executions()) < allowed {
					return time.Now()
				}
				return time.Now().Add(2 * time.Minute)
			})))
			defer c.Close()
			report, err := vendorcheck.Run(t.Context(), c, agent.URL, vendorcheck.Config{})
			if !errors.Is(err, trust.CRLUnusable) || report != nil || len(agent.Executions()) != allowed {
				t.Errorf("got %v, after %d tasks", err, len(agent.Executions()))
			}
		})
	}
}
