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

// refuseOversized refuses an activity's input that the server wouldn't take. That would
// fail the workflow task, which is tried again for ever, and not the activity.
func refuseOversized(ctx workflow.Context, in call, spare int) error {
	in.Question = nil
	text, err := json.Marshal(in)
	if err != nil {
		return final(CallFailed, "the task can't be written as JSON: "+err.Error())
	}
	most := max(cmp.Or(in.MaxInputBytes, defaultMaxInputBytes)-spare, 0)
	if len(text) <= most {
		return nil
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
