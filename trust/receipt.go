package trust

import (
	"crypto"
	"fmt"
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
		Settings: check.NewSettings(check.Limits(options.Limits).WithDefaults(), options.Skew),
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

// Proof is what a receipt was found to show. It is a report on the past, and no
// verdict on a live task.
type Proof struct {
	// Provenance is as the recorder gives it. AgentProved says whether more
	// than that ties the result to Agent.
	Provenance
	AgentProved bool
	// CardProved reports that the card is signed by a key that the verifier's
	// policy pins.
	CardProved bool

	// ResultID is the digest of what the seal's key signed. Count results by it:
	// anyone can turn an ECDSA signature into another, which changes SealHash.
	ResultID string

	// The seal covers these.
	Issuer, KeyID     string
	Chain             []string // the links' fingerprints, leaf first
	SealHash          string
	SealedAt          time.Time
	Interface, Tenant string
	TaskID            a2a.TaskID
	ContextID         string
	RequestDigests    []string
	ArtifactDigests   map[a2a.ArtifactID]string
	MessageDigest     string

	// HasContent reports that the receipt holds the result, which matches the seal.
	HasContent bool
	Requests   []*a2a.Message
	Artifacts  []*a2a.Artifact
	Message    *a2a.Message
	// MissingRequests is how many of the sealed requests the receipt lacks, as
	// after a resume. Whatever was forwarded in those is unknown.
	MissingRequests int

	// These rest on the recorder's word. Recorder is the key that countersigned,
	// or nil; RecorderTrusted, that it is one of [VerifyOptions.Recorders].
	FirstSentAt, JudgedAt time.Time
	Recorder              crypto.PublicKey
	RecorderTrusted       bool

	// Proved and Unproved say all of the above in sentences. Text from the
	// receipt is quoted in them.
	Proved, Unproved []string

	sealHashes []string // SealHash, and that of its signature's twin
}

func (p *Proof) explain() {
	p.Proved, p.Unproved, p.MissingRequests = nil, nil, len(p.RequestDigests)-len(p.Requests)
	say := func(proved bool, format string, args ...any) {
		if proved {
			p.Proved = append(p.Proved, fmt.Sprintf(format, args...))
		} else {
			p.Unproved = append(p.Unproved, fmt.Sprintf(format, args...))
		}
	}
	say(true, "%s sealed task %s with its key %s, which leads to a root in your policy and is not revoked there.",
		check.Quote(p.Issuer), check.Quote(p.TaskID), check.Quote(p.KeyID))
	if p.HasContent {
		say(true, "The result in the receipt is the one that was sealed.")
	} else {
		say(false, "The receipt has only the digests of the result, so it shows nothing of the content.")
	}
	if len(p.Requests) > 0 {
		say(true, "The result answers the requests in the receipt (%d of the %d that were sealed).",
			len(p.Requests), len(p.RequestDigests))
	}
	if missing := p.MissingRequests; missing > 0 {
		say(false, "The receipt has only the digests of %d of the %d requests, so it shows neither their content nor their sources.",
			missing, len(p.RequestDigests))
	}
	switch {
	case p.CardProved:
		say(true, "The card of %s declares that key, and is signed by a key that your policy pins.", check.QuoteURL(p.Agent))
	case p.AgentProved:
		say(true, "Your policy names that issuer for %s.", check.QuoteURL(p.Agent))
		say(false, `That the card is the agent's own rests on the recorder's word: pin "cardKeys" to prove it.`)
	default:
		say(false, `That this issuer speaks for %s, and that the card is the agent's own, rests on the recorder's word: `+
			`pin "cardKeys" or "issuers" to prove it.`, check.QuoteURL(p.Agent))
	}
	say(false, "The time of the verdict, %s, and that %s served the card, rest on the recorder's word. "+
		"The seal's time, %s, is the issuer's.", check.Stamp(p.JudgedAt), check.Quote(p.Peer), check.Stamp(p.SealedAt))
	switch {
	case p.RecorderTrusted:
		say(true, "A recorder that you named countersigned the receipt.")
	case p.Recorder != nil:
		say(false, "The countersignature is intact, but its key is the receipt's own: "+
			"name the recorders that you trust to prove who made it.")
	default:
		say(false, "No recorder countersigned the receipt.")
	}
}
