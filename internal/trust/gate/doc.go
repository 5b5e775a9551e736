// Package gate decides whether an agent's claim that a task is complete may be
// believed. gate.go is the table in docs/profile.md.
//
// It does no I/O. It is given an admitted card and the time, and asks for a newer
// card in its [Verdict]. Of the packages beside it, it imports only check, jws,
// chain and admission.
package gate
