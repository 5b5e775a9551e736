package crash

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/client"
	"github.com/a2agate/a2agate/conformance/agenttest"
	"github.com/a2agate/a2agate/task"
	"github.com/a2agate/a2agate/trust"
)

var (
	opening     = message(messageID(1), "begin")
	firstAnswer = message(messageID(2), "re question 1")
)

// interviewed returns an interview's checkpoint at its first question.
func interviewed(t *testing.T, entry trust.Entry) client.Checkpoint {
	t.Helper()
	_, err := connect(t, entry).Run(t.Context(), opening)
	return asked(t, err).Checkpoint()
}

// expectSecondQuestion waits for the sign that the first answer has been run.
func expectSecondQuestion(t *testing.T, resumed *client.Task) {
	t.Helper()
	const want = "question 2"
	_, err := resumed.Wait(t.Context())
	got := task.Text(asked(t, err).Snapshot().Unverified().Message)
	if lost := resumed.Checkpoint().Lost; got != want || lost {
		t.Errorf("expected %q, found %q, with the last reply taken for lost: %v", want, got, lost)
	}
}

func TestAFailedSaveStopsTheSend(t *testing.T) {
	server := start(t)
	s := store{crashAfter: sending(1)}
	_, err := connect(t, server.Entry(), s.option()).Run(t.Context(), opening)
	expect(t, err, errCrash)
	expectRuns(t, server)
}

func TestAFirstSendOfUnknownFateLeadsToItsTaskAndToNoOther(t *testing.T) {
	for name, options := range map[string][]agenttest.Option{"by its key": nil, "by a listing": {keyless}} {
		t.Run(name, func(t *testing.T) {
			server := start(t, options...)
			var s store
			first, err := connect(t, server.Entry(), s.option()).Run(t.Context(), opening)
			check(t, err)
			resumed := resume(t, server.Entry(), s.lastWhere(t, sending(1)))
			expect(t, resumed.Reply(t.Context(), client.Text("begin")), trust.DeliveryUnknown)
			check(t, resumed.Reply(t.Context(), opening))
			if done, err := resumed.Wait(t.Context()); err != nil || done.ID() != first.ID() {
				t.Errorf("expected the task %q, found %q, %v", first.ID(), resumed.ID(), err)
			}
			if listed := server.Requests(agenttest.List) > 0; listed != (options != nil) {
				t.Errorf("found the requests %v", server.RequestCounts())
			}
			expectRuns(t, server, opening.ID)
		})
	}
}

func TestTheTaskIDIsStoredThoughTheContextEndsAsItArrives(t *testing.T) {
	entry := start(t).Entry()
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	var stored client.Checkpoint
	_, _ = connect(t, entry).Run(ctx, opening, client.OnCheckpoint(func(ctx context.Context, c client.Checkpoint) error {
		if c.TaskID != "" {
			stop()
		}
		if ctx.Err() == nil {
			stored = c
		}
		return ctx.Err()
	}))
	_, err := resume(t, entry, stored).Wait(t.Context())
	check(t, err)
}

func TestRepeatingAMessageSendsNothingAndPutsItInTheReceipt(t *testing.T) {
	server := start(t)
	var s store
	_, err := connect(t, server.Entry(), s.option()).Run(t.Context(), opening)
	check(t, err)

	resumed := resume(t, server.Entry(), s.last(t))
	if err := resumed.Reply(t.Context(), message(opening.ID, "something else")); err == nil {
		t.Error("expected an error for other content under the same id")
	}
	check(t, resumed.Reply(t.Context(), opening))
	done, err := resumed.Wait(t.Context())
	check(t, err)
	result, err := done.Verified()
	check(t, err)
	receipt, err := result.Receipt(trust.ReceiptOptions{})
	check(t, err)
	proof, err := trust.VerifyReceipt(server.Policy(), receipt, trust.VerifyOptions{})
	check(t, err)
	if len(proof.Requests) != 1 {
		t.Errorf("expected the request in the receipt, found %d", len(proof.Requests))
	}
	expectRuns(t, server, opening.ID)
}

