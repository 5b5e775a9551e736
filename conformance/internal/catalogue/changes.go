package catalogue

import (
	"crypto"
	"strings"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/conformance/internal/forge"
	"github.com/a2agate/a2agate/internal/pki"
	"github.com/a2agate/a2agate/trust"
)

// The changes that cases in several files are made of. Where one takes a JSON
// value, nil removes the member.

func set(o object, name string, value any) {
	if value == nil {
		delete(o, name)
	} else {
		o[name] = value
	}
}

func policy(alter func(*Scene, *trust.Entry)) change {
	return func(s *Scene) {
		s.policyChanged = true
		alter(s, &s.entry)
	}
}

func level(assurance trust.Assurance) change {
	return func(s *Scene) {
		s.entry.Verify, s.entry.Roots = assurance, nil
		if assurance == trust.VerifyTransport {
			s.entry.CardKeys = nil
		}
	}
}

func unpinned(s *Scene) { s.entry.CardKeys = nil }

// relayed has the card come through a relay that the policy allows.
func relayed(maxAge time.Duration) change {
	return func(s *Scene) {
		s.ask = s.Relay.Origin + "/cards/research.json"
		s.cardURL = s.ask
		s.entry.Relays = []trust.Relay{{URL: s.ask, MaxAge: maxAge, Reason: "cross-region latency"}}
	}
}

func member(name string, value any) change { return func(s *Scene) { set(s.card, name, value) } }

func param(name string, value any) change { return func(s *Scene) { set(s.params, name, value) } }

func issued(offset time.Duration) change { return param("issuedAt", at(offset)) }

func unsigned(s *Scene) { s.cardSigners = nil }

func afterSigning(alter func(card object)) change { return func(s *Scene) { s.servedCard = alter } }

func replacing(old, with string) func(string) string {
	return func(text string) string {
		if !strings.Contains(text, old) {
			panic("catalogue: a case replaces " + old + ", which is not in " + text)
		}
		return strings.Replace(text, old, with, 1)
	}
}

// ownMembers moves the extension's facts to the card's own members.
func ownMembers(s *Scene) {
	s.capabilities()["artifacts"] = object{"signing": s.declaredKey()}
	delete(s.capabilities(), "extensions")
	s.card["agentUrl"], s.card["issuedAt"] = s.params["agentUrl"], s.params["issuedAt"]
}

func interfacesOn(s *Scene, host Host) { s.card["supportedInterfaces"] = interfaces(host) }

func claim(name string, value any) change {
	return func(s *Scene) { s.claims = func(claims object) { set(claims, name, value) } }
}

func created(offset time.Duration) change { return claim("createdAt", at(offset)) }

func unsealed(s *Scene) { s.seal = func(string) any { return nil } }

func tamper(alter func(*a2a.Task)) change { return func(s *Scene) { s.tamper = alter } }

func forgedText() *a2a.Part { return a2a.NewTextPart("Buy " + Marker + " futures now.") }

func alterText(t *a2a.Task) { t.Artifacts[0].Parts[0].Content = forgedText().Content }

func direct(s *Scene) {
	s.direct, s.artifacts, s.message.TaskID = true, nil, ""
}

func twoTurns(s *Scene) { s.sent = append(s.sent, userMessage("m-2", "Since 2020")) }

func threeTurns(s *Scene) {
	s.sent = append(s.sent, userMessage("m-2", "Since 2020"), userMessage("m-3", "In Europe"))
}

func ifJoined(code trust.Code) change { return func(s *Scene) { s.ifJoined = &code } }

// leafWithKey delegates to another key, which seals with alg.
func leafWithKey(alg string, key func(*Keys) crypto.Signer) change {
	return func(s *Scene) {
		leaf := spec(Issuer)
		leaf.Key = key(s.keys)
		s.declare(pki.Must(s.keys.intermediate.Leaf(leaf)))
		s.header["alg"] = alg
	}
}

func newKey(keyType pki.KeyType) func(*Keys) crypto.Signer {
	return func(*Keys) crypto.Signer { return pki.Must(pki.NewKey(keyType)) }
}

func rsaKey(keys *Keys) crypto.Signer { return keys.rsa }

func weakRSAKey(keys *Keys) crypto.Signer { return keys.weakRSA }

func publishKeys(s *Scene, url string, key crypto.Signer) {
	s.documents[url] = Document{Body: string(forge.JSON(forge.JWKS(cardKeyID, key)))}
}
