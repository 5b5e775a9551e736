// Package trust says which agents may be called, and why a result may be believed.
//
// A [Policy] names the agents. A client admits an agent's card as a [Card] only if
// it belongs to the origin that served it, and takes a result only through the
// gate, which gives [Evidence] or refuses with an [Error]. A verified result
// exports a receipt, which [VerifyReceipt] checks offline with the same code.
//
// Only the policy loader does I/O. The package imports the checks themselves from
// internal/trust, and never task, streaming or client.
package trust
