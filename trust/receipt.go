package trust

import (
	"crypto"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/internal/clone"
	"github.com/a2agate/a2agate/internal/digest"
	"github.com/a2agate/a2agate/internal/trust/check"
	"github.com/a2agate/a2agate/internal/trust/policy"
	"github.com/a2agate/a2agate/internal/trust/receipt"
)

// ReceiptOptions choose what a receipt holds.
type ReceiptOptions struct {
	// DigestsOnly leaves out the requests and the result. The seal still has
	// their digests.
	DigestsOnly bool
	// Countersigner, if set, signs the whole receipt as its recorder.
	Countersigner crypto.Signer
}

// VerifyOptions adjust [VerifyReceipt]. The zero value holds the defaults.
type VerifyOptions struct {
	// Recorders, if any, demand a countersignature by one of these keys.
	Recorders []crypto.PublicKey
	// Limits are as for a client. A receipt may be twice as large as Limits.TaskBytes.
	Limits Limits
	// Skew is the allowed difference between clocks: a minute if zero, and none if negative.
	Skew time.Duration
	// Now is the clock.
	Now func() time.Time
}

// VerifyReceipt runs admission and the gate on a receipt, offline, as of the
// time of its verdict. All trust comes from p, whose revocations apply
// whenever they were made. The error is an [*Error].
//
// Without pinned card keys nothing offline vouches for the card. The receipt
// can still pass, on its seal, and the [Proof] says what that leaves unproved.
func VerifyReceipt(p *Policy, file []byte, options VerifyOptions) (*Proof, error) {
	verifier := receipt.Verifier{
		Settings: check.NewSettings(check.Limits(options.Limits.WithDefaults()), options.Skew),
		Policy:   (*policy.Policy)(p), Recorders: options.Recorders, Now: time.Now(),
	}
	if options.Now != nil {
		verifier.Now = options.Now()
	}
	found, f := verifier.Verify(file)
	if f != nil {
		refusal := &Error{
			Code: Code(f.Code), Agent: f.Agent, KeyID: f.KeyID, Message: f.Message,
			Expected: f.Expected, Found: f.Found, Hint: f.Hint, Option: f.Option, Err: f.Err,
		}
		if found.Seal != nil {
			refusal.TaskID = a2a.TaskID(found.Seal.TaskID)
		}
		return nil, refusal
	}
	return newProof(found, len(options.Recorders) > 0), nil
}

func newProof(found receipt.Verified, recorderTrusted bool) *Proof {
	result, seal, g := found.Result, found.Seal, found.Result.Grounds()
	rule := g.Card.Route.Rule
	p := &Proof{
		Provenance: Provenance(g.Card.Provenance),
		CardProved: rule.CardKeys != nil, AgentProved: rule.CardKeys != nil || len(rule.Issuers) > 0,
		Issuer: g.Key.Issuer, KeyID: g.Key.ID, Chain: g.Key.Chain().Fingerprints,
		ResultID: digest.Bytes(seal.JWS.Input), SealHash: seal.Hash(), SealedAt: seal.SealedAt,
		Interface: seal.Agent, Tenant: seal.Tenant, TaskID: result.TaskID(), ContextID: result.ContextID(),
		RequestDigests: seal.Requests, ArtifactDigests: map[a2a.ArtifactID]string{}, MessageDigest: seal.Message,
		HasContent: found.HasContent, Requests: clone.Each(found.Requests, clone.Deep.Message),
		Artifacts: clone.Each(result.Artifacts(), clone.Deep.Artifact), Message: clone.Deep.Message(result.Message()),
		FirstSentAt: g.Sent.First, JudgedAt: g.JudgedAt, Recorder: found.Recorder, RecorderTrusted: recorderTrusted,
		sealHashes: []string{seal.Hash()},
	}
	if twin := seal.JWS.Twin(g.Key.Chain().Links[0].PublicKey); twin != "" {
		p.sealHashes = append(p.sealHashes, digest.Bytes([]byte(twin)))
	}
	for _, artifact := range seal.Artifacts {
		p.ArtifactDigests[a2a.ArtifactID(artifact.ID)] = artifact.Digest
	}
	p.explain()
	return p
}
