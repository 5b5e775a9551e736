// Package pki mints keys, certificates and certificate requests in memory,
// and reads and writes them as PEM.
//
// Its defaults give the shapes that the signing profile's gate accepts.
// [Spec.Alter] departs from them, which is how tests make bad chains. It
// verifies nothing, and imports only the standard library.
package pki
