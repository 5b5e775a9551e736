package answers

import (
	"reflect"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/client"
	"github.com/a2agate/a2agate/conformance/wiretest"
	"github.com/a2agate/a2agate/task"
)

// resultOf returns the result of a task that streams these events and then, unless they end it, completes.
func resultOf(t *testing.T, items ...any) *task.Completed {
	t.Helper()
	a := serve(t, row{turn: turn{stream: events(submitted(), events(items...), completed())}}, streamed)
	done, err := connect(t, a).Run(t.Context(), client.Text(request))
	wiretest.Check(t, err)
	return done
}

func inArtifact(parts ...*a2a.Part) []a2a.Event { return events(artifact(1, "", parts...)) }

func inFinalMessage(parts ...*a2a.Part) []a2a.Event {
	return events(status(a2a.TaskStateCompleted, taskMessage(9, parts...)))
}

type order struct {
	ID    string `json:"id"`
	Seats int    `json:"seats"`
	Note  string `json:"note"`
}

const orderJSON = `{"id":"o-7","seats":4}`

func orderData() *a2a.Part { return data(object{"id": "o-7", "seats": 4}) }

func TestDecodeFindsTheValueWhereverItIsPut(t *testing.T) {
	t.Parallel()
	usage := data(object{"tokens": 12})
	toolCall := marked(data(object{"id": "f-1", "name": "book", "args": object{}}), "adk_type", "function_call")
	for name, stream := range map[string][]a2a.Event{
		"a data part":                  inArtifact(orderData()),
		"with other members":           inArtifact(data(object{"id": "o-7", "seats": 4, "deck": "upper"})),
		"in another case":              inArtifact(data(object{"ID": "o-7", "Seats": 4})),
		"after text":                   inArtifact(text("Booked."), orderData()),
		"after other data":             inArtifact(usage, orderData()),
		"after a list":                 inArtifact(a2a.NewDataPart([]any{1, 2}), orderData()),
		"after data that half fits":    inArtifact(data(object{"note": "draft", "seats": "four"}), orderData()),
		"after a tool call with an id": inArtifact(toolCall, orderData()),
		"in a later artifact":          events(inArtifact(usage), artifact(2, "", orderData())),
		"with a covering message":      events(inArtifact(orderData()), inFinalMessage(text("Booked."))),
		"in the final message":         inFinalMessage(orderData()),
		"in a status":                  events(working(1, orderData())),
		"JSON text":                    inArtifact(text(orderJSON)),
		"JSON text beside other data":  inArtifact(usage, text(orderJSON)),
		"JSON text after a thought":    inArtifact(adkThought(`{"id":"o-1"}`), text(orderJSON)),
		"JSON text in tokens":          statusEach([]string{`{"id`, `":"o-`, `7","seats":`, `4}`}),
		"a fence":                      inArtifact(text("```json\n" + orderJSON + "\n```")),
		"a fence with no language":     inArtifact(text("```\n" + orderJSON + "\n```\n")),
		"a fence in prose":             inArtifact(text("Here it is:\n\n```json\n" + orderJSON + "\n```\n\nAnything else?")),
		"a fence with CRLF":            inArtifact(text("```JSON\r\n" + orderJSON + "\r\n```\r\n")),
		"a fence after one of code":    inArtifact(text("```sh\nbook 4\n```\ngave\n```json\n" + orderJSON + "\n```")),
		"a fence after other JSON":     inArtifact(text("```json\n{\"tokens\":12}\n```\n```json\n" + orderJSON + "\n```")),
		"a fence in tokens":            chunks(1, "", []string{"`", "``js", "on\n", orderJSON, "\n``", "`"}),
		"a fence with backticks in it": inArtifact(text("```json\n{\"id\":\"o-7\",\"x\":\"```\",\"seats\":4}\n```")),
		"a fence with 4.0":             inArtifact(text("```json\n{\"id\":\"o-7\",\"seats\":4.0}\n```")),
	} {
		t.Run(name, func(t *testing.T) {
			var got order
			if err := resultOf(t, stream).Decode(&got); err != nil || got != (order{ID: "o-7", Seats: 4}) {
				t.Errorf("got %+v and %v", got, err)
			}
		})
	}
}

func TestDecodeRefusesAValueThatMatchesNoField(t *testing.T) {
	t.Parallel()
	const refusal = `{"error":"no such order"}`
	for name, stream := range map[string][]a2a.Event{
		"data":               inArtifact(data(object{"error": "no such order"})),
		"several data parts": inArtifact(data(object{"error": "no such order"}), data(object{"tokens": 12})),
		"JSON text":          inArtifact(text(refusal)),
		"a fence":            inArtifact(text("```json\n" + refusal + "\n```")),
		"a wrapped order":    inArtifact(data(object{"order": object{"id": "o-7"}})),
		"null":               inArtifact(text("null")),
		"prose":              inArtifact(text("There is no such order.")),
		"half a fence":       inArtifact(text("```json\n{\"id\":\"o-7\",")),
		"only a thought":     inArtifact(adkThought(orderJSON)),
		"nothing":            nil,
	} {
		t.Run(name, func(t *testing.T) {
			var got order
			if err := resultOf(t, stream).Decode(&got); err == nil {
				t.Errorf("got %+v and no error", got)
			}
		})
	}
}

func TestDecodeFillsWhatEncodingJSONWould(t *testing.T) {
	t.Parallel()
	type booking struct{ order }
	for name, c := range map[string]struct {
		json string
		want any
	}{
		"a field with its zero value": {`{"seats":0}`, order{}},
		"an embedded struct":          {orderJSON, booking{order{ID: "o-7", Seats: 4}}},
		"a pointer":                   {orderJSON, &order{ID: "o-7", Seats: 4}},
		"a map":                       {`{"error":"no"}`, map[string]string{"error": "no"}},
		"a list":                      {"[" + orderJSON + "]", []order{{ID: "o-7", Seats: 4}}},
		"an empty list":               {`[]`, []order{}},
		"a number":                    {`4`, 4},
		"a string with a fence in it": {`"` + strings.Repeat("`", 3) + `json\n1\n` + strings.Repeat("`", 3) + `"`, "```json\n1\n```"},
	} {
		t.Run(name, func(t *testing.T) {
			got := reflect.New(reflect.TypeOf(c.want))
			err := resultOf(t, inArtifact(text(c.json))).Decode(got.Interface())
			if err != nil || !reflect.DeepEqual(got.Elem().Interface(), c.want) {
				t.Errorf("got %+v and %v, want %+v", got.Elem(), err, c.want)
			}
		})
	}
}
