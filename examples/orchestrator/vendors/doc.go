// Package vendors starts the agents that the examples orchestrate: vendor B's
// research agent, vendor C's synthesis agent and vendor D's records agent.
//
// Each is a stock a2a-go server on loopback, with a TLS identity and a signing
// PKI of its own. Their answers are computed from their input, with no model.
// The package imports the test kit, and nothing of the client's.
package vendors
