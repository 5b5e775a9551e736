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
	return slices.Concat(admissionMutants(), gateMutants(), invariantMutants(), followerMutants())
}

const (
	wholeStep = "the whole step"
	pass      = "return nil"
)

func admissionMutants() []mutant {
	const (
		isOwn     = "trust:admission.isOwn"
		signature = "trust:admission.signatureVerifies"
		isCurrent = "trust:admission.isCurrent"
	)
	return []mutant{
		of("admission 1", "the URL has an entry", replace("trust:Policy.route", "route.rule = p.match(asked.agent())", "for _, r := range p.agents { route.rule = r }")),
		of("admission 2", "no redirect leaves the origin", never("internal/origin:CheckRedirect", "e.From != e.To")),
		of("admission 3", "the card is strict JSON", swap("internal/jsonval:Parse", "true", "false")),
		of("admission 3", "the extension comes once", replace("internal/agentcard:Declaration", `return d, errors.New("it lists…`, "")),
		of("admission 3", "distinct key ids", replace("internal/agentcard:Declaration", `return d, fmt.Errorf("it declares…`, "")),
		of("admission 3", "the extension's values have their types", never("trust:admission.read", "a.declared.Flaw != nil")),
		of("admission 4", wholeStep, skip("trust:admission.isSigned", pass)),

		of("admission 5", wholeStep, skip(isOwn, pass)),
		of("admission 5", "`provider.url` is there", never(isOwn, `provider == ""`)).redundantSince("an empty URL has no origin, which the next check refuses"),
		of("admission 5", "the provider is the entry's origin", never(isOwn, "named != rule.at.origin")),
		of("admission 5", "or else the entry's `provider`", swap(isOwn, "named != rule.provider", `rule.provider == ""`)),
		of("admission 5", "`agentUrl` is the agent asked for", never(isOwn, "claimed.agent() != a.route.identity")),
		of("admission 5", "a relayed card has `agentUrl`", never(isOwn, "a.route.Relayed()")),
		of("admission 5", "under `provider`, an interface at home", never(isOwn, `rule.provider != ""`)),
		of("admission 5", "all this holds of what was signed", swap(signature, "a.isOwn()", "nil")),

		of("admission 6", "the signature verifies", always("trust:cardSignature.verify", "verifies(key.Key, s.alg, input, s.bytes)")),
		of("admission 6", "the key is for this `alg`", always("trust:cardSignature.verify", "key.Algorithm == s.alg")),
		of("admission 6", "no critical header", never("trust:readCardSignature", `members["crit"] != nil`)),
		of("admission 6", "a pin excludes other keys", never("trust:rule.keyURLs", "r.cardKeys != nil")),
		of("admission 6", "`jku` is under the entry", skip("trust:rule.mayHoldKeys", "return true")),
		of("admission 6", "`jku` doesn't redirect out of it", always("trust:Lookup.fetchKeys", "l.Route.rule.mayHoldKeys(at)")),
		of("admission 6", "`securityDigest` matches", never(signature, "found != want")),
		of("admission 6", "a relayed card has `securityDigest`", never(signature, "a.route.Relayed()")),
		of("admission 6", "only what was signed is admitted", swap("trust:admission.readSigned", "a.signer.payload.Bytes", "a.served")).in(play("signature leaves out", "admission")),

		of("admission 7", wholeStep, skip("trust:admission.isDated", pass)),
		of("admission 7", "no waiver through a relay", never("trust:admission.isDated", "a.route.Relayed()")),
		of("admission 8", wholeStep, skip("trust:admission.isNotFromFuture", pass)),
		of("admission 9", "the age", never(isCurrent, "a.now.Sub(a.issuedAt) > most")),
		of("admission 9", "the relay's limit", never("trust:admission.maxAge", "relay != nil")),
		of("admission 9", "the entry's limit, through a relay", always("trust:admission.maxAge", "relay.maxAge < a.route.rule.maxCardAge")),
		of("admission 9", "`expires`", always(isCurrent, "a.now.Before(a.expires)")),
		of("admission 10", wholeStep, skip("trust:admission.isNotRolledBack", pass)),
		of("admission 10", "no lag through a relay", never("trust:admission.isNotRolledBack", "a.route.Relayed()")),
		of("admission 11", "an interface is on the origin", always("trust:Route.locate", "rule.owns(at, i.ProtocolBinding)")),
	}
}

