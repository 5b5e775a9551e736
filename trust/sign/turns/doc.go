// Package turns is where a signing agent or proxy keeps its record of turns:
// which keyed messages it has run, and which messages each task was given.
//
// A [Store] is a table of opaque values with an atomic compare-and-swap, and
// decides nothing. It has three forms, which package turnstest holds to one
// contract: [NewMemory], a file in package turns/bolt, and a database that
// replicas share in package turns/postgres, whose Open takes a context and a URL.
//
// A store is given no key and no readable content. The package imports only the
// standard library.
package turns
