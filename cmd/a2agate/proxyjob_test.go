//go:build linux || darwin

package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"maps"
	"math/rand/v2"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2aclient"
	"github.com/a2aproject/a2a-go/v2/a2acompat/a2av0"
	"github.com/a2aproject/a2a-go/v2/a2asrv"

	"github.com/a2agate/a2agate/client"
	"github.com/a2agate/a2agate/conformance/faults"
	"github.com/a2agate/a2agate/conformance/wiretest"
	"github.com/a2agate/a2agate/internal/pki"
	"github.com/a2agate/a2agate/task"
	"github.com/a2agate/a2agate/trust"
)

// manner is how a caller follows its task.
type manner string

const (
	blocking manner = "blocking"
	polled   manner = "polled"
	streamed manner = "streamed"
	resumed  manner = "cut and resumed"
)

// job is one task for [wiretest.Echo], whose answer is known before it is sent.
type job struct {
	name          string
	binding       a2a.TransportProtocol
	manner        manner
	cutAt         int // the byte at which a resumed job's first stream is cut
	questions     int
	direct, large bool
	// plain is the version of a customer with a2a-go's client, which sends no keys, checks no seals and repeats nothing.
	plain a2a.ProtocolVersion
}

func newJob(seed uint64, i int) job {
	r := rand.New(rand.NewPCG(seed, uint64(i)))
	j := job{
		name: fmt.Sprint("job", i), binding: wiretest.Protocols()[r.IntN(2)],
		manner: []manner{blocking, polled, streamed, resumed}[r.IntN(4)], cutAt: r.IntN(1500), large: i%100 == 7,
	}
	if j.direct = !j.large && r.IntN(8) == 0; !j.direct {
		j.questions = max(r.IntN(9)-5, 0)
	}
	if i%6 == 5 {
		j.plain, j.manner = []a2a.ProtocolVersion{"1.0", "0.3"}[r.IntN(2)], []manner{blocking, streamed}[r.IntN(2)]
	}
	return j
}

func (j job) messageID(turn int) string { return fmt.Sprint(j.name, "/", turn) }

// message is what the caller says on a turn. No two parts are alike, so one that is lost, repeated or another's shows.
func (j job) message(turn int) *a2a.Message {
	word := "echo"
	if j.direct {
		word = "reply"
	} else if turn < j.questions {
		word = "ask"
	}
	m := &a2a.Message{ID: j.messageID(turn), Role: a2a.MessageRoleUser}
	for i := range 3 {
		text := fmt.Sprintf("%s %s.%d é", word, m.ID, i)
		if j.large && turn == 0 && i == 1 {
			text = strings.Repeat(text, usualOrFull(1<<17, 1<<20)/len(text))
		}
		m.Parts = append(m.Parts, a2a.NewTextPart(text))
	}
	return m
}

var (
	errWrongAnswer = errors.New("the answer is wrong")
	errOtherSeal   = errors.New("a read has another seal")
)

func (j job) check(artifacts []*a2a.Artifact, last *a2a.Message) error {
	got, want := map[string]string{"": task.Text(last)}, map[string]string{"": task.Text(j.message(j.questions))}
	for _, artifact := range artifacts {
		got[string(artifact.ID)] += task.Text(&a2a.Message{Parts: artifact.Parts})
	}
	for turn := 0; turn <= j.questions && !j.direct; turn++ {
		want[j.messageID(turn)] = task.Text(j.message(turn))
	}
	if !maps.Equal(got, want) {
		return fmt.Errorf("%w: %.200q", errWrongAnswer, got)
	}
	return nil
}

// pacedEcho lets a poll, a subscription or a signal meet a task that is still running.
func pacedEcho(ctx context.Context, call *a2asrv.ExecutorContext) iter.Seq2[a2a.Event, error] {
	return func(yield func(a2a.Event, error) bool) {
		for event, err := range wiretest.Echo(nil)(ctx, call) {
			if time.Sleep(10 * time.Millisecond); !yield(event, err) {
				return
			}
		}
	}
}

// cutOnce cuts the first request of each job that names a byte.
func cutOnce() faults.Plan {
	var cut sync.Map
	return func(r *http.Request) faults.Fault {
		name, at, _ := strings.Cut(r.Header.Get("Cut"), " ")
		offset, err := strconv.Atoi(at)
		if err != nil || r.Method != http.MethodPost {
			return faults.Fault{}
		}
		if _, done := cut.LoadOrStore(name, true); done {
			return faults.Fault{}
		}
		return faults.Fault{Kind: faults.Reset, At: faults.InBody, Offset: offset}
	}
}

// ending is what became of a job.
type ending struct {
	job
	turn     int // the last that was sent
	id       a2a.TaskID
	evidence trust.Evidence
	err      error
}

