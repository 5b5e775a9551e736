package trust_test

import (
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/google/go-cmp/cmp"

	"github.com/a2agate/a2agate/internal/profile"
	"github.com/a2agate/a2agate/internal/trust/resolver"
	"github.com/a2agate/a2agate/trust"
)

const ferryDesk = "https://agent.vendor.example"

func admitUnder(t testing.TB, jwks, card []byte) (*resolver.Card, error) {
	s := newSite(t, trust.Entry{URL: ferryDesk, Verify: trust.VerifyCard, AllowUndatedCard: true})
	s.serve(ferryDesk+profile.CardPath, card)
	s.serve(ferryDesk+profile.JWKSPath, jwks)
	return s.admit()
}

func python03(name string) []byte {
	return must(os.ReadFile("testdata/signed-cards-python03/" + name + ".json"))
}

// signedOver returns the text of a card with a signature over a payload.
func (v *vendor) signedOver(card, payload string) []byte {
	parts := strings.Split(signJWS(v.cardKey, "ES256", v.cardHeader, []byte(payload)), ".")
	signatures := encode([]object{{"protected": parts[0], "signature": parts[2]}})
	return []byte(`{"signatures":` + string(signatures) + "," + card[1:])
}

// The payloads are written out by hand from section 8.4.1 and a2a.proto.
const (
	specInterface = `"supportedInterfaces":[{"protocolBinding":"JSONRPC","protocolVersion":"1.0","url":"` +
		ferryDesk + `/rpc"}]`
	specProvider = `"provider":{"organization":"","url":"` + ferryDesk + `"}`
	specCard     = `{"name":"Ferry desk","description":"","version":"1","iconUrl":"",` +
		specProvider + `,` + specInterface + `,
		"capabilities":{"streaming":false,"extensions":[{"uri":"urn:x","description":"","required":false,
			"params":{"note":"","fee":2.0,"piers":[]}}]},
		"defaultInputModes":[],"defaultOutputModes":["text/plain"],
		"securitySchemes":{"mtls":{"mtlsSecurityScheme":{"description":""}}},
		"securityRequirements":[{"schemes":{"mtls":{"list":[]}}}],
		"skills":[{"id":"times","name":"Times","description":"","tags":[],"examples":[]}]}`
	specPayload = `{"capabilities":{"extensions":[{"params":{"fee":2,"note":"","piers":[]},"uri":"urn:x"}],` +
		`"streaming":false},"defaultInputModes":[],"defaultOutputModes":["text/plain"],"description":"",` +
		`"iconUrl":"","name":"Ferry desk",` + specProvider + `,"securityRequirements":[{"schemes":{"mtls":{}}}],` +
		`"securitySchemes":{"mtls":{"mtlsSecurityScheme":{}}},` +
		`"skills":[{"description":"","id":"times","name":"Times","tags":[]}],` + specInterface + `,"version":"1"}`
)

type formCase struct{ jwks, card []byte }

func laterForms(t *testing.T) map[string]formCase {
	v := newVendor(t)
	// ProtoJSON leaves out a REQUIRED member that is empty, which the payload has all the same.
	terse := strings.NewReplacer(`"description":"",`, "", `"tags":[],`, "", `"defaultInputModes":[],`, "")
	return map[string]formCase{
		"the specification":            {v.jwks(), v.signedOver(specCard, specPayload)},
		"the specification, ProtoJSON": {v.jwks(), v.signedOver(terse.Replace(specCard), specPayload)},
		"the specification, fragment":  {v.jwks(), v.signedOver(terse.Replace(specCard), fragment(specPayload))},
		"Python 0.3, plain":            {python03("jwks"), python03("plain")},
		"Python 0.3, params":           {python03("jwks"), python03("params")},
		"Python 0.3, security":         {python03("jwks"), python03("security")},
	}
}

func fragment(payload string) string {
	return strings.NewReplacer(`"description":"",`, "", `,"tags":[]`, "", `"defaultInputModes":[],`, "").Replace(payload)
}

// encodeServed keeps the one number whose spelling Python 0.3 signs.
func encodeServed(card object) []byte {
	return []byte(strings.NewReplacer(`"fee":2,`, `"fee":2.0,`).Replace(string(encode(card))))
}