func gateMutants() []mutant {
	const (
		header  = "trust:seal.readHeader"
		revoked = "trust:signingKey.notRevoked"
		cleared = "trust:issuerCRLs.whyNotCleared"
		binding = "trust:gate.sealIsForThisTask"
		content = "trust:gate.contentIsSealed"

		anyKey    = "func() (k *signingKey) { for _, k = range g.card.keys { if k.id == g.seal.kid { break } }; return k }()"
		leafOnly  = "k.chain().links[:min(1, len(k.chain().links))]"
		asItStood = "return append(slices.Clone(c.links), c.links[0]), nil"
	)
	return []mutant{
		of("gate 1", wholeStep, skip("trust:gate.declaresKey", pass)),
		of("gate 2", wholeStep, skip("trust:gate.hasSeal", pass)),
		of("gate 3", "the seal is strict JSON", swap("trust:readSegment", "true", "false")),
		of("gate 3", "`typ`", never(header, "typ != profile.SealType")),
		of("gate 3", "`alg` is allowed", replace(header, `r.Fail(fmt.Errorf("expected the alg…`, "")),
		of("gate 3", "`kid` is there", never(header, `s.kid == ""`)),
		of("gate 3", "no other header member", replace(header, `r.Fail(fmt.Errorf("expected only…`, "r.Skip()")),
		of("gate 3", "`createdAt` is there", never("trust:parseSeal", `s.CreatedAt == ""`)),
		of("gate 3", "`createdAt` is a time", never("trust:parseTime", `t.UnmarshalText([]byte(strings.ToUpper(written))) != nil`)),
		of("gate 3", "distinct artifact ids", never("trust:parseSeal", "len(s.listed) <= i")),
		of("gate 4", "`kid` is declared", swap("trust:gate.keyIsDeclared", "g.card.keys[g.seal.kid]", anyKey)),
		of("gate 4", "the card is fetched again", never("trust:Judge", "g.cardIsBehind")),
		of("gate 5", "`iss` is the key's", never("trust:gate.issuerMatches", "g.seal.Issuer != g.key.issuer")),
		of("gate 5", "the issuer is pinned", skip("trust:signingKey.issuerIsAllowed", pass)),
		of("gate 6", "not from the future", never("trust:gate.sealIsTimely", "created.After(latest)")),
		of("gate 6", "not before the request", never("trust:gate.sealIsTimely", "created.Before(earliest)")),

		of("gate 7", "a link has begun", never("trust:signingKey.validAt", "t.Before(link.NotBefore)")),
		of("gate 7", "a link has not expired", never("trust:signingKey.validAt", "t.After(link.NotAfter)")),
		of("gate 7", "links above the leaf", swap("trust:signingKey.validAt", "k.chain().links", leafOnly)),
		of("gate 7", "valid now, if the send's time is unknown", never("trust:gate.chainIsValid", "g.sent.First.IsZero()")).in(play("^gate 7:", "get")),
		of("gate 8", "`digitalSignature`", never("trust:signingKey.maySign", "link.KeyUsage&x509.KeyUsageDigitalSignature == 0")),
		of("gate 8", "links above the leaf", swap("trust:signingKey.maySign", "k.chain().links", leafOnly)),
		of("gate 8", "the leaf is no CA", never("trust:signingKey.maySign", "link.IsCA")),
		of("gate 9", "a path to a root", replace("trust:signingKey.path", "return nil, err", asItStood)),
		of("gate 9", "the links' order", replace("trust:signingKey.path", `return nil, errors.New("its links…`, asItStood)),
		of("gate 10", wholeStep, skip("trust:gate.leafNamesIssuer", pass)),
		of("gate 11", "the deny list", never(revoked, "k.rule.revoked[c.fingerprints[i]]")),
		of("gate 11", "a denied root", never(revoked, "k.rule.revoked[Fingerprint(w.root)]")),
		of("gate 11", "the CRLs", never(revoked, "crl.serials[link.SerialNumber.Text(16)]")),
		of("gate 11", "a name has many spellings", swap("trust:findCRLs", "append(found.signed, crl)",
			"slices.DeleteFunc(append(found.signed, crl), "+
				"func(l *revocationList) bool { return !bytes.Equal(l.RawIssuer, issuer.RawSubject) })")),
		of("gate 11", "a CRL is current", never(cleared, "now.After(crl.NextUpdate)")),
		of("gate 11", "a CRL predates the link's expiry", never(cleared, "crl.mayHaveDropped(link)")),
		of("gate 11", "a CRL is its issuer's", never(cleared, "c.flaw != nil")),
		of("gate 11", "an unusable CRL gives no verdict", never("trust:Judge", "failure.Code == CRLUnusable")),
		of("gate 12", wholeStep, skip("trust:gate.signatureVerifies", pass)),
		of("gate 12", "an RSA key's size", always("trust:verifies", "key.N.BitLen() >= pki.MinRSABits")),

		of("gate 13", "`agent`", always(binding, "i.URL == s.Agent")),
		of("gate 13", "`tenant`", never(binding, "s.Tenant != sent.Tenant")).
			in(play("^gate 13:.*other tenant", "blocking")),
		of("gate 13", "`agent` and `tenant` are one interface", always(binding, "i.Tenant == s.Tenant")),
		of("gate 13", "`taskId` is the result's", never(binding, "s.TaskID != string(claim.TaskID)")),
		of("gate 13", "`taskId` is the one sent", never(binding, "differs(s.TaskID, string(sent.TaskID))")),
		of("gate 13", "`contextId` is the result's", never(binding, "s.ContextID != claim.ContextID")),
		of("gate 13", "`contextId` is the one sent", never(binding, "differs(s.ContextID, sent.ContextID)")),
		of("gate 13", "`requests`", never(binding, "!answered")),
		of("gate 13", "no request is left out", replace("trust:Sent.answeredBy", "return false, false", "")),
		of("gate 13", "no request is added", always("trust:Sent.answeredBy", "left == 0")),

		of("gate 14", wholeStep, skip(content, "g.artifacts = g.claim.Artifacts.Artifacts(); return nil")),
		of("gate 14", "the artifacts can be hashed", replace(content, `return mismatch("the result can't…`, pass)).in(play("^digests:.*beside", "blocking")),
		of("gate 14", "no artifact is added", replace(content, `return mismatch("the result has…`, "continue")),
		of("gate 14", "no artifact comes twice", never(content, "g.artifacts[place] != nil")).in(play("^gate 14:.*twice", "stream")),
		of("gate 14", "an artifact's digest", never(content, "digests[i] != g.seal.Artifacts[place].Digest")),
		of("gate 14", "no artifact is missing", replace(content, `return mismatch("the result lacks…`,
			"g.artifacts = slices.DeleteFunc(g.artifacts, func(a *a2a.Artifact) bool { return a == nil })")),
		of("gate 14", "the final message can be hashed", replace(content, `return mismatch("the final message can't…`, "")),
		of("gate 14", "the final message's digest", never(content, "message != g.seal.Message")),
	}
}
