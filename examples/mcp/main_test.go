package main

import (
	"strings"
	"testing"
)

func TestEachGoalGoesToItsVendorAndTheForgeryIsRefused(t *testing.T) {
	var out strings.Builder
	if err := run(t.Context(), &out); err != nil {
		t.Fatal(err)
	}
	const want = `ask_research: completed "survey solid-state batteries"
  Verified: research.example signed this result, for this request.
ask_legal: refused DIGEST_MISMATCH ""
  What the agent sent failed verification, and is withheld. This is final.`
	if !strings.HasPrefix(out.String(), want) {
		t.Errorf("the example printed:\n%s", &out)
	}
}
