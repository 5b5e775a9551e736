// Package wiretest is for this project's tests of what passes on the wire. Tests that only need an agent use agenttest.
//
// A [Server] answers a client from a script, byte for byte, over in-memory connections. A [Caller] makes single
// requests of an agent, and has package client judge exactly the events that came back. [Echo] is an executor whose
// results try a signer.
package wiretest
