package answers

import "testing"

func TestAnArtifactIsTheAnswer(t *testing.T) {
	whole := turn{stream: events(submitted(), chunks(1, "", tokens), completed()), answer: answer}
	play(t,
		row{name: "in chunks", turn: whole},
		row{name: "in chunks, in 0.3", version: "0.3", turn: whole},
	)
}
