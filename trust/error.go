package trust

import (
	"errors"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/internal/trust/check"
)

// Code names the check that failed. It is an error, so that
// errors.Is(err, trust.DigestMismatch) works.
type Code string

// The codes of card admission.
const (
	AgentUnknown         Code = Code(check.AgentUnknown)
	CardRelayed          Code = Code(check.CardRelayed)
	CardMalformed        Code = Code(check.CardMalformed)
	CardUnsigned         Code = Code(check.CardUnsigned)
	CardSignatureInvalid Code = Code(check.CardSignatureInvalid)
	CardUndated          Code = Code(check.CardUndated)
	CardFromFuture       Code = Code(check.CardFromFuture)
	CardStale            Code = Code(check.CardStale)
	CardEndpointForeign  Code = Code(check.CardEndpointForeign)
)

// The codes of the gate.
const (
	SigningUndeclared Code = Code(check.SigningUndeclared)
	SealMissing       Code = Code(check.SealMissing)
	SealMalformed     Code = Code(check.SealMalformed)
	SignerMismatch    Code = Code(check.SignerMismatch)
	SealTimeInvalid   Code = Code(check.SealTimeInvalid)
	ChainExpired      Code = Code(check.ChainExpired)
	ChainKeyUsage     Code = Code(check.ChainKeyUsage)
	ChainUntrusted    Code = Code(check.ChainUntrusted)
	KeyRevoked        Code = Code(check.KeyRevoked)
	SignatureInvalid  Code = Code(check.SignatureInvalid)
	BindingMismatch   Code = Code(check.BindingMismatch)
	DigestMismatch    Code = Code(check.DigestMismatch)
	AssuranceTooLow   Code = Code(check.AssuranceTooLow)
)

// The codes that only receipts meet. A receipt can also fail with any code
// above.
const (
	ReceiptMalformed        Code = Code(check.ReceiptMalformed)
	CountersignatureInvalid Code = Code(check.CountersignatureInvalid)
	LineageBroken           Code = "LINEAGE_BROKEN"
)

// The codes that say nothing about an agent's honesty.
const (
	LimitExceeded   Code = Code(check.LimitExceeded)
	DeliveryUnknown Code = "DELIVERY_UNKNOWN"
	CRLUnusable     Code = Code(check.CRLUnusable)
)

func (c Code) Error() string { return string(c) }

// Refusal reports whether c is a decision not to trust.
func (c Code) Refusal() bool {
	return c != "" && c != LimitExceeded && c != DeliveryUnknown && c != CRLUnusable
}

// ErrNoVerdict wraps the cause when the gate lacks what a verdict needs: a
// current card, a CRL that can clear the key, or an entry that checks as much as
// the call requires. The task is unjudged, and may be judged later.
var ErrNoVerdict = errors.New("no verdict")

// Error is a failed check. Text that came from an agent is quoted and clipped
// in Message, Expected and Found. A URL's query, which may hold a key, is in
// Agent but in no text.
type Error struct {
	Code   Code
	Agent  string
	TaskID a2a.TaskID
	KeyID  string

	Message         string // what failed
	Expected, Found string // where the check compares two things
	Hint            string // what to do
	Option          string // the limit or option that it names, such as "Limits.CardBytes"
	Err             error  // the cause, if another error
}

func (e *Error) Error() string {
	var b strings.Builder
	b.WriteString(string(e.Code))
	write := func(prefix, text string) {
		if text != "" {
			b.WriteString(prefix + text)
		}
	}
	write(": ", check.Shown(e.Agent))
	if e.TaskID != "" {
		write(": task ", check.Quote(e.TaskID))
	}
	write(": ", e.Message)
	write(": expected ", e.Expected)
	if e.Expected != "" {
		write(", found ", e.Found)
	} else {
		write(": found ", e.Found)
	}
	if e.Err != nil {
		write(": ", e.Err.Error())
	}
	write("; ", e.Hint)
	return b.String()
}

// Is matches e's Code.
func (e *Error) Is(target error) bool { return target == error(e.Code) }

func (e *Error) Unwrap() error { return e.Err }

// Terminal tells the retry classifier never to try again.
func (e *Error) Terminal() bool { return true }
