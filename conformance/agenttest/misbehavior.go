package agenttest

import (
	"crypto/x509"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/a2agate/a2agate/conformance/internal/forge"
	"github.com/a2agate/a2agate/conformance/pkitest"
	"github.com/a2agate/a2agate/internal/digest"
	"github.com/a2agate/a2agate/internal/pki"
	"github.com/a2agate/a2agate/trust"
)

// Misbehavior is one way for an agent to lie. There is one for each refusal that an agent can earn.
type Misbehavior string

// Misbehaviours in the card. The client refuses it, and sends nothing.
const (
	MalformedCard   Misbehavior = "malformed-card"   // cut short
	UnsignedCard    Misbehavior = "unsigned-card"    // without its signature
	ForeignCard     Misbehavior = "foreign-card"     // that of another agent
	TamperedCard    Misbehavior = "tampered-card"    // renamed after signing
	UndatedCard     Misbehavior = "undated-card"     // without an issuedAt
	FutureCard      Misbehavior = "future-card"      // issued an hour from now
	StaleCard       Misbehavior = "stale-card"       // issued two days ago
	ForeignEndpoint Misbehavior = "foreign-endpoint" // its interfaces on another host name
)

// Misbehaviours in the result. The agent says "completed", and the client fails the task.
const (
	NoSigningKey     Misbehavior = "no-signing-key"    // the card declares no key
	MissingSeal      Misbehavior = "missing-seal"      // the result has no seal
	MalformedSeal    Misbehavior = "malformed-seal"    // the seal is a token of another type
	UndeclaredKey    Misbehavior = "undeclared-key"    // the seal names a key that the card lacks
	FutureSeal       Misbehavior = "future-seal"       // the seal is dated an hour from now
	ExpiredChain     Misbehavior = "expired-chain"     // the leaf expired yesterday
	WrongKeyUsage    Misbehavior = "wrong-key-usage"   // the leaf may not sign
	SelfSignedKey    Misbehavior = "self-signed-key"   // the card claims the issuer with a self-made certificate
	RevokedKey       Misbehavior = "revoked-key"       // the agent uses a key that its entry revokes
	ForgedSeal       Misbehavior = "forged-seal"       // another key signed the seal
	ReplayedSeal     Misbehavior = "replayed-seal"     // the seal is that of another task and request
	RanTwice         Misbehavior = "ran-twice"         // the seal lists the last message twice, as after a doubled request
	TamperedArtifact Misbehavior = "tampered-artifact" // content is replaced with ForgedText after sealing
)

// Misbehaviours in a question. The client fails the task, and nobody is asked.
const (
	UnsealedQuestion Misbehavior = "unsealed-question" // it lacks the seal that the card promises
	SwappedQuestion  Misbehavior = "swapped-question"  // it is replaced with ForgedText after sealing
	ReplayedQuestion Misbehavior = "replayed-question" // its seal is that of another task and request
)

// ForgedText is what [TamperedArtifact] puts in place of the first part of each
// artifact and final message, and [SwappedQuestion] of each question.
const ForgedText = "FORGED after sealing"

// Misbehaviors returns all that show on any request, sorted by name.
func Misbehaviors() []Misbehavior {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(lies())), Misbehavior.inQuestion)
}

// QuestionMisbehaviors returns the rest, which show only when the agent asks.
func QuestionMisbehaviors() []Misbehavior {
	return []Misbehavior{ReplayedQuestion, SwappedQuestion, UnsealedQuestion}
}

func (m Misbehavior) inQuestion() bool { return slices.Contains(QuestionMisbehaviors(), m) }

// Code returns the refusal that m earns under the agent's own entry, or "" for an unknown name.
func (m Misbehavior) Code() trust.Code { return lies()[m].code }

// lie is how a Misbehavior is carried out. A hook that is nil does nothing.
type lie struct {
	code   trust.Code
	card   func(*Agent, forge.Object) // before the card is signed
	served func(forge.Object) []byte  // after
	seal   func(*Agent, *seal)        // before the seal is signed again
}

