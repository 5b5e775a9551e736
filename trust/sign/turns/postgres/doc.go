// Package postgres is the store of turns that an agent's replicas share.
//
// It keeps two tables, a2agate_store and a2agate_turns, in the first schema of the
// connection's search_path. It decides nothing, and is the only package that imports pgx.
package postgres
