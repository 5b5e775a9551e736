// Package retry decides what may be tried again, and when.
//
// A read or a cancel is tried again after a network error or a 408, 429, 502,
// 503 or 504. A send is tried again only where it provably did not arrive. An
// error that says it is terminal never is: every failed task and every trust
// refusal says so. One classifier serves all bindings.
//
// The package is a leaf: it imports go-retryablehttp, x/time/rate, the wire errors
// and package delivery, and nothing that knows about tasks or trust.
package retry
