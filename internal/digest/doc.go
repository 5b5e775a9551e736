// Package digest computes the signing profile's digests, and assembles chunks
// into artifacts.
//
// Its input holds only JSON values in the sense of package jsonval. Hashing reads
// every number as a double, and changes nothing. The package imports only a2a-go's
// types, jsonval and limit.
package digest
