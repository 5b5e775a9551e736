package jws

import (
	"bytes"
	"crypto"
	"encoding/base64"
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/a2agate/a2agate/internal/pki"
)

// The examples sign neither a card nor a seal, so only this package takes them.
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
			key, parts := pki.Must(ParseKeys(example.Key, 8))[0].Key, strings.Split(example.JWS, ".")
			s := pki.Must(Parse(parts[0], parts[2], 8))
			input := []byte(parts[0] + "." + parts[1])
			if !verifies(key, s.Alg, input, s.Bytes) {
				t.Fatalf("its %s signature doesn't verify", s.Alg)
			}
			for _, at := range []int{0, len(s.Bytes) / 2, len(s.Bytes) - 1} {
				changed := bytes.Clone(s.Bytes)
				if changed[at] ^= 1; verifies(key, s.Alg, input, changed) {
					t.Errorf("it verifies with byte %d of the signature changed", at)
				}
			}
			if verifies(key, s.Alg, input[:len(input)-1], s.Bytes) || verifies(key, s.Alg, input, s.Bytes[1:]) {
				t.Error("it verifies with the payload or the signature cut short")
			}
			for alg := range strings.FieldsSeq("none HS256 ES256 ES384 ES512 RS256 RS384 PS256 PS384 EdDSA") {
				if alg != s.Alg && verifies(key, alg, input, s.Bytes) {
					t.Errorf("it verifies as %s", alg)
				}
			}
		})
	}
}

func verifies(key crypto.PublicKey, alg string, input, signature []byte) bool {
	return Signature{Alg: alg, Bytes: signature}.Verifies(key, input)
}

func TestAHugeHeaderIsRefusedUnread(t *testing.T) {
	header := `{"alg":"ES256","x":[` + strings.Repeat("{},", maxHeaderBytes/3) + `{}]}`
	_, err := Parse(base64.RawURLEncoding.EncodeToString([]byte(header)), "", 8)
	if err == nil || !strings.Contains(err.Error(), "longer than") {
		t.Fatal(err)
	}
}
