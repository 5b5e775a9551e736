// Package conformance is the evidence for a2agate's three invariants. Its tests play
// every case of the catalogue over real sockets, on every binding and every path by
// which a result can arrive, and run the client against the official Go and JS
// servers. docs/evidence/conformance.md has the results.
//
// The kit for testing your own orchestrator is package
// [github.com/a2agate/a2agate/conformance/agenttest].
package conformance
