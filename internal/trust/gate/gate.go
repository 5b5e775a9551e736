package gate

import (
	"slices"
	"strings"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/internal/digest"
	"github.com/a2agate/a2agate/internal/profile"
	"github.com/a2agate/a2agate/internal/trust/admission"
	"github.com/a2agate/a2agate/internal/trust/chain"
	"github.com/a2agate/a2agate/internal/trust/check"
)

// gate is one claim on its way through the steps.
type gate struct {
	Verdict
	claim     Claim
	artifacts []*a2a.Artifact // in the seal's order, from step 14
}

// Judge is the gate, at all three levels. The card must be inside its window.
func Judge(card *admission.Card, claim Claim, sent Sent, now time.Time) Verdict {
	g := &gate{claim: claim}
	g.Grounds = Grounds{Card: card, Sent: sent, JudgedAt: now}
	return g.conclude(g.decide())
}

// decide runs the profile's table, of which the first failure is the verdict.
func (g *gate) decide() *check.Failure {
	switch level := g.Card.Level(); {
	case !level.AtLeast(g.Sent.Require):
		return check.AssuranceTooLow.Because("the agent's entry checks less than this call requires").
			Comparing(check.Quote(g.Sent.Require), check.Quote(level)).
			Fix(`raise the entry's "verify", or call another agent`)
	case level != check.Artifacts || g.claim.Question != "" && !g.Card.SealsQuestions:
		g.artifacts = g.claim.Artifacts.Artifacts()
		return nil
	}
	if refusal := g.verifySeal(); refusal != nil {
		return refusal
	}
	if refusal := g.contentIsSealed(); refusal != nil { // 14
		return refusal
	}
	return g.chainIsCleared()
}

func (g *gate) verifySeal() *check.Failure {
	for _, step := range [...]func() *check.Failure{
		g.declaresKey,       // 1
		g.hasSeal,           // 2
		g.sealParses,        // 3
		g.keyIsDeclared,     // 4
		g.issuerMatches,     // 5
		g.sealIsTimely,      // 6
		g.chainIsValid,      // 7
		g.chainMaySign,      // 8
		g.chainReachesRoot,  // 9
		g.leafNamesIssuer,   // 10
		g.chainIsNotRevoked, // 11
		g.signatureVerifies, // 12
		g.sealIsForThisTask, // 13
	} {
		if refusal := step(); refusal != nil {
			return refusal
		}
	}
	return nil
}

const reportHint = "treat the result as forged, and tell the provider"

func (g *gate) declaresKey() *check.Failure { return DeclaresKey(g.Card.Keys) }

// DeclaresKey is step 1, which needs no result.
func DeclaresKey(keys []*chain.Key) *check.Failure {
	if len(keys) == 0 {
		return check.SigningUndeclared.Because("the card declares no key that seals results").
			Fix(`ask the provider to sign them, or waive the seal with "verify: card"`)
	}
	return nil
}

// sealForm returns what is claimed, where its seal is, and the seal's typ. Neither
// kind of seal passes for the other.
func (g *gate) sealForm() (what, key, typ string) {
	if g.claim.Question != "" {
		return "question", profile.QuestionKey, profile.QuestionType
	}
	return "result", profile.SealKey, profile.SealType
}

func (g *gate) hasSeal() *check.Failure {
	if what, key, _ := g.sealForm(); g.claim.Metadata[key] == nil {
		g.NeedsNewerCard = g.claim.Question != "" // which may no longer promise one
		return check.SealMissing.Because("the " + what + " has no seal under the metadata key " + key).
			Fix("the agent didn't seal it, or something on the way dropped the metadata")
	}
	return nil
}

func (g *gate) sealParses() *check.Failure {
	_, key, typ := g.sealForm()
	compact, _ := g.claim.Metadata[key].(string)
	var err error
	if g.Seal, err = parseSeal(compact, typ, g.Card.Limits.JSONDepth); err != nil {
		// The cause is only quoted: a seal past a limit is still a refusal.
		return check.SealMalformed.Because("the seal can't be read: " + err.Error()).
			Fix("the provider's signer must follow the signing profile")
	}
	return nil
}

