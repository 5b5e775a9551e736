package receipt

import (
	"bytes"
	"cmp"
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
	"github.com/a2agate/a2agate/internal/trust/admission"
	"github.com/a2agate/a2agate/internal/trust/check"
	"github.com/a2agate/a2agate/internal/trust/gate"
	"github.com/a2agate/a2agate/internal/trust/policy"
	"github.com/a2agate/a2agate/internal/wire"
)

// Verifier checks receipts against a policy.
type Verifier struct {
	check.Settings
	Policy    *policy.Policy
	Recorders []crypto.PublicKey // if any, one of them must have countersigned
	Now       time.Time

	// The receipt, in Verify's own copy of the Verifier.
	file   envelope
	record fileRecord
}

// Verified is what a receipt holds. After a failure it has only the Seal, if that could be read.
type Verified struct {
	Seal       *gate.Seal
	Result     *gate.Result
	HasContent bool
	Requests   []*a2a.Message
	Recorder   crypto.PublicKey // nil without a countersignature
}

const askHint = "ask its recorder for the file as it was written"

func malformed(cause error) *check.Failure {
	return check.Unreadable(check.ReceiptMalformed, "the receipt", cause, askHint)
}

// Verify runs admission and the gate as of the time of the receipt's verdict.
func (v Verifier) Verify(receipt []byte) (found Verified, failure *check.Failure) {
	if err := v.read(receipt); err != nil {
		return found, malformed(err)
	}
	recorder, failure := v.file.recorder(v.Recorders)
	if failure != nil {
		return found, failure
	}
	card, failure := v.admit()
	if failure != nil {
		return found, failure
	}
	content, unread := v.content()
	verdict := gate.Replay(card, v.record.Seal, content, v.record.FirstSentAt, v.record.JudgedAt)
	if found.Seal = verdict.Seal; verdict.Failure != nil {
		return found, verdict.Failure
	}
	requests, unanswered := v.checkRequests(verdict.Seal)
	if failure = cmp.Or(unread, v.checkResult(verdict.Result), unanswered, isCleared(verdict.Grounds)); failure != nil {
		failure.Agent, failure.KeyID = card.Provenance.Agent, verdict.Key.ID
		return found, failure
	}
	return Verified{verdict.Seal, verdict.Result, content != nil, requests, recorder}, nil
}

func (v *Verifier) read(receipt []byte) error {
	if most := v.Limits.TaskBytes; int64(len(receipt))/2 > most {
		return &limit.Error{Option: "Limits.TaskBytes", Max: most}
	}
	err := json.Unmarshal(check.UTF8(receipt), &v.file, json.RejectUnknownMembers(true))
	switch {
	case v.file.Format == format && v.file.Version > version:
		return fmt.Errorf("it has version %d, and this release reads version %d", v.file.Version, version)
	case err != nil:
		return fmt.Errorf("expected an a2agate receipt: %s", check.Quote(err.Error()))
	case v.file.Format != format || v.file.Version != version:
		return fmt.Errorf("expected the format %q in version %d, found %s in version %d",
			format, version, check.Quote(v.file.Format), v.file.Version)
	}
	if err := json.Unmarshal(v.file.Record, &v.record, json.RejectUnknownMembers(true)); err != nil {
		return fmt.Errorf("its record: %s", check.Quote(err.Error()))
	}
	if judged := v.record.JudgedAt; judged.IsZero() || judged.After(v.Now.Add(v.Skew)) {
		return fmt.Errorf("expected a judgedAt in the past, found %s", check.Stamp(judged))
	}
	return v.record.Card.Compact()
}

func (v *Verifier) admit() (*admission.Card, *check.Failure) {
	asked, err := policy.ParseAddress(v.record.URL)
	if err != nil {
		return nil, malformed(err)
	}
	asked.Query = v.record.QueryDigest
	route, failure := v.Policy.Route(asked)
	if failure != nil {
		return nil, failure
	}
	if route.Rule.Level != check.Artifacts {
		return nil, &check.Failure{
			Code: check.AssuranceTooLow, Agent: route.Agent, Message: "the policy's entry doesn't check seals",
			Hint: `give it "verify: artifacts" and the provider's roots`,
		}
	}
	// Needed only where no key is pinned. The recorded key can show that the card
	// was damaged since, and nothing else: see trust.Proof.CardProved.
	recorded := &policy.KeySet{Keys: []jose.JSONWebKey{v.record.CardKey.JSONWebKey}}
	a := &admission.Admission{Settings: v.Settings, Route: route, Served: v.record.Card, Now: v.record.JudgedAt}
	for {
		card, err := a.Admit()
		if need, ok := errors.AsType[*admission.NeedKeys](err); ok {
			a.Supply(need, recorded, nil)
			continue
		}
		if errors.As(err, &failure) { // the only other kind, since no error was supplied
			failure.Agent = route.Agent
		}
		return card, failure
	}
}

func (v *Verifier) decode(event []byte) (a2a.Event, *check.Failure) {
	reply, err := wire.Decoder{Strict: true, MaxDepth: v.Limits.JSONDepth}.Decode(event)
	if err != nil {
		return nil, malformed(err)
	}
	return reply.Event, nil
}

// content returns the recorded result, or nil.
func (v *Verifier) content() (*gate.Claim, *check.Failure) {
	if v.record.Result == nil {
		return nil, nil
	}
	event, failure := v.decode(v.record.Result)
	if failure != nil {
		return nil, failure
	}
	claim := &gate.Claim{Artifacts: new(digest.Assembly)}
	switch event := event.(type) {
	case *a2a.Task:
		claim.Message = event.Status.Message
		claim.Artifacts.Snapshot(event.Artifacts)
	case *a2a.Message:
		claim.Message, claim.Direct = event, true
	}
	return claim, nil
}

func (v *Verifier) checkResult(result *gate.Result) *check.Failure {
	if sealed, err := encodeResult(result); v.record.Result != nil && (err != nil || !sameJSON(sealed, v.record.Result)) {
		return check.DigestMismatch.Because("the receipt's result holds something that the seal doesn't cover").Fix(askHint)
	}
	return nil
}

func (v *Verifier) checkRequests(seal *gate.Seal) (requests []*a2a.Message, _ *check.Failure) {
	left := seal.Requests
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
			return nil, check.BindingMismatch.Becausef("the receipt's request %d is not one that the seal answers", i+1).
				Fix(askHint)
		}
		requests, left = append(requests, message), left[place+1:]
	}
	return requests, nil
}

// isCleared refuses where the gate would withhold its verdict: a receipt has no later one to wait for.
func isCleared(g gate.Grounds) *check.Failure {
	failure := g.Key.IsCleared(g.Seal.SealedAt, g.JudgedAt)
	if failure != nil {
		failure.Code = check.KeyRevoked
	}
	return failure
}

// sameJSON lets a receipt be laid out anew, but not say anything new. The decoder
// passes over a member that it doesn't know, and a digest rounds a number to a
// double. A person reading the file would do neither.
func sameJSON(sealed, recorded []byte) bool {
	if jsonval.CheckNumbers(recorded, maxDepth) != nil {
		return false
	}
	if bytes.Equal(sealed, recorded) {
		return true
	}
	sumA, errA := canonicalDigest(sealed)
	sumB, errB := canonicalDigest(recorded)
	return errA == nil && errB == nil && sumA == sumB
}
