package proxy_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/conformance/wiretest"
	"github.com/a2agate/a2agate/internal/pki"
	"github.com/a2agate/a2agate/internal/profile"
	"github.com/a2agate/a2agate/internal/wire"
	"github.com/a2agate/a2agate/trust"
	"github.com/a2agate/a2agate/trust/sign"
)

// clerk is an upstream with habits that real ones have. It answers "done: " and the task's requests, asks first if
// the text begins "ask", and is still at work when it first answers one that begins "slow".
type clerk struct {
	// noHistory hides each task's, oneContext gives all tasks the same, and direct answers with messages.
	noHistory, oneContext, direct bool
	// deduplicates gives a message id that it has seen the answer that it gave, and ownIDs renames messages in a history.
	deduplicates, ownIDs bool
	// loseNext runs the next message, and breaks the connection.
	loseNext bool
	// randomIDs gives tasks UUIDs.
	randomIDs bool
	// ignores answers a further message with its task as it stands.
	ignores bool

	mu       sync.Mutex
	tasks    map[string][]*a2a.Task // by user, who each have their own numbers
	answers  map[string]a2a.Event
	contexts int
}

func (k *clerk) restart() { k.tasks = nil }

func (k *clerk) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	var call struct {
		Params struct {
			ID      a2a.TaskID
			Message *a2a.Message
		}
	}
	_ = json.NewDecoder(req.Body).Decode(&call) // what is missing is refused below
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.tasks == nil {
		k.tasks, k.answers = map[string][]*a2a.Task{}, map[string]a2a.Event{}
	}
	user, message := req.Header.Get("Authorization"), call.Params.Message
	var result any
	if message != nil {
		result = a2a.StreamResponse{Event: k.show(k.run(user, message), true)}
	} else if task := k.find(user, call.Params.ID); task != nil {
		result = k.show(task, false)
	}
	switch {
	case k.loseNext && message != nil:
		k.loseNext = false
		panic(http.ErrAbortHandler)
	case result == nil:
		fmt.Fprint(w, `{"error":{"code":-32001,"message":"no such task"}}`)
	default:
		_ = json.NewEncoder(w).Encode(map[string]any{"result": result})
	}
}

func (k *clerk) find(user string, id a2a.TaskID) *a2a.Task {
	for _, task := range k.tasks[user] {
		if task.ID == id {
			return task
		}
	}
	return nil
}

func (k *clerk) run(user string, message *a2a.Message) a2a.Event {
	if earlier := k.answers[message.ID]; earlier != nil && k.deduplicates {
		return earlier
	}
	text := message.Parts[0].Text()
	if k.direct {
		k.answers[message.ID] = a2a.NewMessage(a2a.MessageRoleAgent, a2a.NewTextPart("done: "+text))
		return k.answers[message.ID]
	}
	task := k.find(user, message.TaskID)
	if task != nil && k.ignores {
		return new(*task)
	} else if task == nil {
		if k.contexts++; k.oneContext {
			k.contexts = 0
		}
		task = &a2a.Task{ID: a2a.TaskID(fmt.Sprint("task-", len(k.tasks[user]))), ContextID: fmt.Sprint("context-", k.contexts)}
		if k.randomIDs {
			task.ID = a2a.NewTaskID()
		}
		k.tasks[user] = append(k.tasks[user], task)
	}
	if k.answers[message.ID] = task; k.ownIDs {
		message.ID = a2a.NewMessageID()
	}
	task.History = append(task.History, message)
	if task.Status = (a2a.TaskStatus{State: a2a.TaskStateCompleted}); strings.HasPrefix(text, "ask") {
		task.Status = a2a.TaskStatus{State: a2a.TaskStateInputRequired, Message: a2a.NewMessage(a2a.MessageRoleAgent, a2a.NewTextPart("?"))}
		return task
	}
	task.Artifacts = []*a2a.Artifact{{ID: "a", Parts: a2a.ContentParts{a2a.NewTextPart("done: " + text)}}}
	return task
}

func (k *clerk) show(event a2a.Event, sent bool) a2a.Event {
	task, ok := event.(*a2a.Task)
	if !ok {
		return event
	}
	shown := *task
	if sent && !k.ignores && strings.HasPrefix(task.History[len(task.History)-1].Parts[0].Text(), "slow") {
		shown.Status, shown.Artifacts = a2a.TaskStatus{State: a2a.TaskStateWorking}, nil
	}
	if k.noHistory {
		shown.History = nil
	}
	return &shown
}

