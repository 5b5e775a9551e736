// Package vendorcheck tests a live agent against the A2A specification and the
// signing profile. It is what `a2agate conformance` runs.
//
// [Run] checks the card, and then each interface that the card lists, one
// operation at a time and with none of the client's recovery. It sends the agent
// real work. Each result names its clause and, if it failed, the fix; see
// docs/testing.md. The package imports client, streaming, task, trust and the
// internal packages.
package vendorcheck
