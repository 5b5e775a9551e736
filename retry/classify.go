package retry

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
)

// Terminal reports whether err must never be tried again: it says so itself, or
// a server failed to prove its identity.
func Terminal(err error) bool {
	var says interface{ Terminal() bool }
	if errors.As(err, &says) && says.Terminal() {
		return true
	}
	_, identity := errors.AsType[*tls.CertificateVerificationError](err)
	_, notTLS := errors.AsType[tls.RecordHeaderError](err)
	// A "remote error" is the peer's TLS alert, such as for a refused client certificate.
	op, ok := errors.AsType[*net.OpError](err)
	return identity || notTLS || errors.Is(err, http.ErrSchemeMismatch) || ok && op.Op == "remote error"
}

// Transient reports whether a read that met err may succeed later.
func Transient(err error) bool {
	if err == nil || Terminal(err) || errors.Is(err, context.Canceled) {
		return false
	}
	var says interface{ Transient() bool }
	if errors.As(err, &says) {
		return says.Transient()
	}
	_, network := errors.AsType[*net.OpError](err)
	return network
}
