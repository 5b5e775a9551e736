// Package ledger is the record of turns behind the signer and the proxy. It runs
// a keyed message once, answers its repeats, and knows which messages a task ran.
//
// The rules are in key.go, task.go and life.go, as functions of a record and a time, with
// no I/O. [Ledger] applies them to a turns.Store by compare-and-swap, so any number
// of replicas may share one. It imports turns and the internal packages.
package ledger
