// Package vectors holds the signing profile's test vectors, for implementations
// in other languages. docs/profile.md gives their format.
//
// The package has no API. Its tests write the files from the catalogue, with
// -update, and otherwise check that they are current and give their verdicts.
package vectors