// verifier returns an agent at the artifacts level, on a new client with the default retries and timeouts.
func (s *site) verifier(url string) *client.Agent {
	c := pki.Must(client.New(pki.Must(trust.NewPolicy(trust.Entry{URL: url, Roots: s.roots(), Verify: trust.VerifyArtifacts}))))
	s.Cleanup(func() { c.Close() })
	return pki.Must(c.Agent(s.Context(), url, client.WithPollInterval(100*time.Millisecond)))
}

func (j job) runVerified(ctx context.Context, agent *client.Agent) ending {
	options := append(map[manner][]client.CallOption{
		blocking: {client.Blocking()},
		polled:   {client.WithoutStreaming()},
		resumed:  {client.WithHeader("Cut", fmt.Sprint(j.name, " ", j.cutAt))},
	}[j.manner], client.WithBindings(j.binding))
	e := ending{job: j}
	done, err := agent.Run(ctx, j.message(0), options...)
	for question := new(client.InputRequired); errors.As(err, &question); {
		if task.Text(question.Message) != task.Text(j.message(e.turn)) || !question.Task.Snapshot().QuestionVerified() {
			err = fmt.Errorf("%w: it asks %.200q", errWrongAnswer, task.Text(question.Message))
			break
		}
		e.turn++
		if err = question.Task.Reply(ctx, j.message(e.turn)); err == nil {
			done, err = question.Task.Wait(ctx)
		}
	}
	if e.err = err; err == nil {
		_, unverified := done.Verified()
		e.id, e.evidence, e.err = done.ID(), done.Evidence(), errors.Join(unverified, j.check(done.Artifacts(), done.Message()))
	}
	return e
}

// readAgain holds a verified task's result against a new read of it.
func (e *ending) readAgain(ctx context.Context, reader *client.Agent) {
	if e.err != nil || e.plain != "" || e.direct {
		return
	}
	switch read, err := reader.Get(ctx, e.id, client.WithBindings(e.binding)); {
	case err != nil || read.Err() != nil:
		e.err = fmt.Errorf("on a later read: %w", errors.Join(err, read.Err()))
	case read.Result().Evidence().SealHash != e.evidence.SealHash:
		e.err = errOtherSeal
	default:
		e.err = e.check(read.Result().Artifacts(), read.Result().Message())
	}
}

// customers returns a2a-go's client for each version and binding, at the paths that the upstream has always had.
func (s *site) customers(url string) map[string]*a2aclient.Client {
	var card a2a.AgentCard
	wiretest.Check(s, json.Unmarshal(s.upstream.CardJSON(), &card))
	web := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 64}}
	s.Cleanup(web.CloseIdleConnections)
	all := map[string]*a2aclient.Client{}
	for _, face := range card.SupportedInterfaces {
		face.URL = url + strings.TrimPrefix(face.URL, s.upstream.URL)
		all[fmt.Sprint(face.ProtocolVersion, face.ProtocolBinding)] = pki.Must(a2aclient.NewFromEndpoints(s.Context(),
			[]*a2a.AgentInterface{face}, a2aclient.WithJSONRPCTransport(web), a2aclient.WithRESTTransport(web),
			a2av0.WithJSONRPCTransport(a2av0.JSONRPCTransportConfig{Client: web}),
			a2av0.WithRESTTransport(a2av0.RESTTransportConfig{Client: web})))
	}
	return all
}

func (j job) runPlain(ctx context.Context, customers map[string]*a2aclient.Client) ending {
	c, e, view := customers[fmt.Sprint(j.plain, j.binding)], ending{job: j}, new(a2a.Task)
	for ; ; e.turn++ {
		send := &a2a.SendMessageRequest{Message: j.message(e.turn)}
		send.Message.TaskID, send.Message.ContextID, view.Status = view.ID, view.ContextID, a2a.TaskStatus{}
		events := func(yield func(a2a.Event, error) bool) { yield(c.SendMessage(ctx, send)) }
		if j.manner == streamed {
			events = c.SendStreamingMessage(ctx, send)
		}
		for event, err := range events {
			if e.err = err; err != nil {
				return e
			}
			switch event := event.(type) {
			case *a2a.Task:
				view = event
			case *a2a.Message:
				view.Status = a2a.TaskStatus{State: a2a.TaskStateCompleted, Message: event}
			case *a2a.TaskStatusUpdateEvent:
				view.Status = event.Status
			case *a2a.TaskArtifactUpdateEvent:
				view.Artifacts = append(view.Artifacts, event.Artifact)
			}
		}
		if view.Status.State == a2a.TaskStateCompleted {
			e.err = j.check(view.Artifacts, view.Status.Message)
			return e
		} else if view.Status.State != a2a.TaskStateInputRequired {
			e.err = fmt.Errorf("the answer ended in the state %q", view.Status.State)
			return e
		}
	}
}
