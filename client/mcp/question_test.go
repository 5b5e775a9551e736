package mcp_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/a2agate/a2agate/conformance/agenttest"
)

// nagging asks the same question until it is told "enough".
var nagging = acting(func(_ context.Context, call turn) []a2a.Event {
	if call.Message.Parts[0].Text() == "enough" {
		return giving(call, a2a.NewTextPart("done"))
	}
	return saying(call, a2a.TaskStateInputRequired, "Approve?")
})

func TestAReplyThatIsMadeAgainNeverAnswersTheNextQuestion(t *testing.T) {
	for verified, kind := range map[bool]agenttest.Option{true: agenttest.Issuer("a.example"), false: agenttest.ResultsOnly()} {
		v := vendor(t, kind, nagging)
		s := offering(t, v)
		h, other := s.start(t), s.start(t)
		first := h.ask("input_required", "go")
		if first.Question != "Approve?" || first.Verification.Verified != verified || first.isError {
			t.Fatalf("got %s", first.all)
		}
		other.wait("input_required", first.Handle)
		second := h.reply(first, "yes")
		for _, again := range []told{h.reply(first, "yes"), other.reply(first, "yes"), s.start(t).reply(first, "yes")} {
			if again.QuestionID != second.QuestionID || again.QuestionID == first.QuestionID {
				t.Errorf("the repeat gave %s", again.all)
			}
		}
		guessed := told{Handle: first.Handle, QuestionID: "2" + first.QuestionID[1:]}
		if late, blind := h.reply(first, "no"), h.reply(guessed, "yes"); late.Code != "ALREADY_ANSWERED" || blind.Code != "QUESTION_NOT_OPEN" {
			t.Errorf("got %s and %s", late.all, blind.all)
		}
		wantSends(t, v, 2)
		third := other.reply(second, "yes")
		h.until("completed", h.reply(third, "enough"))
		wantSends(t, v, 4)
	}
}

func TestAReplyThatWasTurnedAwayCanBeMadeAgain(t *testing.T) {
	var busy atomic.Bool
	v := vendor(t, intercepting(func(w http.ResponseWriter, _ *http.Request) bool {
		if busy.Load() {
			w.WriteHeader(http.StatusTooManyRequests)
		}
		return busy.Load()
	}))
	h := offering(t, v).start(t)
	question := h.ask("input_required", "ask")
	busy.Store(true)
	if got := h.reply(question, "yes"); got.Code != "UNAVAILABLE" || !strings.Contains(got.Note, "not confirmed the reply") {
		t.Errorf("got %s", got.all)
	}
	busy.Store(false)
	if got := h.wait("input_required", question.Handle); !strings.Contains(got.Note, "NOT arrived") {
		t.Errorf("got %s", got.all)
	}
	h.until("completed", h.reply(question, "yes"))
	wantSends(t, v, 2)
}

func TestOnlyWhatTheUserTypesAnswersAForm(t *testing.T) {
	accept := func(text string) *sdk.ElicitResult {
		return &sdk.ElicitResult{Action: "accept", Content: map[string]any{"answer": text}}
	}
	for _, version := range []string{"2025-06-18", "2025-11-25", "2026-07-28"} {
		for _, c := range []struct {
			response *sdk.ElicitResult
			state    string
			hasID    bool
		}{
			{accept("enough"), "completed", false},
			{accept(" "), "input_required", true},
			{&sdk.ElicitResult{Action: "cancel"}, "input_required", true},
			{&sdk.ElicitResult{Action: "decline"}, "input_required", false},
		} {
			t.Run(fmt.Sprint(version, c.response.Action, c.response.Content), func(t *testing.T) {
				v, prompts := vendor(t, nagging), make(chan string, 2)
				s := offering(t, v)
				s.version = version
				s.host.ElicitationHandler = func(_ context.Context, r *sdk.ElicitRequest) (*sdk.ElicitResult, error) {
					prompts <- r.Params.Message
					return c.response, nil
				}
				if got := s.start(t).ask(c.state, "go"); (got.QuestionID != "") != c.hasID || got.Handle == "" {
					t.Errorf("got %s", got.all)
				}
				if prompt := <-prompts; !strings.Contains(prompt, "It signed") || !strings.HasSuffix(prompt, "> Approve?") || len(prompts) > 0 {
					t.Errorf("the user was asked %q, and %d more", prompt, len(prompts))
				}
				wantSends(t, v, map[string]int{"completed": 2, "input_required": 1}[c.state])
			})
		}
	}
}