func TestAMessageMayBeRepeatedAfterThePolicyIsRaised(t *testing.T) {
	server := start(t, interview(nil))
	check(t, resume(t, server.Entry(), interviewed(t, waiving(server.Entry()))).Reply(t.Context(), opening))
	expectRuns(t, server, opening.ID)
}

func TestANewQuestionShowsThatAReplyArrivedWhereThereIsNoHistory(t *testing.T) {
	t.Parallel()
	server := start(t, keyless, interview(nil), afterReads(func(read *a2a.Task) { read.History = nil }))
	var s store
	replier := resume(t, server.Entry(), interviewed(t, server.Entry()), s.option(), client.WithoutStreaming())
	check(t, replier.Reply(t.Context(), firstAnswer))
	expectSecondQuestion(t, resume(t, server.Entry(), s.lastWhere(t, sending(2))))
}

func TestAReplyThatTheAgentIsSlowToActOnIsNotTakenForLost(t *testing.T) {
	t.Parallel()
	taken, slow := make(chan struct{}), make(chan struct{})
	act := sync.OnceFunc(func() { close(slow) })
	defer act()
	var firstRead time.Time
	server := start(t, keyless, interview(func(_ context.Context, place string, turn int) {
		if place == arrived && turn == 2 {
			close(taken)
			<-slow
		}
	}), afterReads(func(*a2a.Task) {
		select {
		case <-taken:
		default:
			return
		}
		// The client gives a reply two seconds of real time to show up.
		if firstRead.IsZero() {
			firstRead = time.Now()
		} else if time.Since(firstRead) > 2500*time.Millisecond {
			act()
		}
	}))
	var s store
	_, err := connect(t, server.Entry(), s.option()).Run(t.Context(), opening)
	replier := asked(t, err)
	ctx, crash := context.WithCancel(t.Context())
	go func() { <-taken; crash() }()
	expect(t, replier.Reply(ctx, firstAnswer), context.Canceled)

	resumed := resume(t, server.Entry(), s.lastWhere(t, sending(2)), client.WithHistoryLength(0),
		client.WithPollInterval(100*time.Millisecond))
	expectSecondQuestion(t, resumed)
}

func TestALostReplyThatTurnsUpIsNotSentAgain(t *testing.T) {
	t.Parallel()
	server := start(t, interview(nil))
	lost, delayed := loseReply(t, server)
	check(t, delayed.Reply(t.Context(), firstAnswer))
	expectSecondQuestion(t, delayed)

	resumed := resume(t, server.Entry(), lost)
	check(t, resumed.Reply(t.Context(), firstAnswer))
	expectSecondQuestion(t, resumed)
	expectRuns(t, server, opening.ID, firstAnswer.ID)
}

// loseReply returns the checkpoint of a resumer that has given up on the first
// answer, and the handle that never sent it.
func loseReply(t *testing.T, server *agenttest.Agent) (client.Checkpoint, *client.Task) {
	t.Helper()
	s := store{crashAfter: sending(2)}
	_, err := connect(t, server.Entry(), s.option()).Run(t.Context(), opening)
	sender := asked(t, err)
	expect(t, sender.Reply(t.Context(), firstAnswer), errCrash)
	s.crashAfter = nil
	_, err = resume(t, server.Entry(), s.last(t), s.option(), client.WithPollInterval(100*time.Millisecond)).Wait(t.Context())
	if s.last(t).Key != "" { // only a key makes it safe to answer again
		asked(t, err)
	} else {
		expect(t, err, trust.DeliveryUnknown)
	}
	if !s.last(t).Lost {
		t.Fatalf("expected the reply to be taken for lost, found %+v", s.last(t))
	}
	return s.last(t), sender
}
