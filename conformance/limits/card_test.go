package limits_test

import (
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"testing"

	"github.com/a2agate/a2agate/client"
	"github.com/a2agate/a2agate/conformance/agenttest"
	"github.com/a2agate/a2agate/internal/trust/check"
	"github.com/a2agate/a2agate/trust"
)

const (
	cardPath = "/.well-known/agent-card.json"
	keysPath = "/.well-known/jwks.json"
)

func TestTheDefaultsAreTheDocumentedOnes(t *testing.T) {
	want := trust.Limits{CardBytes: mib, ReplyBytes: 64 * mib, TaskBytes: 256 * mib, JSONDepth: 128, ChainLinks: 8, CardSignatures: 8}
	if got := trust.Limits(check.Limits{}.WithDefaults()); got != want {
		t.Errorf("expected %+v, found %+v", want, got)
	}
}

// admit expects one fetch of the document that a test writes, whatever comes of it.
func admit(t *testing.T, v *vendor, limits trust.Limits, option string) {
	t.Helper()
	entry := v.Entry()
	entry.CardKeys = nil // so that they are fetched
	c := newClient(t, entry, client.WithLimits(limits))
	expect(t, bounded(t, 16*mib, func(ctx context.Context) error {
		_, err := c.Agent(ctx, v.URL)
		return err
	}), option)
	v.expectRequests(t, 1)
}

// withMember adds a member to the JSON object that a body begins with.
func withMember(value string) source {
	return func(w http.ResponseWriter, head []byte) {
		send(w, slices.Concat([]byte(`{"x":`+value+`,`), head[1:]))
	}
}

func TestACardOrKeySetPastALimitIsRefused(t *testing.T) {
	for _, c := range []struct {
		name   string
		body   source
		limits trust.Limits
		option string
	}{
		{"at the size", padded(mib), trust.Limits{}, ""},
		{"a byte more", padded(mib + 1), trust.Limits{}, "Limits.CardBytes"},
		{"a byte more, with the limit raised", padded(mib + 1), trust.Limits{CardBytes: mib + 1}, ""},
		{"endless", endless(" "), trust.Limits{}, "Limits.CardBytes"},
		{"announced as a terabyte", announced(), trust.Limits{}, "Limits.CardBytes"},
		{"a gzip bomb", bomb(), trust.Limits{}, "Limits.CardBytes"},
		{"at the depth", withMember(nested(127)), trust.Limits{}, ""},
		{"a level more", withMember(nested(128)), trust.Limits{}, "Limits.JSONDepth"},
		{"a level more, with the limit raised", withMember(nested(128)), trust.Limits{JSONDepth: 129}, ""},
		{"400,000 levels", withMember(nested(400_000)), trust.Limits{}, "Limits.JSONDepth"},
	} {
		reply := func(w http.ResponseWriter, _ *http.Request, honest func() []byte) { c.body(w, honest()) }
		t.Run("card/"+c.name, func(t *testing.T) {
			admit(t, startVendor(t, []string{cardPath}, reply, agenttest.Unsigned()), c.limits, c.option)
		})
		t.Run("keys/"+c.name, func(t *testing.T) {
			admit(t, startVendor(t, []string{keysPath}, reply), c.limits, c.option)
		})
	}
}

func TestACardWithTooManySignaturesIsRefused(t *testing.T) {
	for _, c := range []struct {
		name       string
		signatures int
		limits     trust.Limits
		option     string
	}{
		{"eight", 8, trust.Limits{}, ""},
		{"nine", 9, trust.Limits{}, "Limits.CardSignatures"},
		{"nine, with the limit raised", 9, trust.Limits{CardSignatures: 9}, ""},
		{"two thousand", 2000, trust.Limits{}, "Limits.CardSignatures"},
	} {
		t.Run(c.name, func(t *testing.T) {
			v := startVendor(t, []string{cardPath}, func(w http.ResponseWriter, _ *http.Request, honest func() []byte) {
				var card map[string]any
				if err := json.Unmarshal(honest(), &card); err != nil {
					t.Error(err)
				}
				card["signatures"] = slices.Repeat(card["signatures"].([]any), c.signatures)
				_ = json.NewEncoder(w).Encode(card) // the client may leave first
			})
			admit(t, v, c.limits, c.option)
		})
	}
}
