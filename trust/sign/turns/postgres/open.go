package postgres

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/a2agate/a2agate/internal/lazy"
	"github.com/a2agate/a2agate/trust/sign/turns"
)

// Open connects to the database at a URL such as postgres://user@host/db, and creates
// or migrates its tables. As with libpq, PGPASSWORD and the other PG variables fill in
// what the URL leaves out. Any number of replicas may open one database at once.
func Open(ctx context.Context, url string) (turns.Store, error) {
	config, err := pgxpool.ParseConfig(url)
	if err != nil || !plainURL().MatchString(url) { // pgx's error quotes the URL, and can miss a password in a malformed one
		return nil, errors.New("expected a URL such as postgres://user:password@host:5432/database?sslmode=verify-full, " +
			"with valid settings, files that can be read, and any @ / ? or # in a value percent-encoded")
	}
	if config.ConnConfig.ConnectTimeout == 0 {
		config.ConnConfig.ConnectTimeout = timeout
	}
	s := new(store)
	s.gets.Serve, s.swaps.Serve = s.serveGets, s.serveSwaps
	if s.pool, err = pgxpool.NewWithConfig(context.WithoutCancel(ctx), config); err != nil {
		return nil, failed(err)
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	options := pgx.TxOptions{BeginQuery: begin + ";" + settings("0")}
	if err := pgx.BeginTxFunc(ctx, s.pool, options, func(tx pgx.Tx) error { return s.migrate(ctx, tx) }); err != nil {
		s.pool.Close()
		return nil, failed(err)
	}
	return s, nil
}

// plainURL has no stray @, with which part of a password would be taken for the host or the database, and be shown.
var plainURL = lazy.Regexp(`^postgres(ql)?://([^@/?#]*@)?[^@]*$`)

// migrations take the tables from each version to the next. One that has been released never changes.
var migrations = []string{`
	CREATE TABLE a2agate_turns (
		id      text COLLATE "C" PRIMARY KEY,
		value   bytea NOT NULL,
		expires bigint NOT NULL
	);
	CREATE INDEX ON a2agate_turns (expires)`,
}

// migrationLock is an advisory lock's number: "a2agate" in ASCII.
const migrationLock = 0x61326167617465

// migrate alters nothing in tables that are up to date, so a replica needs no right to.
func (s *store) migrate(ctx context.Context, tx pgx.Tx) error {
	if _, err := tx.Exec(ctx, `SELECT pg_advisory_xact_lock($1)`, int64(migrationLock)); err != nil {
		return err
	}
	var exists bool
	err := tx.QueryRow(ctx, `SELECT EXISTS (SELECT FROM pg_tables WHERE schemaname = current_schema() AND tablename = 'a2agate_store')`).
		Scan(&exists)
	if err == nil && !exists {
		if _, err = tx.Exec(ctx, `CREATE TABLE a2agate_store (name text PRIMARY KEY, version integer NOT NULL)`); err == nil {
			_, err = tx.Exec(ctx, `INSERT INTO a2agate_store VALUES ($1, 0)`, turns.NewName())
		}
	}
	if err != nil {
		return err
	}
	var version int
	if err := tx.QueryRow(ctx, `SELECT name, version FROM a2agate_store`).Scan(&s.name, &version); err != nil {
		return fmt.Errorf("reading a2agate_store: %w", err)
	}
	if version < 0 || version > len(migrations) {
		return fmt.Errorf("expected tables of version %d at most, found %d: run the release that wrote them", len(migrations), version)
	}
	for _, migration := range migrations[version:] {
		if _, err := tx.Exec(ctx, migration+`; UPDATE a2agate_store SET version = version + 1`); err != nil {
			return err
		}
	}
	_, err = s.read(ctx, tx, "") // so that a table that is missing, or forbidden, shows at once
	return err
}
