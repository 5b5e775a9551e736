// Package agentcard reads an Agent Card that is already a JSON value: leniently
// into the 1.0 shape, strictly for what the signing profile declares, and into
// the payloads that its signers may have used. It decides nothing about trust, and
// of this module imports only jsonval and profile.
package agentcard
