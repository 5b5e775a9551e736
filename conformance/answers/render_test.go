package answers

import (
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/client"
	"github.com/a2agate/a2agate/conformance/wiretest"
)

func TestRenderShowsEachPieceOfAResultOnce(t *testing.T) {
	t.Parallel()
	ticket := &a2a.Part{Content: a2a.Raw("%PDF-secret"), Filename: "ticket.pdf", MediaType: "application/pdf"}
	covering := inFinalMessage(text("Booked."))
	for name, c := range map[string]struct {
		stream []a2a.Event
		once   []string // less their spaces
	}{
		"data with a covering message": {events(inArtifact(orderData()), covering), []string{"Booked.", orderJSON}},
		"text with a covering message": {events(inArtifact(text(answer)), covering), []string{"Booked.", answer}},
		"a message that repeats it":    {events(inArtifact(text(answer)), inFinalMessage(text(answer))), []string{answer}},
		"a message alone":              {inFinalMessage(text(answer), orderData()), []string{answer, orderJSON}},
		"data that is no object":       {inArtifact(a2a.NewDataPart([]any{"<a>", 1})), []string{`["<a>",1]`}},
		"files":                        {inArtifact(ticket, picture()), []string{"ticket.pdf", "route.png"}},
		"a thought":                    {inArtifact(adkThought(thought), text(answer)), []string{answer}},
		"everything": {
			events(chunks(1, "", tokens), artifact(2, "", orderData()), artifact(3, "", ticket), covering),
			[]string{"Booked.", answer, orderJSON, "ticket.pdf"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			got := resultOf(t, c.stream).Render()
			for _, piece := range c.once {
				if n := strings.Count(unspaced(got), unspaced(piece)); n != 1 {
					t.Errorf("%q is there %d times:\n%s", piece, n, got)
				}
			}
			for _, hidden := range []string{thought, request, "%PDF", "JVBER"} {
				if strings.Contains(got, hidden) {
					t.Errorf("%q is there:\n%s", hidden, got)
				}
			}
		})
	}
}

func TestRenderHoldsTheAnswerOfEveryShape(t *testing.T) {
	t.Parallel()
	for _, r := range inEveryShape(tokens, nil) {
		t.Run(r.name, func(t *testing.T) {
			done, err := connect(t, serve(t, r, streamed)).Run(t.Context(), client.Text(request))
			wiretest.Check(t, err)
			r.checkHolds(t, "Render", done.Render(), answer)
		})
	}
}

func TestRenderOfTextIsTheText(t *testing.T) {
	t.Parallel()
	for want, stream := range map[string][]a2a.Event{answer: chunks(1, "", tokens), "": nil} {
		if got := resultOf(t, stream).Render(); strings.TrimSpace(got) != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
