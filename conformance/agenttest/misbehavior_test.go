package agenttest_test

import (
	"context"
	"errors"
	"log/slog"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/client"
	"github.com/a2agate/a2agate/conformance/agenttest"
	"github.com/a2agate/a2agate/internal/pki"
	"github.com/a2agate/a2agate/trust"
)

func bind(t *testing.T, policy *trust.Policy, url string, options ...client.Option) (*client.Agent, error) {
	c := pki.Must(client.New(policy, append(options, client.WithLogger(slog.New(slog.DiscardHandler)))...))
	t.Cleanup(func() { c.Close() })
	return c.Agent(t.Context(), url)
}

func TestEachMisbehaviorEarnsItsCode(t *testing.T) {
	for _, how := range agenttest.Misbehaviors() {
		t.Run(string(how), func(t *testing.T) {
			liar := start(t, agenttest.Misbehave(how))
			// A new client each time, which remembers no refusal.
			try := func(what string, ask func(*client.Agent) error) {
				agent, err := bind(t, liar.Policy(), liar.URL)
				if err == nil {
					err = ask(agent)
				}
				if !errors.Is(err, how.Code()) {
					t.Errorf("%s: want %s, got %v", what, how.Code(), err)
				}
			}
			for _, text := range []string{"hello", "chunks 3", "reply"} {
				for _, options := range [][]client.CallOption{nil, {client.WithoutStreaming()}} {
					try(text, func(agent *client.Agent) error {
						_, err := agent.Run(t.Context(), client.Text(text), options...)
						return err
					})
				}
			}
			try("list", func(agent *client.Agent) error {
				page, err := agent.ListPage(t.Context(), a2a.ListTasksRequest{IncludeArtifacts: true, PageSize: 1})
				if err != nil {
					return err
				}
				return page.Tasks[0].Err()
			})
		})
	}
}

func TestALieInAQuestionEarnsItsCodeAndLeavesResultsAlone(t *testing.T) {
	for _, how := range agenttest.QuestionMisbehaviors() {
		liar := start(t, agenttest.Misbehave(how))
		for _, options := range [][]client.CallOption{nil, {client.WithoutStreaming()}} {
			agent := pki.Must(bind(t, liar.Policy(), liar.URL))
			if _, err := agent.Run(t.Context(), client.Text("hello"), options...); err != nil {
				t.Errorf("%s: a result gave %v", how, err)
			}
			if _, err := agent.Run(t.Context(), client.Text("ask"), options...); !errors.Is(err, how.Code()) {
				t.Errorf("%s: want %s, got %v", how, how.Code(), err)
			}
		}
	}
}

func TestUnderResultsOnlyAQuestionIsUnverifiedAndNoKeyIsSent(t *testing.T) {
	for promises, options := range map[bool][]agenttest.Option{true: nil, false: {agenttest.ResultsOnly()}} {
		vendor, keyed := start(t, options...), false
		_, err := pki.Must(bind(t, vendor.Policy(), vendor.URL)).Run(t.Context(), client.Text("ask"),
			client.OnCheckpoint(func(_ context.Context, saved client.Checkpoint) error {
				keyed = keyed || saved.Key != ""
				return nil
			}))
		if asked, ok := errors.AsType[*client.InputRequired](err); !ok || asked.Verified != promises || keyed != promises {
			t.Errorf("want a key and a verified question to be %t, got %t and %+v", promises, keyed, asked)
		}
	}
}

func TestARelayIsJudgedByItsEntryAndItsAge(t *testing.T) {
	origin := start(t)
	fresh, stale := origin.Relay(time.Minute), origin.Relay(40*time.Minute)
	defer fresh.Close()
	defer stale.Close()
	for name, c := range map[string]struct {
		relay *agenttest.Relay
		entry trust.Entry
		want  error
	}{
		"allowed and fresh":      {fresh, fresh.Allow(5 * time.Minute), nil},
		"allowed and stale":      {stale, stale.Allow(5 * time.Minute), trust.CardStale},
		"mistaken for the agent": {fresh, fresh.AsAgent(), trust.CardRelayed},
		"not listed":             {fresh, origin.Entry(), trust.AgentUnknown},
	} {
		t.Run(name, func(t *testing.T) {
			// Through a file, which must say all that the entry does.
			policy, err := trust.LoadPolicy(pki.Must(agenttest.WritePolicy(t.TempDir(), c.entry)))
			if err != nil {
				t.Fatal(err)
			}
			if _, err := bind(t, policy, c.relay.URL); !errors.Is(err, c.want) {
				t.Errorf("want %v, got %v", c.want, err)
			}
		})
	}
	if fresh.Requests() != 2 || origin.Requests() != 0 {
		t.Errorf("the relay got %d requests, and the agent %v", fresh.Requests(), origin.RequestCounts())
	}
}

func TestOptionsShowInTheCardAndTheEvidence(t *testing.T) {
	then := func() time.Time { return time.Date(2031, 5, 1, 0, 0, 0, 0, time.UTC) }
	vendor := start(t, agenttest.Clock(then), agenttest.Issuer("b.example"), agenttest.PlainHTTP(), agenttest.NoStreaming(),
		agenttest.Tenant("acme"),
		agenttest.ExtendedCard(func(card *a2a.AgentCard) { card.Skills = append(card.Skills, a2a.AgentSkill{ID: "secret"}) }))
	agent, err := bind(t, vendor.Policy(), vendor.URL, client.WithClock(then))
	if err != nil {
		t.Fatal(err)
	}
	done, err := agent.Run(t.Context(), client.Text("hello"))
	if evidence := done.Evidence(); err != nil || evidence.Issuer != "b.example" || !evidence.SealedAt.Equal(then()) ||
		vendor.Requests(agenttest.Stream) > 0 {
		t.Errorf("evidence %+v, requests %v, error %v", evidence, vendor.RequestCounts(), err)
	}
	if extended, err := agent.ExtendedCard(t.Context()); err != nil || len(extended.Skills) != 2 {
		t.Errorf("the extended card is %+v, %v", extended, err)
	}
}
