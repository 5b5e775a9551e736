// Package resolver does the I/O of trust. It fetches and caches cards and keys,
// gives admission and the gate what they ask for, and writes the audit log. It
// decides only when to fetch. Each failed check leaves it as a *trust.Error.
//
// It imports trust, retry and the packages beside it, and never task or client.
package resolver