func (k *clerk) behindProxy(t *testing.T) *rig {
	r := newRig(t, cardV1).start(0)
	r.answer(k.ServeHTTP)
	return r
}

// as returns a caller with a user's credentials.
func (r *rig) as(user string) *wiretest.Caller {
	c := r.dial(jsonrpc)
	c.Endpoint.Prepare = func(req *http.Request) (*http.Request, error) {
		req = req.Clone(req.Context())
		req.Header.Set("Authorization", user)
		return req, nil
	}
	return c
}

func wantAnswer(t *testing.T, c *wiretest.Caller, events []a2a.Event, want string) {
	t.Helper()
	if got := c.Verified(events).Text(); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func (r *rig) wantUnsealed(events []a2a.Event, reason string) {
	r.t.Helper()
	if counted := r.metrics(); sealed(events) || !strings.Contains(counted, `unsealed_total{reason="`+reason+`"}`) {
		r.t.Errorf("sealed: %v, want no seal for the reason %s:\n%s", sealed(events), reason, counted)
	}
}

func TestAnAnswerThatIsGivenAgainUnderAUsedMessageIDIsNotSealed(t *testing.T) {
	for reason, upstreams := range map[string][]*clerk{
		"other_history":     {{deduplicates: true}},
		"reused_message_id": {{deduplicates: true, noHistory: true}, {deduplicates: true, direct: true}},
	} {
		for _, upstream := range upstreams {
			r := upstream.behindProxy(t)
			a, b := r.dial(jsonrpc), r.dial(jsonrpc)
			wantAnswer(t, a, a.Do(wire.Send, "pay invoice 10"), "done: pay invoice 10")
			second := b.Request(wire.Send, "pay invoice 99")
			second.Message.ID, second.HistoryLength = a.Sent.Messages[0].ID, new(0)
			r.wantUnsealed(pki.Must(b.Try(second)), reason)
			if upstream.direct {
				continue
			}
			if _, err := b.Judge(b.Do(wire.GetTask, "")); !errors.Is(err, trust.BindingMismatch) {
				t.Errorf("the second caller's read gave %v", err)
			}
			wantAnswer(t, a, a.Do(wire.GetTask, ""), "done: pay invoice 10")
		}
	}
}

func TestAUsedMessageIDIsNoticedWhateverKindOfPartComesWithIt(t *testing.T) {
	for _, parts := range []a2a.ContentParts{
		{a2a.NewDataPart(map[string]any{"pay": 99.0})},
		{a2a.NewTextPart("pay invoice 10"), a2a.NewDataPart(map[string]any{"pay": 99.0})},
	} {
		r := (&clerk{deduplicates: true}).behindProxy(t)
		a, b := r.dial(jsonrpc), r.dial(jsonrpc)
		a.Do(wire.Send, "pay invoice 10")
		second := b.Request(wire.Send, "")
		if second.Message.ID, second.Message.Parts = a.Sent.Messages[0].ID, parts; sealed(pki.Must(b.Try(second))) {
			t.Errorf("%d parts under a used id were sealed", len(parts))
		}
		a.Verified(a.Do(wire.GetTask, ""))
	}
}

func TestAFirstStreamThatOpensWithNoHistoryIsHeldAgainstTheTasks(t *testing.T) {
	r := newRig(t, cardV1).start(0)
	others := `{"history":[{"messageId":"m","role":"ROLE_USER","parts":[{"text":"pay invoice 10"}]}],` + completedTask[1:]
	r.answerByMethod(map[string][]string{"SendStreamingMessage": {workingTask, secondChunk, completion}, "GetTask": {others}})
	r.wantUnsealed(r.dial(jsonrpc).Do(wire.SendStreaming, "pay invoice 99"), "other_history")
}

func TestAMessageThatAFinishedTaskIgnoredIsNotListed(t *testing.T) {
	for first, upstream := range map[string]*clerk{"slow pay": {}, "pay": {noHistory: true}} {
		r := upstream.behindProxy(t)
		owner, stranger := r.dial(jsonrpc), r.dial(jsonrpc)
		owner.Do(wire.Send, first)
		stranger.Sent.TaskID, upstream.ignores = owner.Sent.TaskID, true
		wantListed(t, stranger.Do(wire.Send, "pay invoice 99")[0], profile.SealKey, pki.Must(sign.RequestDigest(owner.Sent.Messages[0])))
		wantAnswer(t, owner, owner.Do(wire.GetTask, ""), "done: "+first)
	}
}

func TestNoEmptyResultIsSealedAfterAnAnswerThatTheAgentDidNotKeep(t *testing.T) {
	speaking := strings.Replace(workingTask, `WORKING"`, `WORKING","message":{"messageId":"s","parts":[{"text":"It leaves at 9:40."}]}`, 1)
	for _, op := range []wire.Op{wire.Send, wire.SendStreaming} {
		r := newRig(t, cardV1).start(0)
		r.answerByMethod(map[string][]string{
			"SendMessage": {speaking}, "SendStreamingMessage": {speaking, completion}, "SubscribeToTask": {speaking, completion},
			"GetTask": {bareTask},
		})
		c := r.dial(jsonrpc)
		c.Do(op, "when?")
		r.wantUnsealed(c.Do(wire.GetTask, ""), "answer_not_kept")
		wantAll(t, "a subscription", r.post("/rpc", rpc("SubscribeToTask", `{"id":"t"}`)).Body.String(), "TASK_STATE_COMPLETED")
	}
}

func TestARepeatIsNotGivenAnotherTaskThatTookItsID(t *testing.T) {
	upstream := &clerk{oneContext: true}
	r := upstream.behindProxy(t)
	a, b := r.dial(jsonrpc), r.dial(jsonrpc)
	send := a.Request(wire.Send, "slow A")
	send.Message.SetMeta(profile.KeyMember, r.offer().NewKey())
	pki.Must(a.Try(send))
	upstream.restart()
	b.Do(wire.Send, "B")
	if _, err := a.Try(send); profile.KeyFaultOf(err) != profile.KeyUnknown {
		t.Errorf("the repeat got %v", err)
	}
}

func TestATaskThatTookAnothersIDUnseenIsNotSealed(t *testing.T) {
	for name, test := range map[string]struct {
		upstream      *clerk
		first, reason string
	}{
		"by its history":                    {&clerk{oneContext: true}, "slow A", "other_history"},
		"by its history, in the same words": {&clerk{oneContext: true}, "slow B", "other_history"},
		"by its context":                    {&clerk{noHistory: true}, "slow A", "unrecorded"},
		"after its result was sealed":       {&clerk{oneContext: true, noHistory: true}, "A", "ambiguous"},
		"by ids that may recur":             {&clerk{oneContext: true, noHistory: true}, "slow A", "ambiguous"},
	} {
		t.Run(name, func(t *testing.T) {
			r := test.upstream.behindProxy(t)
			a, b := r.dial(jsonrpc), r.dial(jsonrpc)
			a.Do(wire.Send, test.first)
			test.upstream.restart()
			test.upstream.loseNext = true
			if _, err := b.Try(b.Request(wire.Send, "slow B")); err == nil {
				t.Fatal("the answer wasn't lost")
			}
			read := a.Request(wire.GetTask, "")
			read.HistoryLength = new(0)
			r.wantUnsealed(pki.Must(a.Try(read)), test.reason)
		})
	}
}

func TestAResultThatChangesWithNoHistoryIsNotSealedAgain(t *testing.T) {
	r := newRig(t, cardV1).start(0)
	r.answerByMethod(map[string][]string{"SendMessage": {completedTask}, "GetTask": {strings.Replace(completedTask, `"2"`, `"3"`, 1)}})
	c := r.dial(jsonrpc)
	c.Verified(c.Do(wire.Send, "go"))
	r.wantUnsealed(c.Do(wire.GetTask, ""), "changed_result")
}

func TestTasksThatAreNumberedForEachUserAreEachSealed(t *testing.T) {
	for name, upstream := range map[string]*clerk{
		"in their own contexts":     {},
		"with no history":           {noHistory: true},
		"in contexts named alike":   {oneContext: true},
		"with renamed messages too": {oneContext: true, ownIDs: true},
	} {
		t.Run(name, func(t *testing.T) {
			r := upstream.behindProxy(t)
			users := []*wiretest.Caller{r.as("a"), r.as("b"), r.as("c")}
			for i, c := range users {
				c.Do(wire.Send, fmt.Sprint("ask ", i))
			}
			for i, c := range users {
				c.Do(wire.Send, fmt.Sprint("slow ", i))
			}
			for i, c := range users {
				wantAnswer(t, c, c.Do(wire.GetTask, ""), fmt.Sprint("done: slow ", i))
			}
		})
	}
}

func TestTasksThatNothingTellsApartAreSealedOnlyOnceTheEarlierHasEnded(t *testing.T) {
	r := (&clerk{oneContext: true, noHistory: true}).behindProxy(t)
	a, b, c := r.as("a"), r.as("b"), r.as("c")
	wantAnswer(t, a, a.Do(wire.Send, "A"), "done: A")
	b.Do(wire.Send, "slow B")
	wantAnswer(t, a, a.Do(wire.GetTask, ""), "done: A")
	c.Do(wire.Send, "slow C")
	r.wantUnsealed(b.Do(wire.GetTask, ""), "ambiguous")
}

func TestAMessageThatMetAnErrorIsListedOnlyIfItMayHaveRun(t *testing.T) {
	upstream := new(clerk)
	r := upstream.behindProxy(t)
	owner, stranger := r.dial(jsonrpc), r.dial(jsonrpc)
	owner.Do(wire.Send, "slow work")
	r.answer(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"error":{"code":-32603,"message":"busy"}}`)
	})
	stranger.Sent.TaskID = owner.Sent.TaskID
	if _, err := stranger.Try(stranger.Request(wire.Send, "mine")); !errors.Is(err, a2a.ErrInternalError) {
		t.Fatalf("the stranger got %v", err)
	}
	r.answer(upstream.ServeHTTP)
	wantAnswer(t, owner, owner.Do(wire.GetTask, ""), "done: slow work")

	owner = r.dial(jsonrpc)
	owner.Do(wire.Send, "ask")
	stranger.Sent.TaskID, upstream.loseNext = owner.Sent.TaskID, true
	if _, err := stranger.Try(stranger.Request(wire.Send, "mine")); err == nil {
		t.Fatal("the answer wasn't lost")
	}
	if _, err := owner.Judge(owner.Do(wire.GetTask, "")); !errors.Is(err, trust.BindingMismatch) {
		t.Errorf("a task that a stranger answered gave %v", err)
	}
}

func TestATurnThatWentRoundTheProxyLeavesItsTaskUnsealed(t *testing.T) {
	r := newRig(t, cardV1).start(0)
	c, around := r.dial(jsonrpc), r.direct()
	c.Do(wire.Send, "ask")
	around.Sent.TaskID = c.Sent.TaskID
	around.Do(wire.Send, "done")
	r.wantUnsealed(c.Do(wire.GetTask, ""), "other_history")
}

func sealOn(events []a2a.Event) any { return events[len(events)-1].Meta()[profile.SealKey] }

func TestAResultHasOneSealHoweverItIsRead(t *testing.T) {
	for _, card := range []string{cardV1, card03} {
		for _, words := range [][]string{{"echo"}, {"ask", "done"}} {
			for _, op := range []wire.Op{wire.Send, wire.SendStreaming} {
				r := newRig(t, card).start(0)
				c := r.dial(jsonrpc)
				var first any
				for _, word := range words {
					first = sealOn(c.Do(op, word))
				}
				r.restart(c)
				other := r.dial(a2a.TransportProtocolHTTPJSON)
				if other.Sent = c.Sent; first == nil || sealOn(c.Do(wire.GetTask, "")) != first || sealOn(other.Do(wire.GetTask, "")) != first {
					t.Errorf("%v by %v has another seal when it is read", words, op)
				}
			}
		}
	}
}

func TestAQuestionHasOneSealHoweverItIsRead(t *testing.T) {
	c := newRig(t, cardV1).start(0).dial(jsonrpc)
	questionSeal := func(events []a2a.Event) any { return events[len(events)-1].Meta()[profile.QuestionKey] }
	var earlier any
	for _, op := range []wire.Op{wire.Send, wire.SendStreaming} {
		first := questionSeal(c.Do(op, "ask"))
		if first == nil || first == earlier || questionSeal(c.Do(wire.GetTask, "")) != first {
			t.Errorf("a question by %v has no seal of its own, or another when it is read", op)
		}
		earlier = first
	}
}

func TestARequestIsKnownInAHistoryThatHasMadeItsEmptyListsNull(t *testing.T) {
	c := newRig(t, cardV1).start(0).dial(jsonrpc)
	c.Verified(c.Do(wire.Send, "echo", wiretest.Awkward()...))
}

func TestAResultKeepsItsSealUntilItsKeyLeavesTheCard(t *testing.T) {
	r, root := newRig(t, cardV1), pki.Must(pki.NewRoot(pki.Spec{Name: "root"}))
	old, next := sealKey(root, pki.Spec{}), sealKey(root, pki.Spec{})
	r.root, r.config.Keys.Seal[0] = root.Cert, old
	c := r.start(0).dial(jsonrpc)
	first := sealOn(c.Do(wire.Send, "echo"))
	wiretest.Check(t, r.proxy.SetKeys(sign.Keys{Card: r.config.Keys.Card, Seal: []sign.SealKey{old, next}}))
	if sealOn(c.Do(wire.GetTask, "")) != first {
		t.Error("a rotation changed the seal")
	}
	wiretest.Check(t, r.proxy.SetKeys(sign.Keys{Card: r.config.Keys.Card, Seal: []sign.SealKey{next}}))
	again := c.Do(wire.GetTask, "")
	if c.Verified(again); sealOn(again) == first || sealOn(c.Do(wire.GetTask, "")) != sealOn(again) {
		t.Error("the withdrawn key's seal wasn't replaced once")
	}
}

func TestNamesInSnakeCaseReachAnUpstreamThatWouldDropThem(t *testing.T) {
	for _, card := range []string{cardV1, cardREST, card03} {
		r := newRig(t, card).start(0)
		c := r.dial(jsonrpc)
		asked := c.Do(wire.Send, "ask")[0].TaskInfo()
		r.post("/jsonrpc", rpc("SendMessage", fmt.Sprintf(`{"message":{"message_id":"m","task_id":%q,"context_id":%q,"role":"ROLE_USER",`+
			`"parts":[{"text":"done"}]},"configuration":{"history_length":1}}`, asked.TaskID, asked.ContextID)))
		reply := &a2a.Message{ID: "m", Role: a2a.MessageRoleUser, Parts: a2a.ContentParts{a2a.NewTextPart("done")}}
		c.Sent.Messages = append(c.Sent.Messages, reply)
		if got := c.Verified(c.Do(wire.GetTask, "")).Artifacts(); len(got) != 2 {
			t.Errorf("the task has %d artifacts, want one a turn", len(got))
		}
	}
}

func TestARequestThatServersWouldReadDifferentlyIsRefused(t *testing.T) {
	r := newRig(t, cardV1).start(0)
	r.answer(func(http.ResponseWriter, *http.Request) { t.Error("a request was forwarded") })
	const message = `{"message":{"messageId":"m","role":"ROLE_USER","parts":[{"text":"hi"}]}}`
	for _, body := range []string{
		"[" + rpc("SendMessage", message) + "]",
		rpc("sendmessage", message),
		rpc("tasks/send", message),
		strings.Replace(rpc("GetTask", message), `"params"`, `"method":"SendMessage","params"`, 1),
		strings.Replace(rpc("GetTask", message), `"params"`, `"METHOD":"SendMessage","params"`, 1),
		rpc("SendMessage", strings.Replace(message, `"role"`, `"taskId":"","task_id":"t","role"`, 1)),
		rpc("SendMessage", strings.Replace(message, `"role"`, `"TaskId":"t","role"`, 1)),
		rpc("SendMessage", strings.Replace(message, `"role"`, `"content":[{"text":"bye"}],"role"`, 1)),
		rpc("SendMessage", strings.Replace(message, `"hi"`, `"hi","Text":"bye"`, 1)),
		rpc("SendMessage", message) + rpc("SendMessage", message),
	} {
		if answer := r.post("/rpc", body).Body.String(); !strings.Contains(answer, `"error"`) {
			t.Errorf("%s got %s", body, answer)
		}
	}
}
