package trust

import (
	"errors"
	"fmt"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/internal/limit"
)

// Code names the check that failed. It is an error, so that
// errors.Is(err, trust.DigestMismatch) works.
type Code string

// The codes of card admission.
const (
	AgentUnknown         Code = "AGENT_UNKNOWN"
	CardRelayed          Code = "CARD_RELAYED"
	CardMalformed        Code = "CARD_MALFORMED"
	CardUnsigned         Code = "CARD_UNSIGNED"
	CardSignatureInvalid Code = "CARD_SIGNATURE_INVALID"
	CardUndated          Code = "CARD_UNDATED"
	CardFromFuture       Code = "CARD_FROM_FUTURE"
	CardStale            Code = "CARD_STALE"
	CardEndpointForeign  Code = "CARD_ENDPOINT_FOREIGN"
)

// The codes of the gate.
const (
	SigningUndeclared Code = "SIGNING_UNDECLARED"
	SealMissing       Code = "SEAL_MISSING"
	SealMalformed     Code = "SEAL_MALFORMED"
	SignerMismatch    Code = "SIGNER_MISMATCH"
	SealTimeInvalid   Code = "SEAL_TIME_INVALID"
	ChainExpired      Code = "CHAIN_EXPIRED"
	ChainKeyUsage     Code = "CHAIN_KEY_USAGE"
	ChainUntrusted    Code = "CHAIN_UNTRUSTED"
	KeyRevoked        Code = "KEY_REVOKED"
	SignatureInvalid  Code = "SIGNATURE_INVALID"
	BindingMismatch   Code = "BINDING_MISMATCH"
	DigestMismatch    Code = "DIGEST_MISMATCH"
	AssuranceTooLow   Code = "ASSURANCE_TOO_LOW"
)

// The codes that only receipts meet. A receipt can also fail with any code
// above.
const (
	ReceiptMalformed        Code = "RECEIPT_MALFORMED"
	CountersignatureInvalid Code = "COUNTERSIGNATURE_INVALID"
	LineageBroken           Code = "LINEAGE_BROKEN"
)

// The codes that say nothing about an agent's honesty.
const (
	LimitExceeded   Code = "LIMIT_EXCEEDED"
	DeliveryUnknown Code = "DELIVERY_UNKNOWN"
	CRLUnusable     Code = "CRL_UNUSABLE"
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
	write(": ", shown(e.Agent))
	if e.TaskID != "" {
		write(": task ", quote(e.TaskID))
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

// quote makes another party's text safe for a terminal or a log.
func quote[T ~string](text T) string { return fmt.Sprintf("%.200q", string(text)) }

// unreadable is the error for input that could not be read: code, unless the
// cause is a limit.
func unreadable(code Code, what string, cause error, hint string) *Error {
	if past, ok := errors.AsType[*limit.Error](cause); ok {
		return &Error{
			Code: LimitExceeded, Message: what + " is too large", Err: cause,
			Option: past.Option, Hint: "raise " + past.Option + " if that is expected",
		}
	}
	return &Error{Code: code, Message: what + " can't be read", Err: cause, Hint: hint}
}
