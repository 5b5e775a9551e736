package trust

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/internal/digest"
	"github.com/a2agate/a2agate/internal/profile"
)

// gate is one claim on its way through the profile's steps.
type gate struct {
	card  *Card
	claim Claim
	sent  Sent
	now   time.Time

	seal            *seal
	key             *signingKey
	cardIsBehind    bool            // it lacks the seal's key or interface, which a newer card may have
	requestsUnknown bool            // see Evidence
	artifacts       []*a2a.Artifact // in the seal's order
}

// verify runs the profile's table, of which the first failure is the verdict.
func (g *gate) verify() *Error {
	if refusal := g.verifySeal(); refusal != nil {
		return refusal
	}
	if refusal := g.contentIsSealed(); refusal != nil { // 14
		return refusal
	}
	return g.chainIsCleared()
}

func (g *gate) verifySeal() *Error {
	for _, step := range [...]func(*gate) *Error{
		(*gate).declaresKey,       // 1
		(*gate).hasSeal,           // 2
		(*gate).sealParses,        // 3
		(*gate).keyIsDeclared,     // 4
		(*gate).issuerMatches,     // 5
		(*gate).sealIsTimely,      // 6
		(*gate).chainIsValid,      // 7
		(*gate).chainMaySign,      // 8
		(*gate).chainReachesRoot,  // 9
		(*gate).leafNamesIssuer,   // 10
		(*gate).chainIsNotRevoked, // 11
		(*gate).signatureVerifies, // 12
		(*gate).sealIsForThisTask, // 13
	} {
		if refusal := step(g); refusal != nil {
			return refusal
		}
	}
	return nil
}

const reportHint = "treat the result as forged, and tell the provider"

func (g *gate) declaresKey() *Error {
	if len(g.card.keys) == 0 {
		return undeclared()
	}
	return nil
}

func undeclared() *Error {
	return &Error{Code: SigningUndeclared, Message: "the card declares no key that seals results", Hint: `ask the provider to sign them, or waive the seal with "verify: card"`}
}

func (g *gate) hasSeal() *Error {
	if g.claim.Metadata[profile.SealKey] == nil {
		return &Error{Code: SealMissing, Message: "the result has no seal under the metadata key " + profile.SealKey, Hint: "the agent didn't seal it, or something on the way dropped the metadata"}
	}
	return nil
}

func (g *gate) sealParses() *Error {
	compact, _ := g.claim.Metadata[profile.SealKey].(string)
	var err error
	if g.seal, err = parseSeal(compact, g.card.config.Limits.JSONDepth); err != nil {
		// The cause is only quoted: a seal past a limit is still a refusal.
		return &Error{Code: SealMalformed, Message: "the seal can't be read: " + err.Error(), Hint: "the provider's signer must follow the signing profile"}
	}
	return nil
}

func (g *gate) keyIsDeclared() *Error {
	g.key = g.card.keys[g.seal.kid]
	if g.key == nil {
		g.cardIsBehind = true
		return &Error{Code: SignerMismatch, Message: "the card doesn't declare the seal's key " + quote(g.seal.kid), Hint: reportHint}
	}
	return nil
}

func (g *gate) issuerMatches() *Error {
	if g.seal.Issuer != g.key.issuer {
		return &Error{Code: SignerMismatch, Message: "the seal's issuer is not its key's", Expected: quote(g.key.issuer), Found: quote(g.seal.Issuer), Hint: reportHint}
	}
	return g.key.issuerIsAllowed()
}

func (k *signingKey) issuerIsAllowed() *Error {
	if pinned := k.rule.issuers; len(pinned) > 0 && !slices.ContainsFunc(pinned, k.isIssuer) {
		return &Error{Code: SignerMismatch, Message: "the issuer is not one that the policy pins", Expected: strings.Join(pinned, " or "), Found: quote(k.issuer), Hint: `if the provider confirms the name, add it to "issuers"`}
	}
	return nil
}

func (g *gate) sealIsTimely() *Error {
	const hint = "check this machine's clock and the agent's"
	created, skew := g.seal.createdAt, g.card.config.Skew
	if latest := g.now.Add(skew); created.After(latest) {
		return &Error{Code: SealTimeInvalid, Message: "the seal is dated in the future", Expected: "a createdAt up to " + stamp(latest), Found: stamp(created), Hint: hint}
	}
	if earliest := g.sent.First.Add(-skew); !g.sent.First.IsZero() && created.Before(earliest) {
		return &Error{Code: SealTimeInvalid, Message: "the seal is dated before the request", Expected: "a createdAt from " + stamp(earliest), Found: stamp(created), Hint: hint}
	}
	return nil
}

func (g *gate) chainIsValid() *Error {
	refusal := g.key.validAt(g.seal.createdAt)
	if refusal == nil && g.sent.First.IsZero() { // nothing else stops an expired key from backdating
		return g.key.validAt(g.now)
	}
	return refusal
}

func (g *gate) chainMaySign() *Error { return g.key.maySign() }

func (g *gate) chainReachesRoot() *Error { return g.key.reachesRoot(g.seal.createdAt) }

func (g *gate) leafNamesIssuer() *Error { return g.key.namesIssuer() }

func (g *gate) chainIsNotRevoked() *Error { return g.key.notRevoked(g.seal.createdAt) }

