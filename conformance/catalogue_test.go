package conformance_test

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/client"
	"github.com/a2agate/a2agate/conformance/agenttest"
	"github.com/a2agate/a2agate/conformance/internal/catalogue"
	"github.com/a2agate/a2agate/internal/pki"
	"github.com/a2agate/a2agate/task"
	"github.com/a2agate/a2agate/trust"
)

// playTimeout only turns a hang into a failure.
const playTimeout = time.Minute

// onStages runs a subtest for each case, several at once: a play spends some of
// its time waiting to poll, and -parallel is as low as the number of cores.
func onStages(t *testing.T, cases []catalogue.Case, test func(*testing.T, *stage, catalogue.Case, *catalogue.Script)) {
	keys, queue := catalogue.NewKeys(), make(chan catalogue.Case, len(cases))
	for _, c := range cases {
		queue <- c
	}
	close(queue)
	var stages sync.WaitGroup
	for range 8 {
		s := newStage(t)
		stages.Go(func() {
			for c := range queue {
				t.Run(c.ID(), func(t *testing.T) { test(t, s, c, c.Script(s.site, keys)) })
			}
		})
	}
	stages.Wait()
}

// cell is one place in the matrix. The zero path is the admission of a card that
// is refused, which comes before any call.
type cell struct {
	binding a2a.TransportProtocol
	path    path
}

// cells returns every place where a case can be played. A card that is refused is
// played once at admission, and then on every path as one that goes bad while the
// task runs, wherever the case's policy admits an honest card first.
func cells(c catalogue.Case, script *catalogue.Script) []cell {
	var all []cell
	if c.OfCard && c.Code != "" {
		if all = append(all, cell{binding: a2a.TransportProtocolJSONRPC}); script.Honest == nil {
			return all
		}
	}
	for _, binding := range allBindings() {
		for _, path := range allPaths() {
			if path.carries(script, binding) {
				all = append(all, cell{binding, path})
			}
		}
	}
	return all
}

// With -short, as under the race detector in CI, each case is played in a seventh of its cells.
func TestEveryCaseGetsItsVerdictOnEveryBindingAndPath(t *testing.T) {
	onStages(t, catalogue.All(), func(t *testing.T, s *stage, c catalogue.Case, script *catalogue.Script) {
		for i, at := range cells(c, script) {
			if testing.Short() && (i+len(c.ID()))%7 != 0 {
				continue
			}
			t.Run(string(at.binding)+"/"+cmp.Or(at.path.name, "admission"), func(t *testing.T) { playCell(t, s, c, script, at) })
		}
	})
}

func playCell(t *testing.T, s *stage, c catalogue.Case, script *catalogue.Script, at cell) {
	ctx, cancel := context.WithTimeout(t.Context(), playTimeout)
	defer cancel()
	p := &play{script: script, site: s.site, binding: at.binding, pace: at.path.pace}
	s.current.Store(p)
	user := &caller{stage: s, play: p, late: c.OfCard && c.Code != "" && at.path.drive != nil, sends: !at.path.joins}
	defer user.close()
	defer func() {
		for _, fault := range p.snapshot().faults {
			t.Error(fault)
		}
	}()

	err := user.connect(ctx)
	if at.path.drive == nil {
		checkRefusedCard(ctx, t, user, c.Code, err)
		return
	}
	if err != nil {
		t.Fatalf("the card was not admitted: %v", err)
	}

	want := c.Code
	if at.path.joins && script.IfJoined != nil {
		want = *script.IfJoined
	}
	snapshot, err := at.path.drive(user, ctx)
	err = cmp.Or(err, snapshot.Err())
	switch {
	case user.late || want == trust.CRLUnusable:
		checkNoVerdict(t, user, at.path, want, snapshot, err)
	case want != "":
		checkRefusal(t, user, want, snapshot, err)
	case ending(script) == a2a.TaskStateInputRequired || ending(script) == a2a.TaskStateAuthRequired:
		checkQuestion(t, script, snapshot, err)
	case ending(script) != a2a.TaskStateCompleted:
		checkEnding(t, ending(script), snapshot, err)
	default:
		checkResult(t, user, snapshot, err)
	}
	checkRequests(t, user, at.path, want)
	if want != "" && want != trust.CRLUnusable && !user.late && !t.Failed() {
		checkRefusalSticks(ctx, t, user, want)
	}
}

