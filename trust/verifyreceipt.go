package trust

import (
	"bytes"
	"crypto"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/go-jose/go-jose/v4"
	"github.com/go-json-experiment/json"

	"github.com/a2agate/a2agate/internal/digest"
	"github.com/a2agate/a2agate/internal/jsonval"
	"github.com/a2agate/a2agate/internal/limit"
	"github.com/a2agate/a2agate/internal/profile"
	"github.com/a2agate/a2agate/internal/wire"
)

// VerifyOptions adjust [VerifyReceipt]. The zero value holds the defaults.
type VerifyOptions struct {
	// Recorders, if any, demand a countersignature by one of these keys.
	Recorders []crypto.PublicKey
	// Limits, Skew and Now are as in [Config]. A receipt may be twice as large
	// as Limits.TaskBytes.
	Limits Limits
	Skew   time.Duration
	Now    func() time.Time
}

// VerifyReceipt runs admission and the gate on a receipt, offline, as of the
// time of its verdict. All trust comes from policy, whose revocations apply
// whenever they were made. The error is an [*Error].
//
// Without pinned card keys nothing offline vouches for the card. The receipt
// can still pass, on its seal, and the [Proof] says what that leaves unproved.
func VerifyReceipt(policy *Policy, receipt []byte, options VerifyOptions) (*Proof, error) {
	v := &verification{config: Config{Limits: options.Limits, Skew: options.Skew, Now: options.Now}.withDefaults()}
	if err := v.read(receipt); err != nil {
		return nil, malformedReceipt(err)
	}
	recorder, refusal := v.file.recorder(options.Recorders)
	if refusal != nil {
		return nil, refusal
	}
	card, err := v.admit(policy)
	if err != nil {
		return nil, err
	}
	proof, refusal := v.judge(card)
	if refusal != nil {
		return nil, v.gate.name(refusal)
	}
	proof.Recorder, proof.RecorderTrusted = recorder, len(options.Recorders) > 0
	proof.explain()
	return proof, nil
}

type verification struct {
	config *Config
	file   receiptEnvelope
	record receiptRecord
	gate   gate
}

func malformedReceipt(cause error) *Error {
	return unreadable(ReceiptMalformed, "the receipt", cause, "ask its recorder for the file as it was written")
}

func (v *verification) read(receipt []byte) error {
	if most := v.config.Limits.TaskBytes; int64(len(receipt))/2 > most {
		return &limit.Error{Option: "Limits.TaskBytes", Max: most}
	}
	err := json.Unmarshal(asUTF8(receipt), &v.file, json.RejectUnknownMembers(true))
	switch {
	case v.file.Format == receiptFormat && v.file.Version > receiptVersion:
		return fmt.Errorf("it has version %d, and this release reads version %d", v.file.Version, receiptVersion)
	case err != nil:
		return fmt.Errorf("expected an a2agate receipt: %s", quote(err.Error()))
	case v.file.Format != receiptFormat || v.file.Version != receiptVersion:
		return fmt.Errorf("expected the format %q in version %d, found %s in version %d", receiptFormat, receiptVersion, quote(v.file.Format), v.file.Version)
	}
	if err := json.Unmarshal(v.file.Record, &v.record, json.RejectUnknownMembers(true)); err != nil {
		return fmt.Errorf("its record: %s", quote(err.Error()))
	}
	if judged := v.record.JudgedAt; judged.IsZero() || judged.After(v.config.Now().Add(v.config.Skew)) {
		return fmt.Errorf("expected a judgedAt in the past, found %s", stamp(judged))
	}
	return v.record.Card.Compact()
}

func (v *verification) admit(policy *Policy) (*Card, error) {
	asked, err := parseAddress(v.record.URL)
	if err != nil {
		return nil, malformedReceipt(err)
	}
	asked.query = v.record.QueryDigest
	route, err := policy.route(asked)
	if err != nil {
		return nil, err
	}
	if route.rule.level != VerifyArtifacts {
		return nil, &Error{Code: AssuranceTooLow, Agent: route.agent, Message: "the policy's entry doesn't check seals", Hint: `give it "verify: artifacts" and the provider's roots`}
	}
	// Asked only where no key is pinned. The recorded key can show that the card
	// was damaged since, and nothing else: see Proof.CardProved.
	recorded := &keySet{keys: []jose.JSONWebKey{v.record.CardKey.JSONWebKey}}
	a := &admission{
		route: route, config: v.config, now: v.record.JudgedAt, served: v.record.Card,
		keysAt: func(string, *keySet) (*keySet, error) { return recorded, nil },
	}
	card, err := a.admit()
	if refusal, ok := errors.AsType[*Error](err); ok {
		refusal.Agent = route.agent
	}
	return card, err
}