// chainIsCleared ends step 11. It runs after all the steps that refuse, so that a
// stale file of ours never shields a forgery.
func (g *gate) chainIsCleared() *Error { return g.key.isCleared(g.seal.createdAt, g.now) }

func (g *gate) signatureVerifies() *Error {
	if !verifies(g.key.chain().links[0].PublicKey, g.seal.alg, g.seal.input, g.seal.signature) {
		return &Error{Code: SignatureInvalid, Message: fmt.Sprintf("the seal is not a valid %s signature by the certified key %s", g.seal.alg, quote(g.key.id)), Hint: reportHint}
	}
	return nil
}

func (g *gate) sealIsForThisTask() *Error {
	s, claim, sent := g.seal, g.claim, g.sent
	mismatch := func(what, expected, found string) *Error {
		return &Error{Code: BindingMismatch, Message: "the seal is for another " + what, Expected: expected, Found: quote(found), Hint: reportHint}
	}
	// No request's digest covers its ids, so even a direct reply must repeat them:
	// otherwise a gateway could have a message answered out of its context.
	differs := func(sealed, sent string) bool { return sent != "" && sealed != sent }
	listed := g.card.kept.listed
	atURL := func(i a2a.AgentInterface) bool { return i.URL == s.Agent && i.URL != "" }
	answered, unknown := sent.answeredBy(s.Requests)
	switch {
	case !slices.ContainsFunc(listed, atURL):
		g.cardIsBehind = true
		return mismatch("agent", "an interface such as "+quoteURL(listed[0].URL), shown(s.Agent))
	case s.Tenant != sent.Tenant:
		return mismatch("tenant", quote(sent.Tenant), s.Tenant)
	case !slices.ContainsFunc(listed, func(i a2a.AgentInterface) bool { return atURL(i) && i.Tenant == s.Tenant }):
		g.cardIsBehind = true
		return mismatch("tenant", "one that the card gives for "+quoteURL(s.Agent), s.Tenant)
	case s.TaskID != string(claim.TaskID):
		return mismatch("task", quote(claim.TaskID), s.TaskID)
	case differs(s.TaskID, string(sent.TaskID)):
		return mismatch("task", quote(sent.TaskID), s.TaskID)
	case s.ContextID != claim.ContextID:
		return mismatch("context", quote(claim.ContextID), s.ContextID)
	case differs(s.ContextID, sent.ContextID):
		return mismatch("context", quote(sent.ContextID), s.ContextID)
	case !answered:
		var digests []string
		for _, request := range sent.Requests {
			digests = append(digests, request.Digest)
		}
		return mismatch("request", quote(strings.Join(digests, " ")), strings.Join(s.Requests, " "))
	}
	g.requestsUnknown = unknown
	return nil
}

// answeredBy reports whether a seal's list of requests is what was sent and, for
// a task that began elsewhere, whether it answers more than that.
func (s Sent) answeredBy(sealed []string) (answered, unknown bool) {
	// A message that was sent again is listed once, in its first place, and is
	// certain if any of its sends was.
	first, certain := make(map[string]int, len(s.Requests)), make(map[string]bool, len(s.Requests))
	for i, request := range slices.Backward(s.Requests) {
		first[request.Digest] = i
		certain[request.Digest] = certain[request.Digest] || !request.Uncertain
	}
	left := len(sealed)
	for i, request := range slices.Backward(s.Requests) {
		switch {
		case first[request.Digest] != i:
		case left > 0 && sealed[left-1] == request.Digest:
			left--
		case certain[request.Digest]:
			return false, false
		}
	}
	if s.Joined {
		return true, left > 0 || len(sealed) == 0
	}
	// A task that this client began can't be the answer to none of its messages.
	return left == 0 && (len(sealed) > 0 || len(s.Requests) == 0), false
}

func (g *gate) contentIsSealed() *Error {
	mismatch := func(message, expected, found string) *Error {
		return &Error{Code: DigestMismatch, Message: message, Expected: expected, Found: found, Hint: "it changed after it was sealed: " + reportHint}
	}
	digests, err := g.claim.Artifacts.Digests()
	if err != nil {
		return mismatch("the result can't be hashed: "+err.Error(), "", "")
	}
	g.artifacts = make([]*a2a.Artifact, len(g.seal.Artifacts))
	for i, artifact := range g.claim.Artifacts.Artifacts() {
		place, listed := g.seal.listed[string(artifact.ID)]
		switch {
		case !listed || g.artifacts[place] != nil:
			return mismatch("the result has an artifact "+quote(artifact.ID)+" that the seal doesn't list", "", "")
		case digests[i] != g.seal.Artifacts[place].Digest:
			return mismatch("the artifact "+quote(artifact.ID)+" is not the sealed one", quote(g.seal.Artifacts[place].Digest), quote(digests[i]))
		}
		g.artifacts[place] = artifact
	}
	if place := slices.Index(g.artifacts, nil); place >= 0 {
		return mismatch("the result lacks the sealed artifact "+quote(g.seal.Artifacts[place].ID), "", "")
	}
	var message string
	if g.claim.Message != nil {
		if message, err = digest.Message(g.claim.Message); err != nil {
			return mismatch("the final message can't be hashed: "+err.Error(), "", "")
		}
	}
	if message != g.seal.Message {
		return mismatch("the final message is not the sealed one", quote(g.seal.Message), quote(message))
	}
	return nil
}
