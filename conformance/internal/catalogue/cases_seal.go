package catalogue

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"strings"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/conformance/internal/forge"
	"github.com/a2agate/a2agate/internal/pki"
	"github.com/a2agate/a2agate/internal/profile"
	"github.com/a2agate/a2agate/trust"
)

// sealCases are the gate's steps 1 to 6.
func sealCases() []group {
	return []group{
		{"gate 1", accepted, cases{
			"the issuer differs from the host":          unchanged,
			"the key at capabilities.artifacts.signing": ownMembers,
		}},
		{"gate 1", trust.SigningUndeclared, cases{
			"no keys":                     param("keys", nil),
			"an empty list of keys":       param("keys", []any{}),
			"no keys, and no seal":        all(param("keys", nil), unsealed),
			"no keys, and a direct reply": all(param("keys", nil), direct),
			"a key that the card's signature leaves out": func(s *Scene) {
				key := s.declaredKey()
				delete(s.capabilities(), "extensions")
				s.entry.AllowUndatedCard = true
				s.servedCard = func(object) { s.capabilities()["artifacts"] = object{"signing": key} }
			},
		}},

		{"gate 2", accepted, cases{
			"a sealed task with no content": empty,
			"a sealed direct reply":         direct,
		}},
		{"gate 2", trust.SealMissing, cases{
			"the seal stripped":                 unsealed,
			"the seal and the content stripped": all(unsealed, empty),
			"an unsealed direct reply":          all(unsealed, direct),
			"the seal on an artifact":           moveSeal(func(t *a2a.Task, seal any) { t.Artifacts[0].SetMeta(profile.SealKey, seal) }),
			"the seal under another version":    moveSeal(func(t *a2a.Task, seal any) { t.SetMeta("urn:a2agate:signing:v2:seal", seal) }),
			"a verdict in place of the seal": moveSeal(func(t *a2a.Task, _ any) {
				t.SetMeta(profile.VerdictKey, object{"assurance": "artifacts", "issuer": Issuer})
			}),
		}},

		{"gate 3", accepted, cases{
			"an unknown claim":          claim("region", "eu"),
			"white space in the claims": func(s *Scene) { s.claimsText = replacing(`"iss":`, "\n \"iss\" : ") },
			"an empty tenant":           claim("tenant", ""),
		}},
		{"gate 3", trust.SealMalformed, cases{
			"not a JWS":              sealValue(func(string) any { return "approved" }),
			"not a string":           sealValue(func(compact string) any { return []any{compact} }),
			"four segments":          sealValue(func(compact string) any { return compact + ".AAAA" }),
			"a detached payload":     segment(1, func(string) string { return "" }),
			"a header not in base64": segment(0, func(header string) string { return "!" + header }),
			"the JSON serialisation": sealValue(func(compact string) any {
				segments := strings.Split(compact, ".")
				return string(forge.JSON(object{"protected": segments[0], "payload": segments[1], "signature": segments[2]}))
			}),
			"alg none":               all(header("alg", "none"), segment(2, func(string) string { return "" })),
			"alg HS256":              header("alg", "HS256"),
			"alg ES512":              leafWithKey("ES512", p521Key),
			"alg RS512":              leafWithKey("RS512", rsaKey),
			"no alg":                 header("alg", nil),
			"typ JWT":                header("typ", "JWT"),
			"no typ":                 header("typ", nil),
			"no kid":                 header("kid", nil),
			"a jku header":           func(s *Scene) { s.header["jku"] = s.Other.Origin + "/keys.json" },
			"an x5c header":          func(s *Scene) { s.header["x5c"] = pki.X5C(s.keys.leaf.Chain...) },
			"a b64 header":           header("b64", false),
			"a crit header":          header("crit", []any{"kid"}),
			"a duplicate header":     func(s *Scene) { s.headerText = replacing(`"alg":`, `"alg":"none","alg":`) },
			"a duplicate claim":      func(s *Scene) { s.claimsText = replacing(`"taskId":`, `"taskId":"t-0","taskId":`) },
			"claims in an array":     func(s *Scene) { s.claimsText = func(text string) string { return "[" + text + "]" } },
			"invalid UTF-8":          func(s *Scene) { s.claimsText = replacing(`"iss":`, "\"x\":\"\xff\",\"iss\":") },
			"no createdAt":           claim("createdAt", nil),
			"createdAt in capitals":  func(s *Scene) { s.claimsText = replacing(`"createdAt":`, `"CREATEDAT":`) },
			"createdAt with no zone": claim("createdAt", "2027-01-02T10:00:00"),
			"createdAt as a number":  claim("createdAt", float64(Now().Unix())),
			"an artifact listed twice": func(s *Scene) {
				s.claims = func(claims object) {
					listed := claims["artifacts"].([]any)
					claims["artifacts"] = append(listed, listed[0])
				}
			},
		}},

		{"gate 4", accepted, cases{
			"the second of two keys":           all(secondKey(Issuer), header("kid", "next")),
			"a key rotated in during the task": all(secondKey(Issuer), header("kid", "next"), func(s *Scene) { s.rotated = true }),
		}},
		{"gate 4", trust.SignerMismatch, cases{
			"an undeclared kid":                   all(header("kid", "vb-art-2025"), refetches),
			"the kid in other letters":            all(header("kid", strings.ToUpper(KeyID)), refetches),
			"the card's own key":                  all(header("kid", cardKeyID), refetches, func(s *Scene) { s.sealKey = s.keys.card }),
			"an undeclared kid on a direct reply": all(header("kid", "vb-art-2025"), refetches, direct),
		}},

		{"gate 5", accepted, cases{"an issuer among those pinned": issuers("other.example", Issuer)}},
		{"gate 5", trust.SignerMismatch, cases{
			"the transport host as iss": func(s *Scene) { claim("iss", strings.TrimPrefix(s.Agent.Origin, "https://"))(s) },
			"no iss":                    claim("iss", nil),
			"the issuer of another key": all(secondKey("vendor-c-signing.example"), header("kid", "next")),
			"an issuer outside the pin": issuers("vendor-c-signing.example"),
			"a subdomain of the pin":    issuers("example"),
		}},

		{"gate 6", accepted, cases{
			"ahead by the whole skew":  created(time.Minute),
			"behind by the whole skew": created(-time.Minute),
			"a time with an offset":    claim("createdAt", "2027-01-02T15:30:00.25+05:30"),
		}},
		{"gate 6", trust.SealTimeInvalid, cases{
			"a second past the skew":        created(time.Minute + time.Second),
			"made before the request":       all(created(-time.Minute-time.Second), ifJoined(accepted)),
			"a direct reply from last week": all(created(-7*day), direct),
			"an expired key backdates":      all(leaf(valid(-30*day, -day)), created(-2*day), ifJoined(trust.ChainExpired)),
		}},
	}
}

