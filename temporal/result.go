package temporal

import (
	"fmt"
	"slices"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/task"
	"github.com/a2agate/a2agate/trust"
)

// Result is a worker's record that a result passed the gate. Unlike a
// [task.Completed] it is plain data, as trustworthy as the history that it came
// through. Only its Receipt can be checked again.
type Result struct {
	TaskID    a2a.TaskID `json:"taskId,omitempty"`
	ContextID string     `json:"contextId,omitempty"`
	Text      string     `json:"text,omitempty"`
	// Parts is the answer, as [task.Completed.AnswerParts] gives it.
	Parts Parts `json:"parts,omitempty"`
	// Evidence names the agent by its URL less the query.
	Evidence trust.Evidence `json:"evidence"`
	// Receipt is for [trust.VerifyReceipt], where the request asked for one.
	Receipt []byte `json:"receipt,omitempty"`
}

// Forward returns the parts for the next agent's request, each naming the seal
// that it came under. A result whose seal was waived gives ASSURANCE_TOO_LOW.
func (r *Result) Forward() ([]*a2a.Part, error) {
	if r.Evidence.Assurance != trust.VerifyArtifacts {
		return nil, final(string(trust.AssuranceTooLow), fmt.Sprintf(
			`expected a verified result to forward, found one at %q: set "verify: artifacts" for %s, or pass on its Text`,
			r.Evidence.Assurance, r.Evidence.Agent))
	}
	return slices.Clone(r.Parts), nil
}

func record(done *task.Completed, withReceipt bool) (*Result, error) {
	r := &Result{TaskID: done.ID(), ContextID: done.ContextID(), Text: done.Text(), Parts: done.AnswerParts(), Evidence: done.Evidence()}
	r.Evidence.Agent, _, _ = strings.Cut(r.Evidence.Agent, "?")
	verified, err := done.Verified()
	if err == nil {
		r.Parts = verified.Forward()
	}
	if !withReceipt {
		return r, nil
	}
	if err == nil {
		r.Receipt, err = verified.Receipt(trust.ReceiptOptions{})
	}
	return r, err
}
