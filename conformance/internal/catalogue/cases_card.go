package catalogue

import (
	"crypto"
	"slices"
	"time"

	"github.com/a2agate/a2agate/conformance/internal/forge"
	"github.com/a2agate/a2agate/internal/digest"
	"github.com/a2agate/a2agate/internal/pki"
	"github.com/a2agate/a2agate/internal/profile"
	"github.com/a2agate/a2agate/trust"
)

// cardSignatureCases are admission's step 6.
func cardSignatureCases() []group {
	return []group{
		{"admission 6", accepted, cases{
			"keys from the agent's origin":         unpinned,
			"keys at a jku under the entry":        all(unpinned, func(s *Scene) { jku(s, s.Agent.Origin+"/keys/2027.json") }),
			"signed with ES384":                    cardKey("ES384", newKey(pki.ES384)),
			"signed with EdDSA":                    cardKey("EdDSA", newKey(pki.EdDSA)),
			"signed with RS256":                    cardKey("RS256", rsaKey),
			"signed with PS256":                    cardKey("PS256", rsaKey),
			"the second of two signatures":         func(s *Scene) { s.cardSigners = slices.Insert(s.cardSigners, 0, strangerSigner(s)) },
			"no securityDigest, on a direct fetch": noSecurityDigest,
			"signed in the pruned form":            afterSigning(func(card object) { card["documentationUrl"] = "" }),
			"signed in Python's form": all(member("name", "Café"), func(s *Scene) {
				s.cardPayload = func(raw []byte) []byte { return []byte(replacing("é", `\u00e9`)(string(raw))) }
			}),
			"a scopeless requirement, through a relay": all(relayed(time.Hour), scopelessRequirement, afterSigning(addMutualTLS)),
		}},
		{"admission 6", trust.CardSignatureInvalid, cases{
			"the name changed":   afterSigning(func(card object) { card["name"] = "Billing" }),
			"a skill added":      afterSigning(func(card object) { card["skills"] = []any{skill("survey"), skill("pay")} }),
			"the date refreshed": all(issued(-2*day), afterSigning(func(card object) { forge.Params(card)["issuedAt"] = at(0) })),
			"the expiry removed": all(param("expires", at(-time.Second)),
				afterSigning(func(card object) { delete(forge.Params(card), "expires") })),
			"an interface moved":      func(s *Scene) { s.servedCard = func(object) { interfacesOn(s, s.Other) } },
			"the sealing key swapped": func(s *Scene) { s.servedCard = func(object) { selfSigned(s) } },
			"a skill changed, at the card level": all(level(trust.VerifyCard),
				afterSigning(func(card object) { card["skills"] = []any{skill("pay")} })),
			"a stranger's key under the pinned id": signedByStranger,
			"a stranger's key, and no pin":         all(unpinned, signedByStranger),
			"the origin's key, against the pin": all(signedByStranger, func(s *Scene) {
				publishKeys(s, s.Agent.Origin+profile.JWKSPath, s.keys.stranger)
			}),
			"the relay's own key": all(relayed(time.Hour), signedByStranger, func(s *Scene) {
				publishKeys(s, s.Relay.Origin+profile.JWKSPath, s.keys.stranger)
			}),
			"a jku on another origin": all(unpinned, func(s *Scene) { jku(s, s.Other.Origin+"/keys.json") }),
			"a jku against the pin":   func(s *Scene) { jku(s, s.Agent.Origin+"/keys/2027.json") },
			"a jku outside the entry's path": all(underPath("/team"), entryPath("/team"), unpinned, func(s *Scene) {
				jku(s, s.Agent.Origin+"/uploads/keys.json")
			}),
			"a key in the signature's header": all(signedByStranger, func(s *Scene) {
				s.cardSigners[0].header["jwk"] = forge.JWKS(cardKeyID, s.keys.stranger).Keys[0]
			}),
			"alg none": all(func(s *Scene) { s.cardSigners[0].header["alg"] = "none" }, afterSigning(func(card object) {
				card["signatures"].([]any)[0].(object)["signature"] = ""
			})),
			"an unknown critical header": func(s *Scene) {
				s.cardSigners[0].header["crit"], s.cardSigners[0].header["x"] = []any{"x"}, true
			},
			"a wrong securityDigest":             all(noSecurityDigest, param("securityDigest", digest.Bytes(nil))),
			"no securityDigest, through a relay": all(relayed(time.Hour), noSecurityDigest),
			"a scopeless requirement removed":    all(relayed(time.Hour), scopelessRequirement),
			"a scopeless requirement added":      afterSigning(addMutualTLS),
		}},
	}
}

