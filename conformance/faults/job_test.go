package faults_test

import (
	"context"
	"fmt"
	"iter"
	"strings"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"
)

// job is one task, whose true outcome is known before it is sent.
type job struct {
	name      string
	binding   a2a.TransportProtocol
	secure    bool // over TLS and HTTP/2, and otherwise plain HTTP/1.1 or gRPC
	polled    bool
	questions int
	fails     bool                // the agent fails it
	waived    bool                // no digest stands between a lost chunk and the caller
	version   a2a.ProtocolVersion // if not the card's first
	forged    bool                // its content is changed after sealing
}

const chunksPerTurn = 3

// message returns what the caller says on a turn, the first being zero.
func (j job) message(turn int) *a2a.Message {
	text := fmt.Sprintln(j.name, turn, j.questions, j.fails)
	return &a2a.Message{ID: fmt.Sprint(j.name, "/", turn), Role: a2a.MessageRoleUser, Parts: a2a.ContentParts{a2a.NewTextPart(text)}}
}

// jobOf reads what the agent needs to know from a message.
func jobOf(message *a2a.Message) (j job, turn int, err error) {
	_, err = fmt.Sscan(message.Parts[0].Text(), &j.name, &turn, &j.questions, &j.fails)
	return j, turn, err
}

// result differs for any chunk that is lost, repeated or out of place.
func (j job) result() string {
	var b strings.Builder
	for turn := range j.questions + 1 {
		for i := range chunksPerTurn {
			b.WriteString(chunk(j.name, turn, i))
		}
	}
	return b.String()
}

func chunk(name string, turn, i int) string { return fmt.Sprintf("<%s %d.%d é>", name, turn, i) }

// turnAsked reads which turn a question asks for.
func turnAsked(question *a2a.Message) (turn int, err error) {
	if question == nil || len(question.Parts) == 0 {
		return 0, fmt.Errorf("expected a question, found %v", question)
	}
	_, err = fmt.Sscan(question.Parts[0].Text(), &turn)
	return turn, err
}

// worker does jobs. A pace lets a subscription or a poll meet a task that is
// still running.
func worker(pace time.Duration) a2asrv.AgentExecutorFunc {
	return func(ctx context.Context, call *a2asrv.ExecutorContext) iter.Seq2[a2a.Event, error] {
		return func(yield func(a2a.Event, error) bool) {
			j, turn, err := jobOf(call.Message)
			if err != nil {
				yield(nil, err)
				return
			}
			if turn == 0 && !yield(a2a.NewSubmittedTask(call, call.Message), nil) ||
				!yield(a2a.NewStatusUpdateEvent(call, a2a.TaskStateWorking, nil), nil) {
				return
			}
			for i := range chunksPerTurn {
				select {
				case <-time.After(pace):
				case <-ctx.Done():
					return
				}
				update := a2a.NewArtifactUpdateEvent(call, "answer", a2a.NewTextPart(chunk(j.name, turn, i)))
				update.Append = turn > 0 || i > 0
				if !yield(update, nil) {
					return
				}
			}
			switch {
			case turn < j.questions:
				question := a2a.NewMessageForTask(a2a.MessageRoleAgent, call, a2a.NewTextPart(fmt.Sprint(turn+1)))
				yield(a2a.NewStatusUpdateEvent(call, a2a.TaskStateInputRequired, question), nil)
			case j.fails:
				yield(a2a.NewStatusUpdateEvent(call, a2a.TaskStateFailed, nil), nil)
			default:
				yield(a2a.NewStatusUpdateEvent(call, a2a.TaskStateCompleted, nil), nil)
			}
		}
	}
}

// outcome is a row of the table.
type outcome string

const (
	verified      outcome = "completed with the right content"
	failed        outcome = "failed, as its agent said"
	forgeryCaught outcome = "forged, and refused"
	neverStarted  outcome = "reported as not started"
	unknown       outcome = "`DELIVERY_UNKNOWN`: a first message"
	replyUnknown  outcome = "`DELIVERY_UNKNOWN`: a reply"

	unexplained     outcome = "no id: an error that says neither"
	abandoned       outcome = "id learned, outcome not reached"
	wrongContent    outcome = "completed with wrong content"
	forgeryAccepted outcome = "forged, and accepted"
	wronglyRefused  outcome = "honest, and refused or failed"
)

var (
	sound   = []outcome{verified, failed, forgeryCaught, neverStarted, unknown, replyUnknown}
	unsound = []outcome{unexplained, abandoned, wrongContent, forgeryAccepted, wronglyRefused}
)

func (j job) completedWith(parts []*a2a.Part) outcome {
	var text strings.Builder
	for _, part := range parts {
		text.WriteString(part.Text())
	}
	switch {
	case j.forged:
		return forgeryAccepted
	case j.fails || text.String() != j.result():
		return wrongContent
	}
	return verified
}

func (j job) failedByAgent() outcome {
	if j.fails {
		return failed
	}
	return wronglyRefused
}
