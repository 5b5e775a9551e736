// Package faults is a reverse proxy that breaks requests on purpose, for tests.
//
// A [Plan] gives each request a [Fault]: a reset, a stall, a truncation, a delay
// or an error status, before the agent has the request or at any byte of its
// answer, or a delivery that is late or doubled. [Random] is a seeded plan. The
// proxy carries HTTP/1.1, HTTP/2 and gRPC, and never changes a byte that it passes on.
//
// The package's tests hold the client to its promises under such faults; see
// docs/testing.md. The package imports only the standard library.
package faults
