// Package sign is the agent's side of the signing profile. [New] makes a stock
// a2a-go server a signing agent: it publishes a signed, dated card with its key
// set, seals every completed task, direct reply and question, and runs a keyed
// message once.
//
// [Signer] and [Sealer] are the two halves of that, for a server that doesn't
// run an a2asrv.AgentExecutor, such as package proxy. A Sealer alone decides
// what a seal covers, and returns the events to serve, so that what is served
// is what was signed.
//
// No goroutine of the package outlives its call. It imports a2asrv, go-jose, the
// internal packages, turns, and trust, whose gate tries its keys; nothing of the client.
package sign
