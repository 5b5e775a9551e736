package check

import (
	"errors"
	"fmt"

	"github.com/a2agate/a2agate/internal/limit"
)

// Code names the check that failed.
type Code string

// The codes, which package trust publishes.
const (
	AgentUnknown            Code = "AGENT_UNKNOWN"
	CardRelayed             Code = "CARD_RELAYED"
	CardMalformed           Code = "CARD_MALFORMED"
	CardUnsigned            Code = "CARD_UNSIGNED"
	CardSignatureInvalid    Code = "CARD_SIGNATURE_INVALID"
	CardUndated             Code = "CARD_UNDATED"
	CardFromFuture          Code = "CARD_FROM_FUTURE"
	CardStale               Code = "CARD_STALE"
	CardEndpointForeign     Code = "CARD_ENDPOINT_FOREIGN"
	SigningUndeclared       Code = "SIGNING_UNDECLARED"
	SealMissing             Code = "SEAL_MISSING"
	SealMalformed           Code = "SEAL_MALFORMED"
	SignerMismatch          Code = "SIGNER_MISMATCH"
	SealTimeInvalid         Code = "SEAL_TIME_INVALID"
	ChainExpired            Code = "CHAIN_EXPIRED"
	ChainKeyUsage           Code = "CHAIN_KEY_USAGE"
	ChainUntrusted          Code = "CHAIN_UNTRUSTED"
	KeyRevoked              Code = "KEY_REVOKED"
	SignatureInvalid        Code = "SIGNATURE_INVALID"
	BindingMismatch         Code = "BINDING_MISMATCH"
	DigestMismatch          Code = "DIGEST_MISMATCH"
	AssuranceTooLow         Code = "ASSURANCE_TOO_LOW"
	ReceiptMalformed        Code = "RECEIPT_MALFORMED"
	CountersignatureInvalid Code = "COUNTERSIGNATURE_INVALID"
	LimitExceeded           Code = "LIMIT_EXCEEDED"
	CRLUnusable             Code = "CRL_UNUSABLE"
)

// Failure is a failed check. It becomes a trust.Error, which describes the
// fields, before a user sees it.
type Failure struct {
	Code            Code
	Agent, KeyID    string
	Message         string
	Expected, Found string
	Hint, Option    string
	Err             error
}

func (f *Failure) Error() string { return string(f.Code) + ": " + f.Message }

// Because begins a failure by saying what failed.
func (c Code) Because(message string) *Failure { return &Failure{Code: c, Message: message} }

// Becausef is Because with a format.
func (c Code) Becausef(format string, args ...any) *Failure {
	return c.Because(fmt.Sprintf(format, args...))
}

// Comparing adds the two things that differ.
func (f *Failure) Comparing(expected, found string) *Failure {
	f.Expected, f.Found = expected, found
	return f
}

// Fix adds what to do.
func (f *Failure) Fix(hint string) *Failure {
	f.Hint = hint
	return f
}

// Naming records the policy key that the hint names.
func (f *Failure) Naming(key string) *Failure {
	f.Option = key
	return f
}

// Unreadable is the failure for input that could not be read: code, unless the
// cause is a limit.
func Unreadable(code Code, what string, cause error, hint string) *Failure {
	if past, ok := errors.AsType[*limit.Error](cause); ok {
		hint = "raise " + past.Option + " if that is expected"
		return &Failure{Code: LimitExceeded, Message: what + " is too large", Err: cause, Option: past.Option, Hint: hint}
	}
	return &Failure{Code: code, Message: what + " can't be read", Err: cause, Hint: hint}
}
