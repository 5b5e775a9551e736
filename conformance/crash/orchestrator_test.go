package crash

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/client"
	"github.com/a2agate/a2agate/internal/observe"
	"github.com/a2agate/a2agate/internal/setup"
	"github.com/a2agate/a2agate/streaming"
	"github.com/a2agate/a2agate/task"
	"github.com/a2agate/a2agate/trust"
)

// jobVariable holds a job as JSON, and makes the test binary an orchestrator.
const jobVariable = "A2AGATE_CRASH_JOB"

type job struct {
	Agent, Policy, Store string
	Polls                bool
}

// outcomePrefix marks an orchestrator's last line. Every other line is a point.
const outcomePrefix = "outcome: "

func TestMain(m *testing.M) {
	text := os.Getenv(jobVariable)
	if text == "" {
		os.Exit(m.Run())
	}
	o := &orchestrator{leave: bufio.NewScanner(os.Stdin)}
	done, err := o.run(context.Background(), text)
	if refusal, ok := errors.AsType[*trust.Error](err); ok {
		fmt.Println(outcomePrefix + string(refusal.Code))
	} else if err != nil {
		fmt.Println(outcomePrefix + fmt.Sprintf("%q", err))
	} else {
		fmt.Println(outcomePrefix + string(done.Evidence().Assurance) + " " + done.Text())
	}
}

// orchestrator follows the pattern of docs/checkpoints.md, and stops at each
// point until the test lets it go on, or kills it.
type orchestrator struct {
	job
	leave *bufio.Scanner
	turn  int
}

func (o *orchestrator) reach(format string, args ...any) {
	fmt.Printf(format+"\n", args...)
	if !o.leave.Scan() {
		os.Exit(1) // the test has gone
	}
}

func (o *orchestrator) run(ctx context.Context, jobJSON string) (*task.Completed, error) {
	if err := json.Unmarshal([]byte(jobJSON), &o.job); err != nil {
		return nil, err
	}
	policy, err := trust.LoadPolicy(o.Policy)
	if err != nil {
		return nil, err
	}
	c, err := client.New(policy, func(c *setup.Config) { c.Observer = o })
	if err != nil {
		return nil, err
	}
	defer c.Close()
	options := []client.CallOption{client.OnCheckpoint(o.save), client.WithUnverifiedChunks()}
	if o.Polls {
		options = append(options, client.WithoutStreaming())
	}
	agent, err := c.Agent(ctx, o.Agent, options...)
	if err != nil {
		return nil, err
	}
	t, err := o.startOrResume(ctx, agent)
	for err == nil {
		var done *task.Completed
		done, err = o.wait(ctx, t)
		asked, ok := errors.AsType[*client.InputRequired](err)
		if !ok {
			return done, err
		}
		at := t.Checkpoint()
		turn := len(at.Requests) + 1
		if at.Lost {
			turn--
		}
		o.reach("turn %d: asked for", turn)
		err = t.Reply(ctx, message(messageID(turn), "re "+task.Text(asked.Message)))
	}
	return nil, err
}

func (o *orchestrator) startOrResume(ctx context.Context, agent *client.Agent) (*client.Task, error) {
	var from client.Checkpoint
	stored, err := os.ReadFile(o.Store)
	if err == nil {
		err = json.Unmarshal(stored, &from)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	if o.turn = len(from.Requests); o.turn == 0 {
		return agent.Start(ctx, opening)
	}
	t, err := agent.Resume(from)
	if err == nil && from.TaskID == "" { // a checkpoint holds no content to send again
		err = t.Reply(ctx, opening)
	}
	return t, err
}

func (o *orchestrator) wait(ctx context.Context, t *client.Task) (done *task.Completed, _ error) {
	for event, err := range t.Events(ctx) {
		switch e := event.(type) {
		case nil:
			return nil, err
		case streaming.Result:
			done = e.Completed
		case streaming.UnverifiedChunk:
			if !o.Polls && !e.Append && e.Artifact.ID == artifactID(o.turn) {
				o.reach(midStream, o.turn)
			}
		}
	}
	return done, nil
}

func (o *orchestrator) save(_ context.Context, c client.Checkpoint) error {
	o.turn = len(c.Requests)
	name := "its answer"
	switch {
	case c.Ended != nil:
		name = "the refusal"
	case c.Lost:
		name = "its loss"
	case c.Requests[o.turn-1].Uncertain && (c.TaskID == "" || c.Unanswered):
		name = "the send"
	}
	o.reach("turn %d: before storing %s", o.turn, name)
	text, err := json.Marshal(c)
	if err == nil {
		err = os.WriteFile(o.Store+".new", text, 0o600)
	}
	if err == nil {
		err = os.Rename(o.Store+".new", o.Store)
	}
	o.reach("turn %d: after storing %s", o.turn, name)
	return err
}

// Begin and the methods after it make the orchestrator its client's observer,
// which is how it stops inside a call.
func (o *orchestrator) Begin(ctx context.Context, step observe.Step) (context.Context, func(observe.Outcome)) {
	switch {
	case step.Kind == observe.Attempt && strings.HasPrefix(step.Operation, "Send"):
		o.reach("turn %d: before the send leaves", o.turn)
	case step.Kind == observe.Gate || step.Kind == observe.Question:
		o.reach("turn %d: before the verdict", o.turn)
		return ctx, func(observe.Outcome) { o.reach("turn %d: after the verdict", o.turn) }
	}
	return ctx, func(observe.Outcome) {}
}

func (*orchestrator) Count(context.Context, observe.Step)             {}
func (*orchestrator) Inject(context.Context, http.Header)             {}
func (*orchestrator) Continue(ctx, _ context.Context) context.Context { return ctx }

func messageID(turn int) string { return fmt.Sprintf("job-1/%d", turn) }

func message(id, text string) *a2a.Message {
	m := client.Text(text)
	m.ID = id
	return m
}
