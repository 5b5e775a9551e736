package answers

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/client"
	"github.com/a2agate/a2agate/conformance/wiretest"
	"github.com/a2agate/a2agate/trust"
)

func TestEventsThatEndInARecordSeparatorAreRead(t *testing.T) {
	mastra := func(name string, one turn) row {
		return row{name: name, version: "0.3", only: []mode{streamed}, frame: recordSeparated, turn: one}
	}
	opened := wholeTask(a2a.TaskStateWorking, sent)
	opened.Status.Message = message(0, text(mastraProgress))
	bare := func(state, s string) raw {
		return raw{json: fmt.Sprintf(`{"state":%q,"message":{"messageId":"m","role":"agent","parts":[{"kind":"text","text":%q}]}}`, state, s)}
	}
	play(t,
		mastra("a task opens the stream", turn{stream: events(opened, chunks(1, "response.txt", tokens), completed()), answer: answer}),
		mastra("a bare status and then chunks", turn{stream: events(mastraOpening, chunks(1, "", tokens), completed()), answer: answer}),
		mastra("a bare failure", turn{stream: events(mastraOpening, bare("failed", "No timetable.")), failure: "No timetable."}),
	)
}

// runMastra calls an agent whose stream is this step. It may be called in a bubble.
func runMastra(t *testing.T, step wiretest.Step) (string, error) {
	const url = "http://mastra.example"
	step.Header = nil
	server := wiretest.Start(t, `{"name":"n","url":"`+url+`","protocolVersion":"0.3.0","capabilities":{"streaming":true}}`, step)
	policy, err := trust.NewPolicy(trust.Entry{URL: url, Verify: trust.VerifyTransport, AllowPlaintext: true})
	wiretest.Check(t, err)
	c, err := client.New(policy, client.WithTransport(server.Transport))
	wiretest.Check(t, err)
	defer c.Close()
	admitted, err := c.Agent(t.Context(), url)
	wiretest.Check(t, err)
	done, err := admitted.Run(t.Context(), client.Text(request))
	if err != nil {
		return "", err
	}
	return done.Text(), nil
}

func record(event a2a.Event) string {
	return string(recordSeparated([]byte(wiretest.Envelope(string(marshal(encode(event, "0.3")))))))
}

func TestASendOutwaitsTheSilenceAfterAStatusThatNamesNoTask(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		whole := olderMastra(tokens).stream[1]
		got, err := runMastra(t, wiretest.Step{Body: []string{record(mastraOpening), record(whole)}, Gap: 5 * time.Minute})
		if got != answer {
			t.Errorf("got %q and %v", got, err)
		}
	})
}

func TestAStatusThatNamesNoTaskIsNeverTheAnswer(t *testing.T) {
	opening, whole := record(mastraOpening), record(olderMastra(tokens).stream[1])
	for name, step := range map[string]wiretest.Step{
		"the stream ends":         {Body: []string{opening}},
		"the connection breaks":   {Body: []string{opening}, Then: wiretest.Reset},
		"the answer is cut short": {Body: []string{opening, whole[:len(whole)/2]}},
	} {
		t.Run(name, func(t *testing.T) {
			if got, err := runMastra(t, step); client.ErrorCode(err) != "DELIVERY_UNKNOWN" {
				t.Errorf("got %q and %v", got, err)
			}
		})
	}
	t.Run("the model throws", func(t *testing.T) {
		thrown := `{"jsonrpc":"2.0","id":"x","error":{"code":-32603,"message":"No timetable."}}` + "\x1E"
		got, err := runMastra(t, wiretest.Step{Body: []string{opening, thrown}})
		if said, ok := errors.AsType[*client.AgentError](err); !ok || !strings.Contains(said.Message, "No timetable.") {
			t.Errorf("got %q and %v", got, err)
		}
	})
}
