// Package retry decides what may be tried again, and when.
//
// A read or a cancel is tried again after a network error or a 408, 429, 502,
// 503 or 504. A send is tried again only where it provably did not arrive. A
// failed task or a trust refusal never is. One classifier serves all bindings.
//
// An error says what it is through any of these methods, which an error of your
// own transport or credential may have too:
//
//	Terminal() bool            // never try again
//	Transient() bool           // a later try may succeed
//	RetryDelay() time.Duration // wait this long first
//
// The package imports go-retryablehttp, and nothing else of this module.
package retry