func empty(s *Scene) { s.artifacts, s.message = nil, nil }

func header(name string, value any) change { return func(s *Scene) { set(s.header, name, value) } }

func sealValue(alter func(compact string) any) change { return func(s *Scene) { s.seal = alter } }

func segment(i int, alter func(string) string) change {
	return sealValue(func(compact string) any {
		segments := strings.Split(compact, ".")
		segments[i] = alter(segments[i])
		return strings.Join(segments, ".")
	})
}

func moveSeal(put func(t *a2a.Task, seal any)) change {
	return tamper(func(t *a2a.Task) {
		seal := t.Metadata[profile.SealKey]
		delete(t.Metadata, profile.SealKey)
		put(t, seal)
	})
}

// secondKey declares one more key, "next", and seals with it.
func secondKey(issuer string) change {
	return func(s *Scene) {
		next := pki.Must(s.keys.intermediate.Leaf(spec(issuer)))
		s.params["keys"] = []any{s.declaredKey(), forge.Declaration("next", issuer, next)}
		s.sealKey = next.Key
	}
}

func issuers(pinned ...string) change { return func(s *Scene) { s.entry.Issuers = pinned } }

func p521Key(*Keys) crypto.Signer { return pki.Must(ecdsa.GenerateKey(elliptic.P521(), rand.Reader)) }
