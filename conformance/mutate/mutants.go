package main

import (
	"slices"
	"strings"
)

// mutant is the product less one check.
type mutant struct {
	step, check string
	edit        edit
	// slice is the least of the suite that should catch it.
	slice slice
	// redundant says what else refuses all that this check does. Only then may it survive.
	redundant string
}

func (m mutant) name() string { return m.step + ": " + m.check }

const catalogueTest = "TestEveryCase"

// play is the catalogue's cases that match, on JSON-RPC and the paths that match.
func play(cases, paths string) slice {
	return slice{"conformance", catalogueTest + "/" + strings.ReplaceAll(cases, " ", "_") + "/JSONRPC/" + paths}
}

// of makes a mutant that its own step's cases should catch.
func of(step, check string, e edit) mutant {
	path := "blocking"
	if strings.HasPrefix(step, "admission") {
		path = "admission"
	}
	return mutant{step: step, check: check, edit: e, slice: play("^"+step+":", path)}
}

func (m mutant) in(part slice) mutant {
	m.slice = part
	return m
}

func (m mutant) redundantSince(reason string) mutant {
	m.redundant = reason
	return m
}

func allMutants() []mutant {
	return slices.Concat(admissionMutants(), gateMutants(), questionMutants(), invariantMutants(), followerMutants(), keyMutants())
}

const (
	admission = "internal/trust/admission:"
	chain     = "internal/trust/chain:"
	gate      = "internal/trust/gate:"
	jws       = "internal/trust/jws:"
	policy    = "internal/trust/policy:"
	resolver  = "internal/trust/resolver:"

	wholeStep = "the whole step"
	pass      = "return nil"
)

func admissionMutants() []mutant {
	const (
		isOwn     = admission + "Admission.isOwn"
		signature = admission + "Admission.signatureVerifies"
		isCurrent = admission + "Admission.isCurrent"
	)
	return []mutant{
		of("admission 1", "the URL has an entry",
			replace(policy+"Policy.Route", "route.Rule = p.match(asked.Agent())", "for _, r := range p.agents { route.Rule = r }")),
		of("admission 2", "no redirect leaves the origin", never("internal/origin:CheckRedirect", "e.From != e.To")),
		of("admission 3", "the card is strict JSON", swap("internal/jsonval:Parse", "true", "false")),
		of("admission 3", "the extension comes once",
			replace("internal/agentcard:Declaration", `return d, errors.New("it lists…`, "")),
		of("admission 3", "distinct key ids", replace("internal/agentcard:Declaration", `return d, fmt.Errorf("it declares…`, "")),
		of("admission 3", "the extension's values have their types", never(admission+"Admission.read", "a.Declared.Flaw != nil")),
		of("admission 4", wholeStep, skip(admission+"Admission.isSigned", pass)),

		of("admission 5", wholeStep, skip(isOwn, pass)),
		of("admission 5", "`provider.url` is there",
			never(isOwn, `provider == ""`)).
			redundantSince("an empty URL has no origin, which the next check refuses"),
		of("admission 5", "the provider is the entry's origin", never(isOwn, "named != rule.At.Origin")),
		of("admission 5", "or else the entry's `provider`", swap(isOwn, "named != rule.Provider", `rule.Provider == ""`)),
		of("admission 5", "`agentUrl` is the agent asked for", never(isOwn, "claimed.Agent() != a.Route.Identity")),
		of("admission 5", "a relayed card has `agentUrl`", never(isOwn, "a.Route.Relayed()")),
		of("admission 5", "under `provider`, an interface at home", never(isOwn, `rule.Provider != ""`)),
		of("admission 5", "all this holds of what was signed", swap(signature, "a.isOwn()", "nil")),

		of("admission 6", "the signature verifies", always(admission+"cardSignature.verify", "s.VerifiesJWK(key, input)")),
		of("admission 6", "the key is for this `alg`", always(jws+"Signature.VerifiesJWK", "key.Algorithm == s.Alg")),
		of("admission 6", "no critical header", never(jws+"Parse", `s.Header["crit"] != nil`)),
		of("admission 6", "a pin excludes other keys", never(policy+"Rule.KeyURLs", "r.CardKeys != nil")),
		of("admission 6", "`jku` is under the entry", skip(policy+"Rule.MayHoldKeys", "return true")),
		of("admission 6", "`jku` doesn't redirect out of it", always(resolver+"Fetcher.fetchKeys", "rule.MayHoldKeys(at)")),
		of("admission 6", "`securityDigest` matches", never(signature, "found != want")),
		of("admission 6", "a relayed card has `securityDigest`", never(signature, "a.Route.Relayed()")),
		of("admission 6", "only what was signed is admitted",
			swap(admission+"Admission.readSigned", "a.Signer.payload.Bytes", "a.Served")).
			in(play("signature leaves out", "admission")),

		of("admission 7", wholeStep, skip(admission+"Admission.isDated", pass)),
		of("admission 7", "no waiver through a relay", never(admission+"Admission.isDated", "a.Route.Relayed()")),
		of("admission 8", wholeStep, skip(admission+"Admission.isNotFromFuture", pass)),
		of("admission 9", "the age", never(isCurrent, "a.Now.Sub(a.IssuedAt) > most")),
		of("admission 9", "the relay's limit", never(admission+"Admission.ageLimit", "relay != nil")),
		of("admission 9", "the entry's limit, through a relay",
			always(admission+"Admission.ageLimit", "relay.MaxAge < a.Route.Rule.MaxCardAge")),
		of("admission 9", "`expires`", always(isCurrent, "a.Now.Before(a.Expires)")),
		of("admission 10", wholeStep, skip(admission+"Admission.isNotRolledBack", pass)),
		of("admission 10", "no lag through a relay", never(admission+"Admission.isNotRolledBack", "a.Route.Relayed()")),
		of("admission 11", "an interface is on the origin", always(policy+"Route.locate", "rule.owns(at, i.ProtocolBinding)")),
	}
}

