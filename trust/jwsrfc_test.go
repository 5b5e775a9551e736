package trust

import (
	"bytes"
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/internal/pki"
)

// The examples sign neither a card nor a seal, so no public function takes them.
func TestThePublishedJWSExamplesVerifyUntilChanged(t *testing.T) {
	var file struct {
		Examples []struct {
			Source, JWS string
			Key         json.RawMessage
		}
	}
	err := json.Unmarshal(pki.Must(os.ReadFile("testdata/rfc-jws.json")), &file)
	if err != nil || len(file.Examples) != 7 {
		t.Fatal(len(file.Examples), err)
	}
	for _, example := range file.Examples {
		t.Run(example.Source, func(t *testing.T) {
			key, parts := pki.Must(ParseCardKeys(example.Key))[0].Key, strings.Split(example.JWS, ".")
			s := pki.Must(readCardSignature(a2a.AgentCardSignature{Protected: parts[0], Signature: parts[2]}, 8))
			input := []byte(parts[0] + "." + parts[1])
			if !verifies(key, s.alg, input, s.bytes) {
				t.Fatalf("its %s signature doesn't verify", s.alg)
			}
			for _, at := range []int{0, len(s.bytes) / 2, len(s.bytes) - 1} {
				changed := bytes.Clone(s.bytes)
				if changed[at] ^= 1; verifies(key, s.alg, input, changed) {
					t.Errorf("it verifies with byte %d of the signature changed", at)
				}
			}
			if verifies(key, s.alg, input[:len(input)-1], s.bytes) || verifies(key, s.alg, input, s.bytes[1:]) {
				t.Error("it verifies with the payload or the signature cut short")
			}
			for alg := range strings.FieldsSeq("none HS256 ES256 ES384 ES512 RS256 RS384 PS256 PS384 EdDSA") {
				if alg != s.alg && verifies(key, alg, input, s.bytes) {
					t.Errorf("it verifies as %s", alg)
				}
			}
		})
	}
}
