// Package customers holds the tests that a vendor's customers don't notice the signing proxy.
// Each official client starts from the card and runs one script, first directly and then through
// the proxy, against each official server. The two transcripts must be equal, but for ids,
// times and the seal. A client that can't call a server directly must get the right answers
// through the proxy.
//
// Every server does what a request's first word says:
//
//	chunks      streams its answer in three pieces
//	ask         asks a question, and echoes the reply
//	hold        works until it is canceled or released
//	release ID  ends that task's hold
//	reply       answers with a direct reply
//	fail        fails the task
//	crash       throws
//
// It echoes the parts of any other.
//
// The JS SDKs are those that are installed for jspeer and frameworks. Without them those
// tests skip, or fail if the environment has A2AGATE_REQUIRE_PEERS=1.
package customers