func gateMutants() []mutant {
	const (
		header  = gate + "checkHeader"
		revoked = chain + "Key.NotRevoked"
		cleared = chain + "issuerCRLs.whyNotCleared"
		binding = gate + "gate.sealIsForThisTask"
		content = gate + "gate.contentIsSealed"

		declared  = "slices.IndexFunc(g.Card.Keys, func(k *chain.Key) bool { return k.ID == g.Seal.JWS.KeyID })"
		anyKey    = "max(0, " + declared + ")"
		unchecked = "g.artifacts = g.claim.Artifacts.Artifacts(); return nil"
		leafOnly  = "k.Chain().Links[:min(1, len(k.Chain().Links))]"
		asItStood = "return append(slices.Clone(c.Links), c.Links[0]), nil"
	)
	return []mutant{
		of("gate 1", wholeStep, skip(gate+"gate.declaresKey", pass)),
		of("gate 2", wholeStep, skip(gate+"gate.hasSeal", pass)),
		of("gate 3", "the seal is strict JSON",
			swap(gate+"Seal.readClaims", "jsonval.NewReader(…", "jsonval.NewReader(s.JWS.Payload, false, maxDepth)")),
		of("gate 3", "`typ`", never(header, "typ != want")),
		of("gate 3", "`alg` is allowed", always(header, "slices.Contains(algs, s.Alg)")),
		of("gate 3", "`kid` is there", never(header, `s.KeyID == ""`)),
		of("gate 3", "no other header member", never(header, `name != "alg"`)),
		of("gate 3", "`createdAt` is there", never(gate+"parseSeal", `s.CreatedAt == ""`)),
		of("gate 3", "`createdAt` is a time",
			never("internal/trust/check:ParseTime", `t.UnmarshalText([]byte(strings.ToUpper(written))) != nil`)),
		of("gate 3", "distinct artifact ids", never(gate+"parseSeal", "len(s.places) <= i")),
		of("gate 4", "`kid` is declared", swap(gate+"gate.keyIsDeclared", declared, anyKey)),
		of("gate 4", "the card is fetched again", never(resolver+"Judge", "verdict.NeedsNewerCard")),
		of("gate 5", "`iss` is the key's", never(gate+"gate.issuerMatches", "g.Seal.Issuer != g.Key.Issuer")),
		of("gate 5", "the issuer is pinned", skip(chain+"Key.IssuerIsAllowed", pass)),
		of("gate 6", "not from the future", never(gate+"gate.sealIsTimely", "created.After(latest)")),
		of("gate 6", "not before the request", never(gate+"gate.sealIsTimely", "created.Before(earliest)")),

		of("gate 7", "a link has begun", never(chain+"Key.ValidAt", "t.Before(link.NotBefore)")),
		of("gate 7", "a link has not expired", never(chain+"Key.ValidAt", "t.After(link.NotAfter)")),
		of("gate 7", "links above the leaf", swap(chain+"Key.ValidAt", "k.Chain().Links", leafOnly)),
		of("gate 7", "valid now, if the send's time is unknown",
			never(gate+"gate.chainIsValid", "g.Sent.First.IsZero()")).in(play("^gate 7:", "get")),
		of("gate 8", "`digitalSignature`", never(chain+"Key.MaySign", "link.KeyUsage&x509.KeyUsageDigitalSignature == 0")),
		of("gate 8", "links above the leaf", swap(chain+"Key.MaySign", "k.Chain().Links", leafOnly)),
		of("gate 8", "the leaf is no CA", never(chain+"Key.MaySign", "link.IsCA")),
		of("gate 9", "a path to a root", replace(chain+"Key.path", "return nil, err", asItStood)),
		of("gate 9", "the links' order", replace(chain+"Key.path", `return nil, errors.New("its links…`, asItStood)),
		of("gate 10", wholeStep, skip(gate+"gate.leafNamesIssuer", pass)),
		of("gate 11", "the deny list", never(revoked, "k.anchors.Revoked[c.Fingerprints[i]]")),
		of("gate 11", "a denied root", never(revoked, "k.anchors.Revoked[Fingerprint(w.root)]")),
		of("gate 11", "the CRLs", never(revoked, "crl.serials[link.SerialNumber.Text(16)]")),
		of("gate 11", "a name has many spellings", swap(chain+"findCRLs", "append(found.signed, crl)",
			"slices.DeleteFunc(append(found.signed, crl), "+
				"func(l *CRL) bool { return !bytes.Equal(l.RawIssuer, issuer.RawSubject) })")),
		of("gate 11", "a CRL is current", never(cleared, "now.After(crl.NextUpdate)")),
		of("gate 11", "a CRL predates the link's expiry", never(cleared, "crl.mayHaveDropped(link)")),
		of("gate 11", "a CRL is its issuer's", never(cleared, "c.flaw != nil")),
		of("gate 11", "an unusable CRL gives no verdict", never(resolver+"Judge", "refusal.Code == trust.CRLUnusable")),
		of("gate 12", wholeStep, skip(gate+"gate.signatureVerifies", pass)),
		of("gate 12", "an RSA key's size", always(jws+"Signature.Verifies", "key.N.BitLen() >= pki.MinRSABits")),

		of("gate 13", "`agent`", always(binding, "i.URL == s.Agent")),
		of("gate 13", "`tenant`", never(binding, "s.Tenant != sent.Tenant")).
			in(play("^gate 13:.*other tenant", "blocking")),
		of("gate 13", "`agent` and `tenant` are one interface", always(binding, "i.Tenant == s.Tenant")),
		of("gate 13", "`taskId` is the result's", never(binding, "s.TaskID != string(claim.TaskID)")),
		of("gate 13", "`taskId` is the one sent", never(binding, "differs(s.TaskID, string(sent.TaskID))")),
		of("gate 13", "`contextId` is the result's", never(binding, "s.ContextID != claim.ContextID")),
		of("gate 13", "`contextId` is the one sent", never(binding, "differs(s.ContextID, sent.ContextID)")),
		of("gate 13", "`requests`", never(binding, "!answered")),
		of("gate 13", "no message ran twice", never(binding, "len(ran) < len(s.Requests)")).in(play("^gate 13:.*twice", "get")),
		of("gate 13", "no request is left out", replace(gate+"Sent.matchEnd", "return 0, false", "")),
		of("gate 13", "no request is added", always(gate+"Sent.answeredBy", "left == 0")),

		of("gate 14", wholeStep, skip(content, unchecked)),
		of("gate 14", "the artifacts can be hashed",
			replace(content, `return mismatch("the result can't…`, unchecked)).
			in(play("^digests:.*beside", "blocking")),
		of("gate 14", "no artifact is added", replace(content, `return mismatch("the result has…`, "continue")),
		of("gate 14", "no artifact comes twice",
			never(content, "g.artifacts[place] != nil")).in(play("^gate 14:.*twice", "stream")),
		of("gate 14", "an artifact's digest", never(content, "sum != g.Seal.Artifacts[place].Digest")),
		of("gate 14", "no artifact is missing", replace(content, `return mismatch("the result lacks…`,
			"g.artifacts = slices.DeleteFunc(g.artifacts, func(a *a2a.Artifact) bool { return a == nil })")),
		of("gate 14", "the final message can be hashed", replace(content, `return mismatch("the final message can't…`, "")),
		of("gate 14", "the final message's digest", never(content, "message != g.Seal.Message")),
	}
}
