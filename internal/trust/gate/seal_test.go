package gate

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/a2agate/a2agate/internal/profile"
)

func TestClaimsAreReadAsTheirTagsSay(t *testing.T) {
	names := []string{"other", "ISS"}
	for field := range reflect.TypeFor[profile.Seal]().Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		names = append(names, name)
	}
	for _, value := range []string{
		`null`, `true`, `1`, `"a"`, `"\u0061\n"`, `{}`, `["a","b",null]`, `["a",1]`, `[["a"]]`,
		`[{"id":"a","digest":"b","other":[1]},null]`, `[{"id":1}]`, `[{"digest":{}}]`, `[{"id":"a","id":"b"}]`,
	} {
		payloads := []string{value}
		for _, name := range names {
			payloads = append(payloads, fmt.Sprintf(`{"first":[{}],%q:%s,"last":0}`, name, value))
		}
		for _, payload := range payloads {
			var got Seal
			var want profile.Seal
			got.JWS.Payload = []byte(payload)
			err, wantErr := got.readClaims(10), json.Unmarshal(got.JWS.Payload, &want)
			if (err == nil) != (wantErr == nil) || err == nil && fmt.Sprintf("%q", got.Seal) != fmt.Sprintf("%q", want) {
				t.Errorf("%s: got %q and %v, want %q and %v", payload, got.Seal, err, want, wantErr)
			}
		}
	}
}
