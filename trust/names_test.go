package trust_test

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/a2agate/a2agate/internal/trust/policy"
	"github.com/a2agate/a2agate/trust"
)

func TestANameStandsForOneAgentAndOneSetOfVariables(t *testing.T) {
	const first = "agents:\n  - {name: vendor-b, url: 'https://b.example', verify: transport}\n" +
		"  - {url: 'https://intranet', verify: transport}\n  - verify: transport\n"
	for second, want := range map[string]string{
		"name: vendor_c2":                  "",
		"name: " + strings.Repeat("a", 40): "",
		"name: " + strings.Repeat("a", 41): "line 5: name: expected a name such as vendor-b",
		"name: Research":                   "line 5: name: expected a name",
		"name: c.example":                  "line 5: name: expected a name",
		"name: 'c:80'":                     "line 5: name: expected a name",
		"name: a/b":                        "line 5: name: expected a name",
		"name: two words":                  "line 5: name: expected a name",
		"name: 2nd":                        "line 5: name: expected a name",
		"name: c-":                         "line 5: name: expected a name",
		"name: localhost":                  "line 5: name: expected a name",
		"name: ''":                         "line 5: name: expected text",
		"name: vendor-b":                   "line 5: name: vendor-b is already the name of https://b.example",
		"name: vendor_b":                   "line 5: name: vendor_b and vendor-b would share their environment variables",
		"name: intranet":                   "line 5: name: intranet is also the host of another entry",
		"url: https://vendor-b":            "the host vendor-b is also the name of https://b.example",
	} {
		file := first + "    " + second + "\n"
		if !strings.HasPrefix(second, "url") {
			file += "    url: https://c.example\n"
		}
		_, err := trust.ParsePolicy([]byte(file), ".")
		if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", second, err, want)
		}
	}
}

func TestAPolicysEntriesMakeTheSamePolicy(t *testing.T) {
	entries := append(must(trust.LoadPolicy(policyDir+"/trust.yaml")).Entries(),
		trust.Entry{Name: "grpc", URL: "https://g.example/a?t=1", Verify: trust.VerifyCard, Endpoint: "g.example:443"})
	first := must(trust.NewPolicy(entries...))
	listed := first.Entries()
	if last := listed[len(listed)-1]; last.Name != "grpc" || last.URL != "https://g.example/a?t=1" || last.Endpoint != "g.example:443" {
		t.Errorf("the last entry is %+v", last)
	}
	same := func(a, b *policy.Rule) bool { return a.Fingerprint == b.Fingerprint }
	loaded := (*policy.Policy)(must(trust.LoadPolicy(policyDir + "/trust.yaml"))).Rules()
	again := (*policy.Policy)(must(trust.NewPolicy(listed...))).Rules()
	if !slices.EqualFunc(again, (*policy.Policy)(first).Rules(), same) || !slices.EqualFunc(again[:len(loaded)], loaded, same) {
		t.Error("the entries make another policy")
	}

	listed[0].Roots[0], listed[0].Issuers[0] = nil, "other.example"
	if reflect.DeepEqual(first.Entries()[0], listed[0]) || first.Entries()[0].Roots[0] == nil {
		t.Error("a change to the list reached the policy")
	}
	if got := (*trust.Policy)(nil).Entries(); len(got) != 0 {
		t.Errorf("no policy lists %v", got)
	}
}
