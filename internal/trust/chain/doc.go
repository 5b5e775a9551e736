// Package chain decides whether a key that a card declares may seal results: the
// gate's steps 5 and 7 to 11, on its delegation chain. It does no I/O, is told the
// time, and imports only check, pki and profile.
package chain