func TestEveryLineOfAFormsQuestionIsQuoted(t *testing.T) {
	prompts := make(chan string, 1)
	s := offering(t, vendor(t, acting(func(_ context.Context, call turn) []a2a.Event {
		return saying(call, a2a.TaskStateInputRequired, "a\r\nb\u2028c\u2029d\u202ee\x1b\tf")
	})))
	s.host.ElicitationHandler = func(_ context.Context, r *sdk.ElicitRequest) (*sdk.ElicitResult, error) {
		prompts <- r.Params.Message
		return &sdk.ElicitResult{Action: "decline"}, nil
	}
	s.start(t).ask("input_required", "go")
	if prompt := <-prompts; !strings.HasSuffix(prompt, "\n\n> a\n> b\\u2028c\\u2029d\\u202ee\\x1b\tf") {
		t.Errorf("the user was asked %q", prompt)
	}
}

func TestAQuestionGoesToTheModelWhereAFormCannotBeShown(t *testing.T) {
	v := vendor(t)
	for version, capabilities := range map[string]*sdk.ClientCapabilities{
		"2025-03-26": nil, // which has no elicitation
		"2025-11-25": nil, // whose form fails
		"2026-07-28": {Elicitation: &sdk.ElicitationCapabilities{URL: &sdk.URLElicitationCapabilities{}}},
	} {
		s := offering(t, v)
		s.version, s.host.Capabilities = version, capabilities
		s.host.ElicitationHandler = func(context.Context, *sdk.ElicitRequest) (*sdk.ElicitResult, error) {
			if version != "2025-11-25" {
				t.Errorf("a host on %s was sent a form", version)
			}
			return nil, errors.New("no user")
		}
		h := s.start(t)
		h.until("completed", h.reply(h.ask("input_required", "ask"), "yes"))
	}
}

func TestAHostsLimitOnRoundsLosesNoTask(t *testing.T) {
	var forms atomic.Int32
	s := offering(t, vendor(t, nagging))
	s.host.ElicitationHandler = func(context.Context, *sdk.ElicitRequest) (*sdk.ElicitResult, error) {
		answer := "yes"
		if forms.Add(1) == 12 {
			answer = "enough"
		}
		return &sdk.ElicitResult{Action: "accept", Content: map[string]any{"answer": answer}}, nil
	}
	h := s.start(t)
	paused := h.ask("input_required", "go")
	if h.wait("completed", paused.Handle); paused.QuestionID != "" {
		t.Errorf("the model could answer for the user: %s", paused.all)
	}
}

func TestNoFormAsksForAuthorizationOrShowsHalfAQuestion(t *testing.T) {
	long := strings.Repeat("Approve this? ", 40) + "And this."
	states := map[a2a.TaskState]string{a2a.TaskStateAuthRequired: "auth_required", a2a.TaskStateInputRequired: "input_required"}
	for need, state := range states {
		question := map[string]string{"auth_required": "Sign in.", "input_required": long}[state]
		s := offering(t, vendor(t, acting(func(_ context.Context, call turn) []a2a.Event { return saying(call, need, question) })))
		s.config.PageBytes = 256
		s.host.ElicitationHandler = func(context.Context, *sdk.ElicitRequest) (*sdk.ElicitResult, error) {
			t.Error("the user was sent a form")
			return &sdk.ElicitResult{Action: "cancel"}, nil
		}
		h := s.start(t)
		got := h.wait(state, h.ask(state, "go").Handle)
		if (got.More != nil) != (question == long) || h.readAll(got.Handle, "question", 0) != question {
			t.Errorf("got %s", got.all)
		}
		h.until("canceled", h.call("cancel_task", args{"handle": got.Handle}))
	}
}

func TestAFormOutlastsItsCallAndIsAnsweredOnce(t *testing.T) {
	for _, action := range []string{"accept", "decline"} {
		var forms atomic.Int32
		typed, replied := make(chan struct{}), make(chan struct{})
		v := vendor(t, acting(func(_ context.Context, call turn) []a2a.Event {
			if call.StoredTask == nil {
				return saying(call, a2a.TaskStateInputRequired, "Approve?")
			}
			close(replied)
			return giving(call, call.Message.Parts...)
		}))
		s := offering(t, v).impatient()
		s.version = "2025-11-25"
		s.host.ElicitationHandler = func(ctx context.Context, _ *sdk.ElicitRequest) (*sdk.ElicitResult, error) {
			forms.Add(1)
			passes(ctx, typed)
			return &sdk.ElicitResult{Action: action, Content: map[string]any{"answer": "at last"}}, ctx.Err()
		}
		h := s.start(t)
		got := h.wait("input_required", h.ask("input_required", "go").Handle)
		if got.QuestionID != "" || !strings.Contains(got.Note, "yet to fill it in") {
			t.Errorf("got %s", got.all)
		}
		if close(typed); action == "accept" {
			<-replied // with no call waiting
			if got = h.wait("completed", got.Handle); got.Text != "at last" {
				t.Errorf("got %s", got.all)
			}
			wantSends(t, v, 2)
		} else {
			for !strings.Contains(got.Note, "declined") {
				got = h.wait("input_required", got.Handle)
			}
			wantSends(t, v, 1)
		}
		if forms.Load() != 1 {
			t.Errorf("the user had %d forms", forms.Load())
		}
	}
}
