// Package receipt writes a verified result as the file that docs/receipts.md
// describes, and checks such a file by running admission and the gate on it again.
// It does no I/O, and imports wire and the pure packages beside it.
package receipt