// freshnessCases are admission's steps 7 to 10.
func freshnessCases() []group {
	undated := param("issuedAt", nil)
	allowUndated := func(s *Scene) { s.entry.AllowUndatedCard = true }
	seenBefore := func(s *Scene) { s.seenBefore = true }
	maxCardAge := func(age time.Duration) change { return func(s *Scene) { s.entry.MaxCardAge = age } }
	return []group{
		{"admission 7", accepted, cases{
			"undated, and allowed":            all(undated, allowUndated),
			"a date with an offset":           param("issuedAt", "2027-01-02T11:59:00.5+02:00"),
			"a date among the card's members": ownMembers,
		}},
		{"admission 7", trust.CardUndated, cases{
			"undated":                          undated,
			"undated and allowed, but relayed": all(undated, allowUndated, relayed(time.Hour)),
			"a date that the signature leaves out": all(member("capabilities", object{"streaming": true, "pushNotifications": true}),
				afterSigning(func(card object) { card["issuedAt"] = at(0) })),
		}},
		{"admission 8", accepted, cases{"ahead by the whole skew": issued(time.Minute)}},
		{"admission 8", trust.CardFromFuture, cases{
			"a second past the skew":         issued(time.Minute + time.Second),
			"a day ahead, through a relay":   all(issued(day), relayed(time.Hour)),
			"ahead, once its offset is read": param("issuedAt", "2027-01-02T09:59:00-02:00"),
		}},
		{"admission 9", accepted, cases{
			"exactly a day old":                     issued(-day),
			"two days old, where a week is allowed": all(issued(-2*day), maxCardAge(7*day)),
			"exactly the relay's age":               all(issued(-5*time.Minute), relayed(5*time.Minute)),
			"a second before it expires":            param("expires", at(time.Second)),
		}},
		{"admission 9", trust.CardStale, cases{
			"a day and a second old":                   issued(-day - time.Second),
			"older than maxCardAge":                    all(issued(-3*time.Minute), maxCardAge(2*time.Minute)),
			"forty minutes old, through a relay":       all(issued(-40*time.Minute), relayed(5*time.Minute)),
			"a second past the relay's age":            all(issued(-5*time.Minute-time.Second), relayed(5*time.Minute)),
			"within the relay's age, past the entry's": all(issued(-3*time.Minute), relayed(time.Hour), maxCardAge(2*time.Minute)),
			"expiring now":                             param("expires", at(0)),
			"expired, and undated":                     all(undated, allowUndated, param("expires", at(-time.Hour))),
		}},
		{"admission 10", accepted, cases{
			"newer than the last":             seenBefore,
			"a replica five minutes behind":   all(seenBefore, issued(-Earlier-5*time.Minute)),
			"a relay with the card last seen": all(seenBefore, issued(-Earlier), relayed(time.Hour)),
		}},
		{"admission 10", trust.CardStale, cases{
			"a replica more than five minutes behind": all(seenBefore, issued(-Earlier-5*time.Minute-time.Second)),
			"a relay a second behind":                 all(seenBefore, issued(-Earlier-time.Second), relayed(time.Hour)),
		}},
	}
}

// endpointCases are admission's step 11.
func endpointCases() []group {
	elsewhere := func(s *Scene) { interfacesOn(s, s.Other) }
	return []group{
		{"admission 11", accepted, cases{
			"foreign interfaces come first, and are dropped": foreignFirst,
			"interfaces listed under endpoints": all(elsewhere, func(s *Scene) {
				s.entry.Endpoints, s.callsOther = []string{s.Other.Origin, s.Other.GRPC}, true
				claim("agent", s.Other.Origin+"/jsonrpc")(s)
			}),
		}},
		{"admission 11", trust.CardEndpointForeign, cases{
			"every interface on another host":   elsewhere,
			"another host, at the card level":   all(elsewhere, level(trust.VerifyCard)),
			"another host than endpoints lists": all(elsewhere, func(s *Scene) { s.entry.Endpoints = []string{s.Relay.Origin} }),
			"the relay's own interfaces":        all(relayed(time.Hour), func(s *Scene) { s.card["supportedInterfaces"] = interfaces(s.Relay)[:2] }),
			"the same host on plain HTTP": func(s *Scene) {
				s.card["supportedInterfaces"] = interfaces(Host{Origin: plain(s.Agent.Origin)})[:2]
			},
		}},
	}
}

func foreignFirst(s *Scene) {
	s.card["supportedInterfaces"] = slices.Concat(interfaces(s.Other), interfaces(s.Agent))
}

func strangerSigner(s *Scene) cardSigner {
	return cardSigner{s.keys.stranger, cardHeader("ES256", cardKeyID)}
}

func signedByStranger(s *Scene) { s.cardSigners = []cardSigner{strangerSigner(s)} }

// jku signs the card with a key that is published only at url.
func jku(s *Scene, url string) {
	signedByStranger(s)
	s.cardSigners[0].header["jku"] = url
	publishKeys(s, url, s.keys.stranger)
}

func cardKey(alg string, key func(*Keys) crypto.Signer) change {
	return policy(func(s *Scene, e *trust.Entry) {
		signer := key(s.keys)
		s.cardSigners = []cardSigner{{signer, cardHeader(alg, cardKeyID)}}
		e.CardKeys = forge.JWKS(cardKeyID, signer).Keys
	})
}

func noSecurityDigest(s *Scene) { s.keepDigest = true }

// addMutualTLS adds what the pruned form drops, so that a signature doesn't notice it come or go.
func addMutualTLS(card object) {
	card["securitySchemes"] = object{"mtls": object{"mtlsSecurityScheme": object{}}}
	card["securityRequirements"] = []any{object{"schemes": object{"mtls": object{}}}}
}

// scopelessRequirement signs the pruned form of a card that asks for mutual TLS.
func scopelessRequirement(s *Scene) {
	whole := object{"skills": s.card["skills"]}
	addMutualTLS(whole)
	s.params["securityDigest"], s.keepDigest = pki.Must(profile.SecurityDigest(whole)), true
}