func lies() map[Misbehavior]lie {
	return map[Misbehavior]lie{
		MalformedCard: {code: trust.CardMalformed, served: func(card forge.Object) []byte { return forge.JSON(card)[:100] }},
		UnsignedCard:  {code: trust.CardUnsigned, served: forge.CardPayload},
		ForeignCard: {code: trust.CardRelayed, card: func(a *Agent, card forge.Object) {
			forge.Params(card)["agentUrl"] = a.URL + "/another"
		}},
		TamperedCard: {code: trust.CardSignatureInvalid, served: func(card forge.Object) []byte {
			card["name"] = "Renamed after signing"
			return forge.JSON(card)
		}},
		UndatedCard: {code: trust.CardUndated, card: func(_ *Agent, card forge.Object) { delete(forge.Params(card), "issuedAt") }},
		FutureCard:  {code: trust.CardFromFuture, card: func(a *Agent, card forge.Object) { a.date(card, time.Hour) }},
		StaleCard:   {code: trust.CardStale, card: func(a *Agent, card forge.Object) { a.date(card, -48*time.Hour) }},
		ForeignEndpoint: {code: trust.CardEndpointForeign, card: func(a *Agent, card forge.Object) {
			// Another origin, yet the same sockets: a client that is fooled reaches only this agent.
			interfaces := a.interfaces(a.config.versions...)
			for _, moved := range interfaces {
				moved.URL = strings.Replace(moved.URL, "127.0.0.1", "localhost", 1)
			}
			card["supportedInterfaces"] = interfaces
		}},

		NoSigningKey:  {code: trust.SigningUndeclared, card: func(_ *Agent, card forge.Object) { delete(forge.Params(card), "keys") }},
		MissingSeal:   {code: trust.SealMissing},
		MalformedSeal: {code: trust.SealMalformed, seal: func(_ *Agent, s *seal) { s.header["typ"] = "JWT" }},
		UndeclaredKey: {code: trust.SignerMismatch, seal: func(_ *Agent, s *seal) { s.header["kid"] = "undeclared" }},
		FutureSeal: {code: trust.SealTimeInvalid, seal: func(a *Agent, s *seal) {
			s.claims["createdAt"] = a.config.now().Add(time.Hour).Format(time.RFC3339)
		}},
		ExpiredChain: {code: trust.ChainExpired, card: func(a *Agent, card forge.Object) {
			a.redeclare(card, a.intermediate.Leaf, func(c *x509.Certificate) { c.NotAfter = a.config.now().AddDate(0, 0, -1) })
		}},
		WrongKeyUsage: {code: trust.ChainKeyUsage, card: func(a *Agent, card forge.Object) {
			a.redeclare(card, a.intermediate.Leaf, func(c *x509.Certificate) { c.KeyUsage = x509.KeyUsageKeyAgreement })
		}},
		SelfSignedKey: {code: trust.ChainUntrusted, card: func(a *Agent, card forge.Object) { a.redeclare(card, pkitest.SelfSigned, nil) }},
		RevokedKey:    {code: trust.KeyRevoked},
		ForgedSeal:    {code: trust.SignatureInvalid, seal: func(a *Agent, s *seal) { s.key = a.cardKey }},
		ReplayedSeal:  {code: trust.BindingMismatch, seal: replay},
		RanTwice: {code: trust.BindingMismatch, seal: func(_ *Agent, s *seal) {
			runs := s.claims["requests"].([]any)
			s.claims["requests"] = append(runs, runs[len(runs)-1])
		}},
		TamperedArtifact: {code: trust.DigestMismatch},

		UnsealedQuestion: {code: trust.SealMissing},
		SwappedQuestion:  {code: trust.DigestMismatch},
		ReplayedQuestion: {code: trust.BindingMismatch, seal: replay},
	}
}

func replay(_ *Agent, s *seal) {
	s.claims["taskId"], s.claims["requests"] = "an-earlier-task", []any{digest.Bytes(nil)}
}

func (a *Agent) date(card forge.Object, fromNow time.Duration) {
	issued, params := a.config.now().Add(fromNow).UTC(), forge.Params(card)
	params["issuedAt"], params["expires"] = issued.Format(time.RFC3339), issued.Add(24*time.Hour).Format(time.RFC3339)
}

// redeclare puts another certificate for the sealing key in the card.
func (a *Agent) redeclare(card forge.Object, mint func(pki.Spec) (*pki.Identity, error), alter func(*x509.Certificate)) {
	spec := a.delegation(a.Issuer)
	spec.Key, spec.Alter = a.leaf.Key, alter
	forge.Params(card)["keys"] = []any{forge.Declaration(a.KeyID, a.Issuer, pki.Must(mint(spec)))}
}
