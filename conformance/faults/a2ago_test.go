package faults_test

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2aclient"
	a2agrpc "github.com/a2aproject/a2a-go/v2/a2agrpc/v1"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
)

// stock calls one agent with a2a-go's client. The loop round it assembles chunks,
// polls and answers questions, and adds no recovery of its own.
type stock struct {
	clients   map[a2a.TransportProtocol]*a2aclient.Client
	transport *http.Transport
}

func newStock(t *testing.T, s stage, _ bool) caller {
	var card a2a.AgentCard
	if err := json.Unmarshal(s.CardJSON(), &card); err != nil {
		t.Fatal(err)
	}
	c := stock{map[a2a.TransportProtocol]*a2aclient.Client{}, &http.Transport{TLSClientConfig: s.ClientTLS(), ForceAttemptHTTP2: true}}
	web, security := &http.Client{Transport: c.transport}, insecure.NewCredentials()
	if config := s.ClientTLS(); config != nil {
		security = credentials.NewTLS(config)
	}
	for _, endpoint := range card.SupportedInterfaces[:len(bindings)] { // those of 1.0
		made, err := a2aclient.NewFromEndpoints(t.Context(), []*a2a.AgentInterface{endpoint},
			a2aclient.WithJSONRPCTransport(web), a2aclient.WithRESTTransport(web),
			a2agrpc.WithGRPCTransport(grpc.WithTransportCredentials(security)))
		if err != nil {
			t.Fatal(err)
		}
		c.clients[endpoint.ProtocolBinding] = made
	}
	return c
}

func (c stock) close() (err error) {
	for _, each := range c.clients {
		err = errors.Join(err, each.Destroy())
	}
	c.transport.CloseIdleConnections()
	return err
}

func (c stock) run(ctx context.Context, j job) (outcome, error) {
	var v view
	for turn := 0; ; turn++ {
		message := j.message(turn)
		message.TaskID, message.ContextID = v.info.TaskID, v.info.ContextID
		take := v.stream
		if j.polled {
			take = v.poll
		}
		v.state = a2a.TaskStateUnspecified
		// The client has no timeout for a stall, so each turn gets a generous one.
		ctx, cancel := context.WithTimeout(ctx, 8*patience)
		err := take(ctx, c.clients[j.binding], message)
		cancel()
		switch {
		case v.state == a2a.TaskStateCompleted:
			return j.completedWith(v.parts), err
		case v.state == a2a.TaskStateFailed:
			return j.failedByAgent(), err
		case v.info.TaskID == "":
			return unexplained, err
		case v.state != a2a.TaskStateInputRequired:
			return abandoned, err
		}
	}
}

// view is what a caller of a2a-go's client knows of its task.
type view struct {
	info  a2a.TaskInfo
	state a2a.TaskState
	parts []*a2a.Part
}

func (v *view) take(event a2a.Event) {
	v.info = event.TaskInfo()
	switch e := event.(type) {
	case *a2a.Task:
		v.state, v.parts = e.Status.State, nil
		for _, artifact := range e.Artifacts {
			v.parts = append(v.parts, artifact.Parts...)
		}
	case *a2a.TaskStatusUpdateEvent:
		v.state = e.Status.State
	case *a2a.TaskArtifactUpdateEvent:
		v.parts = append(v.parts, e.Artifact.Parts...)
	}
}

func (v *view) stream(ctx context.Context, c *a2aclient.Client, message *a2a.Message) error {
	for event, err := range c.SendStreamingMessage(ctx, &a2a.SendMessageRequest{Message: message}) {
		if err != nil {
			return err
		}
		v.take(event)
	}
	return nil
}

// poll makes the requests that this project's client does: only a first message
// returns at once.
func (v *view) poll(ctx context.Context, c *a2aclient.Client, message *a2a.Message) error {
	var event a2a.Event
	event, err := c.SendMessage(ctx,
		&a2a.SendMessageRequest{Message: message, Config: &a2a.SendMessageConfig{ReturnImmediately: message.TaskID == ""}})
	for err == nil {
		if v.take(event); v.state.Terminal() || v.state == a2a.TaskStateInputRequired {
			break
		}
		<-time.After(40 * time.Millisecond)
		event, err = c.GetTask(ctx, &a2a.GetTaskRequest{ID: v.info.TaskID})
	}
	return err
}