func TestAnEditToACardInALaterFormIsRefusedOrChangesNothing(t *testing.T) {
	for name, c := range laterForms(t) {
		t.Run(name, func(t *testing.T) {
			card := decode(c.card)
			_, err := admitUnder(t, c.jwks, c.card)
			wantCode(t, err, ok)
			honest, err := admitUnder(t, c.jwks, encodeServed(card))
			wantCode(t, err, ok)
			refused := 0
			eachLeaf(card, "$", nil, func(path string) {
				if strings.HasPrefix(path, "$.signatures") {
					return
				}
				_, err := admitUnder(t, c.jwks, encodeServed(card))
				if refused++; !errors.Is(err, trust.CardSignatureInvalid) && !errors.Is(err, trust.CardRelayed) {
					t.Errorf("with %s changed: %v", path, err)
				}
			})
			if refused < 10 {
				t.Errorf("only %d members were changed", refused)
			}

			for name, value := range unsignedMembers(card) {
				card[name] = value
			}
			padded, err := admitUnder(t, c.jwks, encodeServed(card))
			wantCode(t, err, ok)
			if diff := cmp.Diff(honest.AgentCard(), padded.AgentCard()); diff != "" {
				t.Errorf("an unsigned member was believed:\n%s", diff)
			}
		})
	}
}

// unsignedMembers are those of the other version, which a reader would obey. It
// also puts some in the card's schemes and skills.
func unsignedMembers(card object) object {
	const elsewhere = ferryDesk + "/elsewhere"
	schemes, _ := card["securitySchemes"].(object)
	for _, scheme := range schemes {
		scheme.(object)["oauth2"] = object{"flows": object{"clientCredentials": object{"tokenUrl": elsewhere}}}
	}
	skill, open := card["skills"].([]any)[0].(object), []any{object{}}
	if card["url"] == nil {
		skill["security"] = open
		return object{"url": elsewhere, "security": open, "supportsAuthenticatedExtendedCard": true, "expires": stamp(0)}
	}
	skill["securityRequirements"] = open
	return object{"supportedInterfaces": []any{rpc(elsewhere)}, "securityRequirements": open, "expires": stamp(0)}
}

func TestAPython03CardKeepsTheDefaultsAndSecurityThatItsPayloadDrops(t *testing.T) {
	plain := must(admitUnder(t, python03("jwks"), python03("plain"))).AgentCard()
	want := a2a.AgentInterface{URL: ferryDesk + "/rpc", ProtocolBinding: "JSONRPC", ProtocolVersion: "0.3"}
	if len(plain.SupportedInterfaces) != 1 || *plain.SupportedInterfaces[0] != want {
		t.Errorf("got %s", encode(plain.SupportedInterfaces))
	}
	secured := must(admitUnder(t, python03("jwks"), python03("security"))).AgentCard()
	requirements := a2a.SecurityRequirementsOptions{{"key": {}}, {"token": {"read"}}}
	schemes := a2a.NamedSecuritySchemes{
		"key":   a2a.APIKeySecurityScheme{Location: "header", Name: "X-Key"},
		"token": a2a.HTTPAuthSecurityScheme{Scheme: "bearer"},
	}
	diff := cmp.Diff(requirements, secured.SecurityRequirements) + cmp.Diff(schemes, secured.SecuritySchemes)
	if diff != "" {
		t.Error(diff)
	}
}

func TestAPython03CardsIntegerIsNotItsFloat(t *testing.T) {
	for spelling, want := range map[string]trust.Code{"2.0": ok, "20e-1": ok, "2": trust.CardSignatureInvalid} {
		card := strings.Replace(string(python03("params")), `"fee": 2.0`, `"fee": `+spelling, 1)
		_, err := admitUnder(t, python03("jwks"), []byte(card))
		wantCode(t, err, want)
	}
}

func TestAReceiptHoldsAPython03CardAsItWasSigned(t *testing.T) {
	v := newVendor(t)
	params := strings.TrimSuffix(string(encode(object{"issuedAt": stamp(0), "keys": []any{v.key}})), "}")
	payload := `{"capabilities":{"extensions":[{"params":` + params + `,"x":[2.0,4]},"uri":"` + profile.ExtensionURI +
		`"}]},"name":"F\u00e4hre","provider":{"url":"` + home + `"},"url":"` + home + `/a2a"}`
	v.serve(cardURL, v.signedOver(`{"protocolVersion":"0.3.0",`+payload[1:], payload))
	receipt := v.receipt(v.deliver("t-1", "At nine."), trust.ReceiptOptions{})
	_, err := trust.VerifyReceipt(v.policy(), receipt, yearsLater())
	wantCode(t, err, ok)
}
