package vendors

import (
	"context"
	"iter"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"

	"github.com/a2agate/a2agate/conformance/agenttest"
)

var approvals = []struct{ question, ifYes, ifNo string }{
	{"Send the report?", "The report was sent. ", "The report was held back. "},
	{"Also delete the archive?", "The archive was deleted.", "The archive was kept."},
}

// StartRecords starts vendor D's agent, which asks for two approvals. The caller
// must close it.
func StartRecords(options ...agenttest.Option) *agenttest.Agent {
	skill := a2a.AgentSkill{ID: "records", Name: "Records", Description: "Files a report, and asks before each step."}
	return start("Vendor D records", recordsIssuer, skill, a2asrv.AgentExecutorFunc(askForApprovals), options)
}

// askForApprovals takes each reply as the answer to the question that stands. It
// knows nothing of keys, which the server checks.
func askForApprovals(_ context.Context, call *a2asrv.ExecutorContext) iter.Seq2[a2a.Event, error] {
	return func(yield func(a2a.Event, error) bool) {
		var event a2a.Event = a2a.NewSubmittedTask(call, call.Message)
		answered := 0
		if call.StoredTask != nil {
			answered = len(call.StoredTask.Artifacts)
			done := approvals[answered].ifNo
			if call.Message.Parts[0].Text() == "yes" {
				done = approvals[answered].ifYes
			}
			event, answered = a2a.NewArtifactEvent(call, a2a.NewTextPart(done)), answered+1
		}
		if !yield(event, nil) {
			return
		}
		if answered == len(approvals) {
			yield(a2a.NewStatusUpdateEvent(call, a2a.TaskStateCompleted, nil), nil)
			return
		}
		question := a2a.NewMessageForTask(a2a.MessageRoleAgent, call, a2a.NewTextPart(approvals[answered].question))
		yield(a2a.NewStatusUpdateEvent(call, a2a.TaskStateInputRequired, question), nil)
	}
}