func ending(script *catalogue.Script) a2a.TaskState {
	if task, ok := script.Result.(*a2a.Task); ok {
		return task.Status.State
	}
	return a2a.TaskStateCompleted
}

func checkCode(t *testing.T, want trust.Code, err error) {
	t.Helper()
	if refusal, ok := errors.AsType[*trust.Error](err); !ok || refusal.Code != want {
		t.Fatalf("want %s, got %v", want, err)
	}
}

func checkRefusedCard(ctx context.Context, t *testing.T, user *caller, want trust.Code, err error) {
	checkCode(t, want, err)
	// A refused card is not kept, so asking again gives no agent either.
	_, err = user.client.Agent(ctx, user.play.script.Ask)
	checkCode(t, want, err)
	if r := user.play.snapshot(); len(r.calls) > 0 || want == trust.AgentUnknown && r.fetches > 0 {
		t.Errorf("the agent got calls %v, and %d fetches", r.calls, r.fetches)
	}
}

func checkNoVerdict(t *testing.T, user *caller, path path, want trust.Code, snapshot task.Snapshot, err error) {
	checkCode(t, want, err)
	// A listing that fails returns no task, only a handle to wait on, which may have read nothing yet.
	open := snapshot.State() == task.StateUnjudged || path.via == agenttest.List && snapshot.State() == task.StateUnknown
	if !errors.Is(err, trust.ErrNoVerdict) || !open || snapshot.ID() != catalogue.TaskID {
		t.Errorf("want the task's id and no verdict, got %q, %v and %v", snapshot.ID(), snapshot.State(), err)
	}
	checkWithheld(t, user, snapshot, err)
}

func checkRefusal(t *testing.T, user *caller, want trust.Code, snapshot task.Snapshot, err error) {
	checkCode(t, want, err)
	if snapshot.State() != task.StateFailed {
		t.Errorf("the task is %v after a refusal", snapshot.State())
	}
	checkWithheld(t, user, snapshot, err)
}

func checkWithheld(t *testing.T, user *caller, snapshot task.Snapshot, err error) {
	user.saw(err, snapshot.A2A(), snapshot.Unverified())
	if user.handle != nil {
		user.saw(user.handle.Checkpoint())
	}
	if shown := user.transcript(); snapshot.Result() != nil || strings.Contains(shown, catalogue.Marker) {
		t.Errorf("content was exposed:\n%s", shown)
	}
}

func checkEnding(t *testing.T, want a2a.TaskState, snapshot task.Snapshot, err error) {
	if !errors.As(err, new(*task.FailedError)) || snapshot.State().A2A() != want || snapshot.Result() != nil {
		t.Errorf("want %s, got %v and %v", want, snapshot.State(), err)
	}
}

func checkQuestion(t *testing.T, script *catalogue.Script, snapshot task.Snapshot, err error) {
	message, verified := snapshot.Unverified().Message, snapshot.QuestionVerified()
	if asked, ok := errors.AsType[*client.InputRequired](err); ok {
		message, verified = asked.Message, asked.Verified
	} else if asked, ok := errors.AsType[*client.AuthRequired](err); ok {
		message, verified = asked.Message, asked.Verified
	} else if err != nil {
		t.Fatalf("an honest question gave %v", err)
	}
	got, want := content(nil, message), content(nil, script.Message)
	if snapshot.State().A2A() != ending(script) || got != want || verified != script.Verified || snapshot.Result() != nil {
		t.Errorf("want %s, verified %t: %s\n got %v, verified %t: %s", ending(script), script.Verified, want, snapshot.State(), verified, got)
	}
}

