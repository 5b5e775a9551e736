package catalogue

import (
	"crypto/x509"
	"encoding/asn1"
	"slices"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/conformance/pkitest"
	"github.com/a2agate/a2agate/internal/pki"
	"github.com/a2agate/a2agate/trust"
)

// loneCardCases each get past all but one comparison of admission, where the
// other cases meet two. conformance/mutate shows which comparison that is.
func loneCardCases() []group {
	return []group{
		{"admission 3", trust.CardMalformed, cases{"expires as a number": param("expires", 1.0)}},
		{"admission 5", trust.CardRelayed, cases{
			"an agentUrl that the signature leaves out": all(servedByRelayAsItsOwn, level(trust.VerifyCard), func(s *Scene) {
				s.entry.Provider, s.entry.Endpoints, s.entry.AllowUndatedCard = s.Agent.Origin, []string{s.Agent.Origin}, true
				delete(s.capabilities(), "extensions")
				s.servedCard = func(card object) { card["agentUrl"] = s.Relay.Origin }
			}),
		}},
		{"admission 6", trust.CardSignatureInvalid, cases{
			"a key that is pinned for another alg": all(cardKey("PS256", rsaKey), func(s *Scene) { s.entry.CardKeys[0].Algorithm = "RS256" }),
			"a jku that redirects out of the entry's path": all(underPath("/team"), entryPath("/team"), unpinned, func(s *Scene) {
				inside, outside := s.Agent.Origin+"/team/keys.json", s.Agent.Origin+"/uploads/keys.json"
				jku(s, inside)
				s.documents[outside], s.documents[inside] = s.documents[inside], Document{Location: outside}
			}),
		}},
	}
}

// loneGateCases do the same for the gate.
func loneGateCases() []group {
	return []group{
		{"gate 11", trust.KeyRevoked, cases{
			"the root on the deny list": denied(func(k *Keys) *pki.Identity { return k.root }),
			"the leaf on a CRL that has run out": func(s *Scene) {
				setCRL(s, s.keys.intermediate, -time.Second, s.keys.leaf.Cert)
			},
			"the leaf on a CRL that spells its issuer as a UTF8String": func(s *Scene) {
				setCRL(s, inUTF8(s.keys.intermediate), day, s.keys.leaf.Cert)
			},
		}},
		{"gate 11", trust.CRLUnusable, cases{
			"a CRL that has run out": lapsedCRL,
			"a CRL issued after the leaf expired": all(
				leaf(valid(-day, -10*time.Second)), created(-20*time.Second), ifJoined(trust.ChainExpired),
				func(s *Scene) {
					s.entry.CRLs = pki.Must(trust.ParseCRLs(pki.Must(pkitest.CRL(s.keys.intermediate, Now(), Now().Add(day)))))
				}),
			"a CRL that its issuer didn't sign": func(s *Scene) {
				impostor := *s.keys.intermediate
				impostor.Key = s.keys.stranger
				setCRL(s, &impostor, day)
			},
		}},
		{"gate 12", trust.SignatureInvalid, cases{
			"a stranger's key, under a CRL that has run out": all(lapsedCRL, func(s *Scene) {
				s.sealKey = s.keys.stranger
			}),
		}},
		{"gate 13", trust.BindingMismatch, cases{
			"the URL of one interface and the tenant of another": all(twoTenants("/globex", Tenant), refetches),
			"the card's other tenant, at the same URL":           twoTenants("/jsonrpc", "globex"),
			"a direct reply without the context that was sent":   all(direct, inContext(ContextID), func(s *Scene) { s.message.ContextID = "" }),
			"a direct reply without the task that was sent":      all(direct, func(s *Scene) { s.sent[0].TaskID = TaskID }),
		}},
		{"gate 14", trust.DigestMismatch, cases{
			"a snapshot holds a sealed artifact twice": func(s *Scene) {
				var snapshot a2a.Task
				s.tamper = func(t *a2a.Task) {
					snapshot = *t
					snapshot.Artifacts = slices.Concat(t.Artifacts, t.Artifacts[:1])
				}
				s.events = func([]a2a.Event) []a2a.Event { return []a2a.Event{&snapshot} }
			},
			"a final message added, with two contents in a part": func(s *Scene) {
				s.message, s.jsonOnly = nil, true
				s.tamper = func(t *a2a.Task) { t.Status.Message = agentMessage("m-final", Marker) }
				s.wire = [2]string{`"text":"` + Marker + `"`, `"text":"` + Marker + `","data":{"buy":true}`}
			},
		}},
	}
}

// twoTenants adds an interface for a tenant that is not called, and seals with its URL.
func twoTenants(path, sealedTenant string) change {
	return all(tenanted, func(s *Scene) {
		url := s.Agent.Origin + path
		other := object{"url": url, "protocolBinding": "CUSTOM", "protocolVersion": "1.0", "tenant": "globex"}
		s.card["supportedInterfaces"] = append(s.card["supportedInterfaces"].([]any), other)
		s.claims = func(claims object) { claims["agent"], claims["tenant"] = url, sealedTenant }
	})
}

func lapsedCRL(s *Scene) { setCRL(s, s.keys.intermediate, -time.Second) }

func setCRL(s *Scene, authority *pki.Identity, lasts time.Duration, revoked ...*x509.Certificate) {
	der := pki.Must(pkitest.CRL(authority, Now().Add(-day), Now().Add(lasts), revoked...))
	s.entry.CRLs = pki.Must(trust.ParseCRLs(der))
}

// inUTF8 returns an authority whose CRLs spell its name in another string type than its certificate does.
func inUTF8(authority *pki.Identity) *pki.Identity {
	cert := *authority.Cert
	name := cert.Subject.ToRDNSequence()
	name[0][0].Value = asn1.RawValue{Tag: asn1.TagUTF8String, Bytes: []byte(cert.Subject.CommonName)}
	cert.RawSubject = pki.Must(asn1.Marshal(name))
	return &pki.Identity{Key: authority.Key, Cert: &cert}
}
