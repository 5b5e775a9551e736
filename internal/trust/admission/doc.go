// Package admission decides whether the bytes that were served are an agent's own,
// current card. admission.go is the table in docs/profile.md, from step 3 on.
//
// It does no I/O. It is told the time, and asks for keys by returning [NeedKeys].
// Of the packages beside it, it imports only check, jws, chain and policy.
package admission
