// Package wire is the one JSON codec for A2A messages, in every dialect.
//
// Reading is a single pass into a2a-go's types, and takes any dialect in any
// reply. Writing takes a Dialect. The package does no I/O but to read an error
// body, decides nothing about trust, and imports only a2a-go's types, jsonval,
// clone, lazy, limit and a base64 library.
package wire
