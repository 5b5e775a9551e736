package ledger

import (
	"context"
	"slices"

	"github.com/a2aproject/a2a-go/v2/a2a"
)

// Question is one asking.
type Question struct {
	// ID is its [QuestionID].
	ID string
	// Fingerprints are of what the task holds, for [Ledger.Earlier].
	Fingerprints []string
}

// fingerprintsKept is how many are remembered between two messages: those of the last few questions.
const fingerprintsKept = 8

// hold notes the fingerprints of what the task held at a question that followed this run.
func (r *run) hold(fingerprints []string) {
	for _, fingerprint := range fingerprints {
		if !slices.Contains(r.Held, fingerprint) {
			r.Held = append(r.Held[max(0, len(r.Held)+1-fingerprintsKept):], fingerprint)
		}
	}
}

// Earlier returns the fingerprints that came with a task's questions before a turn, which counts from 1. Zero is its last turn.
func (l *Ledger) Earlier(ctx context.Context, task a2a.TaskInfo, turn int) (fingerprints []string, _ error) {
	err := l.update(ctx, func(t *transaction) {
		_, r := t.task(task)
		fingerprints = nil
		for _, f := range r.Lives { // those of another life match nothing
			before := f.Runs[:len(f.Runs)-1]
			if turn > 0 {
				before = before[:min(turn-1, len(before))]
			}
			for _, run := range before {
				fingerprints = append(fingerprints, run.Held...)
			}
		}
	})
	return fingerprints, err
}