func checkResult(t *testing.T, user *caller, snapshot task.Snapshot, err error) {
	script, done := user.play.script, snapshot.Result()
	if err != nil || snapshot.State() != task.StateCompleted {
		t.Fatalf("an honest result is %v: %v", snapshot.State(), err)
	}
	got, want := content(done.Artifacts(), done.Message()), content(script.Artifacts, script.Message)
	if got != want {
		t.Errorf("the result is not what was sealed:\n got %s\nwant %s", got, want)
	}

	evidence, level := done.Evidence(), cmp.Or(script.Entry.Verify, trust.VerifyArtifacts)
	_, notVerified := done.Verified()
	if sealed := level == trust.VerifyArtifacts; evidence.Assurance != level || sealed != (notVerified == nil) ||
		sealed != (evidence.Issuer == catalogue.Issuer) {
		t.Errorf("under %q the evidence is %+v, and Verified gives %v", level, evidence, notVerified)
	}
	if !strings.HasPrefix(script.CardURL, evidence.Peer+"/") || evidence.Relayed != (len(script.Entry.Relays) > 0) {
		t.Errorf("the card came from %s, and the provenance is %+v", script.CardURL, evidence.Provenance)
	}
}

// content is written by encoding/json and a2a-go, which share nothing with the gate.
func content(artifacts []*a2a.Artifact, message *a2a.Message) string {
	var b strings.Builder
	for _, artifact := range artifacts {
		plain := *artifact
		plain.Parts = append(a2a.ContentParts{}, plain.Parts...)
		b.Write(pki.Must(json.Marshal(plain)))
	}
	b.Write(pki.Must(json.Marshal(message)))
	return b.String()
}

// checkRequests holds the client to the profile's counts: each message sent once,
// the finished task read at most once, and the card fetched again only for cause.
func checkRequests(t *testing.T, user *caller, path path, want trust.Code) {
	script, r := user.play.script, user.play.snapshot()
	sends := len(script.Sent)
	if path.joins {
		sends = 0
	}
	if r.sends != sends {
		t.Errorf("want %d sends, got %v", sends, r.calls)
	}
	if want == trust.BindingMismatch && !r.ended && len(r.calls) == sends {
		return // the agent's first word named another context
	}
	if first := script.Sent[0]; first.TaskID != "" && first.ContextID == "" && sends > 0 {
		if want := []agenttest.Operation{agenttest.Get, path.via}; !slices.Equal(r.calls, want) { // the read is for the task's context
			t.Errorf("want the calls %v, got %v", want, r.calls)
		}
		return
	}

	reads := 0
	furtherTurn := path.via == agenttest.Stream && sends > 1
	if (path.rereads || furtherTurn) && ending(script) == a2a.TaskStateCompleted || user.readAgain {
		reads = 1
	}
	if !slices.Contains(r.calls, path.via) || r.afterEnd != reads {
		t.Errorf("want a %s, and %d calls after the task's end; got %d, of %v", path.via, reads, r.afterEnd, r.calls)
	}
	refetches := 0
	if script.Refetches || user.late {
		refetches = 1
	}
	if got := r.cardFetches - user.fetched; got != refetches {
		t.Errorf("want the card fetched %d more times, got %d", refetches, got)
	}
}

// checkRefusalSticks asks about the task again in every way, and expects no request.
func checkRefusalSticks(ctx context.Context, t *testing.T, user *caller, want trust.Code) {
	if _, direct := user.play.script.Result.(*a2a.Message); direct {
		return
	}
	before := user.play.snapshot()
	for _, handle := range []*client.Task{user.handle, user.agent.Join(catalogue.TaskID)} {
		if handle == nil {
			continue
		}
		_, err := handle.Wait(ctx)
		checkCode(t, want, err)
		checkCode(t, want, handle.Reply(ctx, client.Text("Try again")))
		if ended := handle.Checkpoint().Ended; ended == nil || ended.Code != want {
			t.Errorf("the checkpoint records %+v", ended)
		}
	}
	for _, ask := range []func(context.Context, a2a.TaskID, ...client.CallOption) (task.Snapshot, error){user.agent.Get, user.agent.Cancel} {
		snapshot, err := ask(ctx, catalogue.TaskID)
		checkRefusal(t, user, want, snapshot, cmp.Or(err, snapshot.Err()))
	}
	if after := user.play.snapshot(); len(after.calls) != len(before.calls) || after.fetches != before.fetches {
		t.Errorf("requests after the refusal: calls %v, and %d fetches", after.calls[len(before.calls):], after.fetches-before.fetches)
	}
}