func (g *gate) keyIsDeclared() *check.Failure {
	i := slices.IndexFunc(g.Card.Keys, func(k *chain.Key) bool { return k.ID == g.Seal.JWS.KeyID })
	if i < 0 {
		g.NeedsNewerCard = true
		return check.SignerMismatch.Because("the card doesn't declare the seal's key " + check.Quote(g.Seal.JWS.KeyID)).
			Fix(reportHint)
	}
	g.Key = g.Card.Keys[i]
	return nil
}

func (g *gate) issuerMatches() *check.Failure {
	if g.Seal.Issuer != g.Key.Issuer {
		return check.SignerMismatch.Because("the seal's issuer is not its key's").
			Comparing(check.Quote(g.Key.Issuer), check.Quote(g.Seal.Issuer)).
			Fix(reportHint)
	}
	return g.Key.IssuerIsAllowed()
}

func (g *gate) sealIsTimely() *check.Failure {
	const hint = "check this machine's clock and the agent's"
	created, skew := g.Seal.SealedAt, g.Card.Skew
	if latest := g.JudgedAt.Add(skew); created.After(latest) {
		return check.SealTimeInvalid.Because("the seal is dated in the future").
			Comparing("a createdAt up to "+check.Stamp(latest), check.Stamp(created)).
			Fix(hint)
	}
	if earliest := g.Sent.First.Add(-skew); !g.Sent.First.IsZero() && created.Before(earliest) {
		return check.SealTimeInvalid.Because("the seal is dated before the request").
			Comparing("a createdAt from "+check.Stamp(earliest), check.Stamp(created)).
			Fix(hint)
	}
	return nil
}

func (g *gate) chainIsValid() *check.Failure {
	refusal := g.Key.ValidAt(g.Seal.SealedAt)
	if refusal == nil && g.Sent.First.IsZero() { // nothing else stops an expired key from backdating
		return g.Key.ValidAt(g.JudgedAt)
	}
	return refusal
}

func (g *gate) chainMaySign() *check.Failure { return g.Key.MaySign() }

func (g *gate) chainReachesRoot() *check.Failure { return g.Key.ReachesRoot(g.Seal.SealedAt) }

func (g *gate) leafNamesIssuer() *check.Failure { return g.Key.NamesIssuer() }

func (g *gate) chainIsNotRevoked() *check.Failure { return g.Key.NotRevoked(g.Seal.SealedAt) }

// chainIsCleared ends step 11. It runs after all the steps that refuse, so that a
// stale file of ours never shields a forgery.
func (g *gate) chainIsCleared() *check.Failure { return g.Key.IsCleared(g.Seal.SealedAt, g.JudgedAt) }

func (g *gate) signatureVerifies() *check.Failure {
	if !g.Seal.JWS.Verifies(g.Key.Chain().Links[0].PublicKey, g.Seal.JWS.Input) {
		return check.SignatureInvalid.Becausef("the seal is not a valid %s signature by the certified key %s",
			g.Seal.JWS.Alg, check.Quote(g.Key.ID)).Fix(reportHint)
	}
	return nil
}

