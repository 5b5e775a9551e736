package task_test

import (
	"encoding/json"
	"errors"
	"testing"

	"github.com/a2agate/a2agate/task"
	"github.com/a2agate/a2agate/trust"
)

func TestAResultThatTheGateDidNotMakeHoldsNothing(t *testing.T) {
	var done task.Completed
	var verified task.Verified
	const forged = `{"result":{"Artifacts":[{"parts":[{"text":"x"}]}]},"Evidence":{"Assurance":"artifacts"}}`
	//nolint:staticcheck // that they have no fields to fill is the point
	if err := errors.Join(json.Unmarshal([]byte(forged), &done), json.Unmarshal([]byte(forged), &verified)); err != nil {
		t.Fatal(err)
	}
	if _, err := done.Verified(); !errors.Is(err, trust.AssuranceTooLow) || done.Text() != "" {
		t.Errorf("a zero Completed passes for verified: %v", err)
	}
	if _, err := verified.Receipt(trust.ReceiptOptions{}); err == nil || verified.Evidence().Assurance != "" || len(verified.Forward()) > 0 {
		t.Error("a zero Verified vouches for something")
	}
}