func (v *verification) judge(card *Card) (*Proof, *Error) {
	g := &v.gate
	*g = gate{card: card, now: v.record.JudgedAt, claim: Claim{Metadata: map[string]any{profile.SealKey: v.record.Seal}}}
	if refusal := g.sealParses(); refusal != nil {
		return nil, refusal
	}
	// A verifier sent nothing, so these are whatever the seal says. The Proof
	// reports them.
	g.claim.TaskID, g.claim.ContextID = a2a.TaskID(g.seal.TaskID), g.seal.ContextID
	g.sent = Sent{Tenant: g.seal.Tenant, First: v.record.FirstSentAt, Joined: true}
	if refusal := g.verifySeal(); refusal != nil {
		return nil, refusal
	}
	if refusal := v.checkResult(); refusal != nil {
		return nil, refusal
	}
	requests, refusal := v.checkRequests()
	if refusal != nil {
		return nil, refusal
	}
	// A receipt has no later verdict to wait for.
	if refusal := g.chainIsCleared(); refusal != nil {
		refusal.Code = KeyRevoked
		return nil, refusal
	}
	return v.proof(requests), nil
}

func (v *verification) decode(event []byte) (a2a.Event, *Error) {
	reply, err := wire.Decoder{Strict: true, MaxDepth: v.config.Limits.JSONDepth}.Decode(event)
	if err != nil {
		return nil, malformedReceipt(err)
	}
	return reply.Event, nil
}

func (v *verification) checkResult() *Error {
	if v.record.Result == nil {
		return nil
	}
	event, refusal := v.decode(v.record.Result)
	if refusal != nil {
		return refusal
	}
	claim := &v.gate.claim
	switch event := event.(type) {
	case *a2a.Task:
		claim.Message, claim.Artifacts = event.Status.Message, new(digest.Assembly)
		claim.Artifacts.Snapshot(event.Artifacts)
	case *a2a.Message:
		claim.Message, claim.Direct = event, true
	}
	if refusal := v.gate.contentIsSealed(); refusal != nil {
		return refusal
	}
	if sealed, err := v.gate.result().encode(); err != nil || !sameJSON(sealed, v.record.Result) {
		return &Error{Code: DigestMismatch, Message: "the receipt's result holds something that the seal doesn't cover", Hint: "ask its recorder for the file as it was written"}
	}
	return nil
}

func (v *verification) checkRequests() (requests []*a2a.Message, _ *Error) {
	left := v.gate.seal.Requests
	for i, recorded := range v.record.Requests {
		event, refusal := v.decode(recorded)
		if refusal != nil {
			return nil, refusal
		}
		place := -1
		message, ok := event.(*a2a.Message)
		if ok {
			if sealed, sum, err := encodeRequest(message); err == nil && sameJSON(sealed, recorded) {
				place = slices.Index(left, sum)
			}
		}
		if place < 0 {
			return nil, &Error{Code: BindingMismatch, Message: fmt.Sprintf("the receipt's request %d is not one that the seal answers", i+1), Hint: "ask its recorder for the file as it was written"}
		}
		requests, left = append(requests, message), left[place+1:]
	}
	return requests, nil
}

// sameJSON lets a receipt be laid out anew, but not say anything new. The decoder
// passes over a member that it doesn't know, and a digest rounds a number to a
// double. A person reading the file would do neither.
func sameJSON(sealed, recorded []byte) bool {
	if jsonval.CheckNumbers(recorded, receiptDepth) != nil {
		return false
	}
	if bytes.Equal(sealed, recorded) {
		return true
	}
	sumA, errA := canonicalDigest(sealed)
	sumB, errB := canonicalDigest(recorded)
	return errA == nil && errB == nil && sumA == sumB
}

func (v *verification) proof(requests []*a2a.Message) *Proof {
	result, seal, rule := v.gate.result(), v.gate.seal, v.gate.card.route.rule
	e := result.Evidence()
	p := &Proof{
		Provenance: e.Provenance, CardProved: rule.cardKeys != nil, AgentProved: rule.cardKeys != nil || len(rule.issuers) > 0,
		Issuer: e.Issuer, KeyID: e.KeyID, Chain: e.Chain, SealHash: e.SealHash, SealedAt: e.SealedAt,
		Interface: seal.Agent, Tenant: seal.Tenant, TaskID: result.taskID, ContextID: result.contextID,
		RequestDigests: seal.Requests, ArtifactDigests: map[a2a.ArtifactID]string{}, MessageDigest: seal.Message,
		HasContent: v.record.Result != nil, Requests: requests, Artifacts: result.artifacts, Message: result.message,
		FirstSentAt: v.record.FirstSentAt, JudgedAt: v.record.JudgedAt,
		ResultID: digest.Bytes(seal.input), sealHashes: seal.hashes(v.gate.key.chain().links[0].PublicKey),
	}
	for _, artifact := range seal.Artifacts {
		p.ArtifactDigests[a2a.ArtifactID(artifact.ID)] = artifact.Digest
	}
	return p
}
