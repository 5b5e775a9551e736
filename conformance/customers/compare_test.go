package customers_test

import (
	"encoding/json"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// sdkFaults matches the "server/client/binding/step" that fail between two SDKs, and so may fail through the proxy.
var sdkFaults = regexp.MustCompile(strings.Join([]string{
	`/JS_1[^/]*/a2a-go_2[^/]*/HTTP.JSON/(set a push|delete it)`,    // it takes 201 and 204 for errors
	`/JS_1_with_0.3/a2a-go_0.3/JSONRPC/reply to .* task by stream`, // it takes an error that is no event for an empty stream
	`/a2a-go_2_with_0.3/a2a-go_0.3/JSONRPC/get no task`,            // it can't read a list as an error's data
	`/JS_0.3_and_ADK/HTTP.JSON/(set a push|get it|list them)`,      // no server takes its configuration
	`/a2a-go_2_with_0.3/JS_0.3_and_ADK/HTTP.JSON/files`,            // they differ on how a part is written
	`^[^/]*/(JS|a2a-go)_0.3/[^/]*/[^/]*/list( with artifacts)?$`,   // 0.3 has no listing
}, "|"))

// expectSame wants each step to go as it does directly, if it is run that way, and to go well.
func expectSame(t *testing.T, direct, proxied []outcome) {
	for _, through := range proxied {
		i := slices.IndexFunc(direct, func(o outcome) bool { return o.step == through.step })
		switch {
		case i >= 0 && len(direct[i].missing) > 0 && len(through.missing) == 0:
			t.Logf("%s: it goes well only through the proxy, and directly gave:\n%s", through.step, direct[i].saw)
		case i >= 0 && !through.agreesWith(direct[i]):
			t.Errorf("%s: directly:\n%sthrough the proxy:\n%s", through.step, direct[i].saw, through.saw)
		case len(through.missing) > 0 && !sdkFaults.MatchString(t.Name()+"/"+through.step):
			t.Errorf("%s: expected %q, found:\n%s", through.step, through.missing, through.saw)
		}
	}
}

// agreesWith reports whether a customer saw what it does directly.
func (o outcome) agreesWith(direct outcome) bool {
	var have, want map[string]any
	if o.saw == direct.saw || json.Unmarshal([]byte(o.saw), &have) != nil || json.Unmarshal([]byte(direct.saw), &want) != nil {
		return o.saw == direct.saw
	}
	switch o.step {
	case "send with no history": // a2a-go gives one all the same, and the ids in it shift the stand-ins
		delete(want, "history")
		want["id"] = have["id"]
		return reflect.DeepEqual(have, want)
	case "extended card": // where a2a-go gives a caller of 0.3 the interface of 1.0
		delete(want, "url")
		delete(want, "protocolVersion")
		fallthrough
	case "card": // which has the members of both versions
		if want["protocolVersion"] == "0.3" {
			want["protocolVersion"] = "0.3.0"
		}
		schemes, _ := want["securitySchemes"].(map[string]any)
		for _, scheme := range schemes {
			for _, draft := range []string{"apiKey", "http", "oauth2"} { // which a2a-go writes, and neither version has
				delete(scheme.(map[string]any), draft)
			}
		}
		return includes(have, want)
	}
	return false
}

// includes reports whether two JSON values are equal, but for further members in the first.
func includes(have, want any) bool {
	switch want := want.(type) {
	case []any:
		have, _ := have.([]any)
		return slices.EqualFunc(have, want, includes)
	case map[string]any:
		have, ok := have.(map[string]any)
		for name, member := range want {
			ok = ok && includes(have[name], member)
		}
		return ok
	}
	return have == want
}
