package answers

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/client"
	"github.com/a2agate/a2agate/conformance/wiretest"
	"github.com/a2agate/a2agate/task"
	"github.com/a2agate/a2agate/trust"
)

// patience ends a call that would never end.
const patience = 30 * time.Second

// play runs each row in each of its modes, through the library, the signing proxy and both outputs of the command.
func play(t *testing.T, rows ...row) {
	t.Parallel()
	for _, r := range rows {
		for _, m := range r.modes() {
			t.Run(r.name+"/"+string(m), func(t *testing.T) {
				t.Parallel()
				t.Run("library", func(t *testing.T) { playLibrary(t, serve(t, r, m)) })
				t.Run("proxy", func(t *testing.T) { playProxy(t, serve(t, r, m)) })
				t.Run("json", func(t *testing.T) { playCommand(t, serve(t, r, m), "json") })
				t.Run("text", func(t *testing.T) { playCommand(t, serve(t, r, m), "text") })
				if m != blocking {
					t.Run("live", func(t *testing.T) { playCommand(t, serve(t, r, m), "text", "--stream") })
				}
			})
		}
	}
}

// playQuickly is play through the library alone, for the variations of a row that play has run.
func playQuickly(t *testing.T, rows ...row) {
	t.Parallel()
	for _, r := range rows {
		for _, m := range r.modes() {
			t.Run(r.name+"/"+string(m), func(t *testing.T) { playLibrary(t, serve(t, r, m)) })
		}
	}
}

func (r row) modes() []mode {
	if r.only != nil {
		return r.only
	}
	return []mode{streamed, polled, blocking}
}

// connect admits the agent with the options of its row and mode.
func connect(t testing.TB, a *agent, options ...client.Option) *client.Agent {
	t.Helper()
	return admit(t, a, trust.Entry{URL: a.url, Verify: trust.VerifyTransport, AllowPlaintext: true}, options...)
}

func admit(t testing.TB, a *agent, entry trust.Entry, options ...client.Option) *client.Agent {
	t.Helper()
	policy, err := trust.NewPolicy(entry)
	wiretest.Check(t, err)
	c, err := client.New(policy, options...)
	wiretest.Check(t, err)
	t.Cleanup(func() { _ = c.Close() })
	call := []client.CallOption{client.WithPollInterval(time.Millisecond)}
	if a.mode == blocking {
		call = append(call, client.Blocking())
	}
	if a.historyLength != nil {
		call = append(call, client.WithHistoryLength(*a.historyLength))
	}
	admitted, err := c.Agent(t.Context(), entry.URL, call...)
	wiretest.Check(t, err)
	return admitted
}

func playLibrary(t *testing.T, a *agent) { playWith(t, a, connect(t, a)) }

func playWith(t *testing.T, a *agent, admitted *client.Agent) {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	done, err := admitted.Run(ctx, client.Message(a.part()))
	a.checkResult(t, done, err)
	if a.then == nil || t.Failed() {
		return
	}
	next := client.Message(a.then.part())
	if asked, ok := errors.AsType[*client.InputRequired](err); ok {
		wiretest.Check(t, asked.Task.Reply(ctx, next))
		done, err = asked.Task.Wait(ctx)
	} else {
		next.ContextID = done.ContextID()
		done, err = admitted.Run(ctx, next)
	}
	a.then.checkResult(t, done, err)
}

func (want *turn) checkResult(t *testing.T, done *task.Completed, err error) {
	t.Helper()
	asked, _ := errors.AsType[*client.InputRequired](err)
	failed, _ := errors.AsType[*task.FailedError](err)
	switch {
	case want.question != "" && asked != nil:
		want.checkHolds(t, "the question", task.Text(asked.Message), want.question)
	case want.failure != "" && failed != nil:
		want.checkHolds(t, "the failure", failed.Error(), want.failure)
	case want.question != "" || want.failure != "":
		t.Errorf("got the error %v, want the question %q or the failure %q", err, want.question, want.failure)
	case err == nil:
		want.checkAnswer(t, "Text", done.Text())
	case !want.mayFail || errors.Is(err, context.DeadlineExceeded):
		t.Errorf("got the error %v, want %q", err, want.answer)
	}
}

// checkAnswer wants exactly the answer, and with it at most the noise.
func (want *turn) checkAnswer(t *testing.T, what, got string) {
	t.Helper()
	rest := got
	for _, noise := range want.noise {
		rest = strings.TrimSpace(strings.Replace(rest, noise, "", 1))
	}
	if rest != want.answer {
		t.Errorf("%s is %q, want %q", what, got, want.answer)
	}
}

// checkHolds wants a text once, and no thought.
func (want *turn) checkHolds(t *testing.T, what, got, once string) {
	t.Helper()
	if n := strings.Count(got, once); once != "" && n != 1 {
		t.Errorf("%s holds %q %d times:\n%s", what, once, n, got)
	}
	for _, hidden := range slices.Concat(want.thoughts, want.absent) {
		if strings.Contains(got, hidden) {
			t.Errorf("%s holds %q:\n%s", what, hidden, got)
		}
	}
}

// spoken joins the text of parts, but for the turn's thoughts.
func (want *turn) spoken(parts a2a.ContentParts) string {
	var all strings.Builder
	for _, part := range parts {
		if !slices.Contains(want.thoughts, part.Text()) {
			all.WriteString(part.Text())
		}
	}
	return all.String()
}
