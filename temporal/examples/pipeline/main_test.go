package main

import (
	"strings"
	"testing"

	"github.com/a2agate/a2agate/temporal"
	"github.com/a2agate/a2agate/temporal/internal/devserver"
	"github.com/a2agate/a2agate/trust"
)

func TestThePipeline(t *testing.T) {
	var server devserver.Server
	defer server.Stop()
	address := server.Address(t)

	t.Run("leaves receipts that link the synthesis to its research", func(t *testing.T) {
		var out strings.Builder
		if err := run(t.Context(), &out, address, false); err != nil {
			t.Fatal(err)
		}
		for _, want := range []string{"step 1: sealed by vendor-b-signing.example",
			"step 4: sealed by vendor-c-signing.example, from 3 sealed sources", "cost of a larger tank"} {
			if !strings.Contains(out.String(), want) {
				t.Errorf("expected %q in:\n%s", want, &out)
			}
		}
	})
	t.Run("stops at forged research", func(t *testing.T) {
		var out strings.Builder
		if err := run(t.Context(), &out, address, true); temporal.Code(err) != string(trust.DigestMismatch) || out.Len() > 0 {
			t.Errorf("expected DIGEST_MISMATCH and no output, found %v and %q", err, &out)
		}
	})
}
