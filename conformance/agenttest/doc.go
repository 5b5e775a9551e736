// Package agenttest runs A2A agents for tests, as net/http/httptest runs HTTP servers.
//
// [Start] gives a signing agent on a stock a2a-go server, over TLS on loopback,
// with a PKI of its own and a policy entry that trusts it. [Misbehave] makes it lie
// in one named way, and [Agent.Relay] serves its card again from another origin.
// A [Network] runs agents with no socket, and [Result] gives just a result.
//
// Unless it is given an [Executor], the first word of a task's first text part
// chooses what the agent does:
//
//	chunks N   streams "0 ", "1 ", … as N chunks of one artifact
//	ask        asks for input, and echoes the answer
//	hold       works until it is canceled, or echoes after [Agent.Release]
//	fail       fails the task
//	reply      echoes the request as a direct reply, with no task
//
// Any other request is echoed as one artifact.
//
// Like httptest, the package panics where it can't listen or is misused. It
// doesn't import package testing.
package agenttest