func (g *gate) sealIsForThisTask() *check.Failure {
	s, claim, sent := g.Seal, g.claim, g.Sent
	mismatch := func(what, expected, found string) *check.Failure {
		return check.BindingMismatch.Because("the seal is for another "+what).
			Comparing(expected, check.Quote(found)).
			Fix(reportHint)
	}
	// No request's digest covers its ids, so even a direct reply must repeat them:
	// otherwise a gateway could have a message answered out of its context.
	differs := func(sealed, sent string) bool { return sent != "" && sealed != sent }
	listed := g.Card.Kept.Listed
	atURL := func(i a2a.AgentInterface) bool { return i.URL == s.Agent && i.URL != "" }
	ran := make(map[string]bool, len(s.Requests))
	for _, sum := range s.Requests {
		ran[sum] = true
	}
	answered, unknown := sent.answeredBy(s.Requests)
	old := claim.Question != "" && sent.isOldQuestion(s.Requests, ran)
	switch {
	case !slices.ContainsFunc(listed, atURL):
		g.NeedsNewerCard = true
		return mismatch("agent", "an interface such as "+check.QuoteURL(listed[0].URL), check.Shown(s.Agent))
	case s.Tenant != sent.Tenant:
		return mismatch("tenant", check.Quote(sent.Tenant), s.Tenant)
	case !slices.ContainsFunc(listed, func(i a2a.AgentInterface) bool { return atURL(i) && i.Tenant == s.Tenant }):
		g.NeedsNewerCard = true
		return mismatch("tenant", "one that the card gives for "+check.QuoteURL(s.Agent), s.Tenant)
	case s.TaskID != string(claim.TaskID):
		return mismatch("task", check.Quote(claim.TaskID), s.TaskID)
	case differs(s.TaskID, string(sent.TaskID)):
		return mismatch("task", check.Quote(sent.TaskID), s.TaskID)
	case s.ContextID != claim.ContextID:
		return mismatch("context", check.Quote(claim.ContextID), s.ContextID)
	case differs(s.ContextID, sent.ContextID):
		return mismatch("context", check.Quote(sent.ContextID), s.ContextID)
	case claim.Question != "" && s.State != claim.Question:
		return mismatch("state", check.Quote(claim.Question), s.State)
	case len(ran) < len(s.Requests):
		return check.BindingMismatch.Because("the agent ran one of the task's messages twice").
			Fix("something on the way repeated it: check what the second run did, and have the provider offer " + profile.OnceURI)
	case !answered && !old:
		var digests []string
		for _, request := range sent.Requests {
			digests = append(digests, request.Digest)
		}
		return mismatch("request", check.Quote(strings.Join(digests, " ")), strings.Join(s.Requests, " "))
	}
	g.RequestsUnknown, g.OldQuestion = unknown, old
	return nil
}

// contentIsSealed hashes the very content that the result will hold.
func (g *gate) contentIsSealed() *check.Failure {
	mismatch := func(message, expected, found string) *check.Failure {
		return check.DigestMismatch.Because(message).
			Comparing(expected, found).
			Fix("it changed after it was sealed: " + reportHint)
	}
	if g.claim.Question == "" { // a question's seal covers its message alone
		g.artifacts = make([]*a2a.Artifact, len(g.Seal.Artifacts))
	}
	for _, artifact := range g.claim.Artifacts.Artifacts() {
		place, listed := g.Seal.places[string(artifact.ID)]
		sum, err := digest.Artifact(artifact)
		switch {
		case err != nil:
			return mismatch("the result can't be hashed: artifact "+check.Quote(artifact.ID)+": "+err.Error(), "", "")
		case !listed || g.artifacts[place] != nil:
			return mismatch("the result has an artifact "+check.Quote(artifact.ID)+" that the seal doesn't list", "", "")
		case sum != g.Seal.Artifacts[place].Digest:
			return mismatch("the artifact "+check.Quote(artifact.ID)+" is not the sealed one",
				check.Quote(g.Seal.Artifacts[place].Digest), check.Quote(sum))
		}
		g.artifacts[place] = artifact
	}
	if place := slices.Index(g.artifacts, nil); place >= 0 {
		return mismatch("the result lacks the sealed artifact "+check.Quote(g.Seal.Artifacts[place].ID), "", "")
	}
	var message string
	if g.claim.Message != nil {
		var err error
		if message, err = digest.Message(g.claim.Message); err != nil {
			return mismatch("the final message can't be hashed: "+err.Error(), "", "")
		}
	}
	if what, _, _ := g.sealForm(); message != g.Seal.Message {
		return mismatch("the "+what+"'s message is not the sealed one", check.Quote(g.Seal.Message), check.Quote(message))
	}
	return nil
}
