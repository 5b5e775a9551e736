package temporal

import (
	"cmp"
	"encoding/json"
	"fmt"

	"go.temporal.io/sdk/workflow"

	"github.com/a2agate/a2agate/trust"
)

const (
	defaultMaxInputBytes = 2 << 20
	// payloadOverhead is for a payload's metadata and an encrypting codec.
	payloadOverhead = 1 << 10
	// roomToGrow is kept free in a send, so that the task can then be awaited with a longer checkpoint.
	roomToGrow = 64 << 10
)

// makeRoom returns once the server would take an activity's input. It refuses one that is too large by
// itself, since that would fail the workflow task, which is tried again for ever, and not the activity.
func makeRoom(ctx workflow.Context, in call, spare int) error {
	in.Question = nil
	text, err := json.Marshal(in)
	if err != nil {
		return final(CallFailed, "the task can't be written as JSON: "+err.Error())
	}
	limit := cmp.Or(in.MaxInputBytes, defaultMaxInputBytes)
	most := max(limit-spare, 0)
	if len(text) <= most {
		// The server's limit on a workflow task is twice that on an input. A quarter is left for the workflow's other commands.
		return batchOf(ctx).add(ctx, len(text)+payloadOverhead, max(limit, defaultMaxInputBytes)/2*3)
	}
	// A history in which this input was scheduled must replay so. The change is named
	// for this point of the history, since GetVersion gives one name one answer.
	change := fmt.Sprint("a2agate-input-limit-", workflow.GetInfo(ctx).GetCurrentHistoryLength())
	if workflow.GetVersion(ctx, change, workflow.DefaultVersion, 1) == workflow.DefaultVersion {
		return nil
	}
	return final(string(trust.LimitExceeded), fmt.Sprintf(
		"expected an activity's input of at most %d bytes, found %d, with %d earlier messages kept for a receipt: "+
			"pass large content by URL, or raise Request.MaxInputBytes and Temporal's own limit", most, len(text), len(in.Sent)),
		details{SafeToFailOver: in.Checkpoint.TaskID == "" && len(in.Checkpoint.Requests) == 0})
}
