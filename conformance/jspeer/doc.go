// Package jspeer starts an agent built on the official JS SDK, @a2a-js/sdk, for
// this repository's tests. The agent listens on loopback without TLS, and its
// card lists JSON-RPC, HTTP+JSON and gRPC, in that order.
//
// The first word of a task's first text part chooses what the agent does:
//
//	chunks N   streams "0 ", "1 ", … as N chunks of one artifact
//	ask        asks for input, and echoes the answer, or asks again if that is "ask"
//	hold       works until it is canceled
//	fail       fails the task
//	reply      echoes the request as a direct reply, with no task
//
// Any other request is echoed as one artifact.
//
// Install the agent's modules with `npm ci --prefix conformance/jspeer/agent`.
// The package imports only the standard library.
package jspeer
