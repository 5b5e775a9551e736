package postgres

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/a2agate/a2agate/trust/sign/turns"
	"github.com/a2agate/a2agate/trust/sign/turns/internal/group"
)

// timeout bounds each call, so that a server that has gone silent turns work away too.
const timeout = 10 * time.Second

type store struct {
	pool *pgxpool.Pool
	name string

	gets  group.Queue[*get]
	swaps group.Queue[*swap]
}

// errReplaced keeps a replica from taking an old key for a new one, in tables that were made anew.
var errReplaced = errors.New("its tables have been replaced since it was opened: restart this replica")

func failed(err error) error {
	if err == nil || errors.Is(err, turns.ErrConflict) {
		return err
	}
	return fmt.Errorf("the store of turns in PostgreSQL: %w", err)
}

func (s *store) Name() string          { return s.name }
func (s *store) Window() time.Duration { return turns.DurableWindow }

func (s *store) Close() error {
	s.pool.Close()
	return nil
}

// row is a record as the table holds it. The zero value is that of one that it lacks.
type row struct {
	value   []byte
	expires int64
	stored  bool
}

func (r row) at(now time.Time) []byte {
	if r.expires <= now.Unix() {
		return nil
	}
	return r.value
}

// selectRows looks each id up by itself, in order. Its one row without an id says that the tables are this store's.
const selectRows = `SELECT NULL, NULL, 0 FROM a2agate_store WHERE name = $1 UNION ALL
	SELECT t.* FROM unnest($2::text[]) AS wanted (id), LATERAL (SELECT * FROM a2agate_turns WHERE id = wanted.id %s) AS t`

var readRows, lockRows = fmt.Sprintf(selectRows, "LIMIT 1"), fmt.Sprintf(selectRows, "FOR UPDATE")

func collect(rows pgx.Rows, into map[string]row) error {
	var id *string
	var ours bool
	found := row{stored: true}
	_, err := pgx.ForEachRow(rows, []any{&id, &found.value, &found.expires}, func() error {
		if id == nil {
			ours = true
		} else {
			into[*id] = found
		}
		return nil
	})
	if err == nil && !ours {
		return errReplaced
	}
	return err
}

type querier interface {
	Query(ctx context.Context, sql string, args ...any) (pgx.Rows, error)
}

func (s *store) read(ctx context.Context, from querier, ids ...string) (map[string]row, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	rows, err := from.Query(ctx, readRows, s.name, ids)
	if err != nil {
		return nil, err
	}
	found := make(map[string]row, len(ids))
	return found, collect(rows, found)
}

type get struct {
	id  string
	row row
	err error
}

func (s *store) Get(ctx context.Context, now time.Time, id string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	call := &get{id: id}
	if err := s.gets.Do(ctx, call, 0); err != nil {
		return nil, failed(err)
	} else if call.err == nil {
		return call.row.at(now), nil
	}
	found, err := s.read(ctx, s.pool, id)
	if err != nil {
		return nil, failed(err)
	}
	return found[id].at(now), nil
}

func (s *store) serveGets(calls []*get) {
	ids := make([]string, len(calls))
	for i, call := range calls {
		ids[i] = call.id
	}
	found, err := s.read(context.Background(), s.pool, ids...)
	s.dropConnectionsAfter(err)
	for _, call := range calls {
		call.row, call.err = found[call.id], err
	}
}

// dropConnectionsAfter starts afresh if the server may have restarted, or have become a standby.
func (s *store) dropConnectionsAfter(err error) {
	const readOnly = "25006"
	answer, answered := errors.AsType[*pgconn.PgError](err)
	if err != nil && !errors.Is(err, errReplaced) && (!answered || answer.SeverityUnlocalized != "ERROR" || answer.Code == readOnly) {
		s.pool.Reset()
	}
}
