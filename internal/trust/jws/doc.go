// Package jws reads and verifies every signature of the profile: a card's, a seal
// and a receipt's countersignature. It decides which headers, algorithms and public
// keys will do, and not whose key to trust. It does no I/O, and imports only check,
// jsonval and pki.
package jws
