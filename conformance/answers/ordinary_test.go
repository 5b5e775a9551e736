package answers

import (
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"
)

func TestProgressIsToldFromTokensWhereItCanBe(t *testing.T) {
	var rows []row
	for name, c := range map[string]struct {
		statuses    []string
		final, want string
	}{
		"an answer that trails off":      {[]string{"Computing it", "It is 1, 2, 3..."}, "", "Computing it\nIt is 1, 2, 3..."},
		"tokens that trail off":          {[]string{"One moment.", "It goes", " 2, 4..."}, "", "It goes 2, 4..."},
		"tokens and a whole line":        {[]string{"Hello", " there", ".\n", "Hello there.\n"}, "", "Hello there.\n"},
		"tokens and a short whole":       {[]string{"Par", "is", ".", "Paris."}, "", "Paris."},
		"rows that repeat":               {[]string{"| 0 | 0 |", "\n", "| 0 | 0 |", "\n", "| 1 | 0 |"}, "", "| 0 | 0 |\n| 0 | 0 |\n| 1 | 0 |"},
		"steps and a number":             {[]string{"Step 1", "Step 2", "5"}, "", "Step 1\nStep 2\n5"},
		"a phrase and a number":          {[]string{"Calculating the total", "42"}, "", "Calculating the total\n42"},
		"a note and JSON":                {[]string{"Processing", `{"id":"A1"}`}, "", `{"id":"A1"}`},
		"percentages":                    {[]string{"10%", "50%", "100%", answer}, "", answer},
		"a note that isn't ASCII":        {[]string{"正在查询...", "渡轮九点出发。"}, "", "渡轮九点出发。"},
		"lines and a short completion":   {[]string{"Reading input\n", "Adding up"}, "$42", "$42"},
		"an answer and then Done":        {[]string{answer}, "Done", answer + "\nDone"},
		"the last word as the final one": {[]string{"The", " capital", " is "}, "Paris.", "The capital is Paris."},
	} {
		end := completed()
		if c.final != "" {
			end = status(a2a.TaskStateCompleted, taskMessage("last", text(c.final)))
		}
		rows = append(rows, row{name: name, turn: turn{stream: events(submitted(), statusEach(c.statuses), end), answer: c.want}})
	}
	playQuickly(t, append(rows, row{name: "progress and data", turn: turn{
		stream: events(submitted(), statusEach([]string{"Querying the database", "Found 1 row"}), artifact(1, "", orderData()), completed()),
	}}, row{name: "unnamed tokens without spaces", turn: turn{answer: "渡轮出发。", stream: events(
		submitted(), artifact(1, "", text("渡轮")), artifact(2, "", text("出发")), artifact(3, "", text("。")), completed(),
	)}}, row{name: "a fence in chunks and then whole", turn: turn{answer: "```\nx\n```", stream: events(
		submitted(), chunks(1, "", []string{"```", "\nx\n", "```", "```\nx\n```"}), completed(),
	)}}, row{
		name: "a question that was an artifact",
		turn: turn{
			stream: events(submitted(), artifact(1, "", text("Which day?")), status(a2a.TaskStateInputRequired, nil)), question: "Which day?",
		},
		then: &turn{says: text("Monday"), stream: events(statusEach(tokens), completed()), answer: answer},
	})...)
}

func TestDecodePassesOverProgress(t *testing.T) {
	progress := working(1, data(object{"id": "job-7", "progress": 10}))
	for name, rest := range map[string][]a2a.Event{
		"data in the completion":  events(status(a2a.TaskStateCompleted, taskMessage(2, data(object{"id": "A1"})))),
		"JSON in the last status": events(working(2, text(`{"id":"A1"}`)), completed()),
		"JSON after a step":       events(working(2, text("Step 1")), working(3, text("Step 2")), working(4, text(`{"id":"A1"}`)), completed()),
		"after an empty object":   events(artifact(1, "", data(object{}), data(object{"id": "A1"})), completed()),
	} {
		var got struct{ ID string }
		a := serve(t, row{turn: turn{stream: events(submitted(), progress, rest)}}, streamed)
		done, err := connect(t, a).Run(t.Context(), sent)
		if err == nil {
			err = done.Decode(&got)
		}
		if err != nil || got.ID != "A1" {
			t.Errorf("%s: got %v, %v", name, got, err)
		}
	}
}
