package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/a2agate/a2agate/trust/sign/turns"
)

// timeout bounds each call, so that a server that has gone silent turns work away too.
const timeout = 10 * time.Second

type store struct {
	pool *pgxpool.Pool
	name string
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

func (s *store) Get(ctx context.Context, now time.Time, id string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	value, err := s.read(ctx, s.pool, now.Unix(), id)
	return value, failed(err)
}

type querier interface {
	QueryRow(ctx context.Context, sql string, args ...any) pgx.Row
}

func (s *store) read(ctx context.Context, from querier, now int64, id string) (value []byte, err error) {
	err = from.QueryRow(ctx, `SELECT value FROM a2agate_store LEFT JOIN a2agate_turns ON id = $1 AND expires > $2 WHERE name = $3`,
		id, now, s.name).Scan(&value)
	if errors.Is(err, pgx.ErrNoRows) {
		err = errReplaced
	}
	return value, err
}

// Each of these changes one row if its record is as expected, and otherwise none. A
// record is removed by expiring it, so a change from absent to absent has a row to lock.
const (
	create = `INSERT INTO a2agate_turns AS t VALUES ($1, $2, $3)
		ON CONFLICT (id) DO UPDATE SET value = $2, expires = $3 WHERE t.expires <= $4`
	replace = `UPDATE a2agate_turns SET value = $2, expires = $3 WHERE id = $1 AND expires > $4 AND value = $5`
)

// prune waits for no lock, and so can't deadlock.
const prune = `DELETE FROM a2agate_turns WHERE id = ANY (ARRAY(
	SELECT id FROM a2agate_turns WHERE expires <= $1 ORDER BY expires LIMIT $2 FOR UPDATE SKIP LOCKED))`

func (s *store) Swap(ctx context.Context, now time.Time, changes ...turns.Change) error {
	var batch pgx.Batch
	batch.Queue(`SELECT FROM a2agate_store WHERE name = $1`, s.name).Exec(oneRowOr(errReplaced))
	// Rows are locked in one order by all.
	for _, c := range slices.SortedFunc(slices.Values(changes), func(a, b turns.Change) int { return cmp.Compare(a.ID, b.ID) }) {
		value, expires := c.New, c.Expires.Unix()
		if value == nil {
			value, expires = []byte{}, math.MinInt64
		}
		if c.Old == nil {
			batch.Queue(create, c.ID, value, expires, now.Unix()).Exec(oneRowOr(turns.ErrConflict))
		} else {
			batch.Queue(replace, c.ID, value, expires, now.Unix(), c.Old).Exec(oneRowOr(turns.ErrConflict))
		}
	}
	batch.Queue(prune, now.Unix(), 4*len(changes))
	return failed(s.transact(ctx, func(ctx context.Context, tx pgx.Tx) error { return tx.SendBatch(ctx, &batch).Close() }))
}

func oneRowOr(err error) func(pgconn.CommandTag) error {
	return func(tag pgconn.CommandTag) error {
		if tag.RowsAffected() != 1 {
			return err
		}
		return nil
	}
}

// begin holds whatever the database's defaults are: a commit is on disk before it
// returns, and a replica that vanishes doesn't keep its locks.
const begin = `BEGIN ISOLATION LEVEL READ COMMITTED;
	SET LOCAL idle_in_transaction_session_timeout = '10s';
	SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off'`

func (s *store) transact(ctx context.Context, work func(context.Context, pgx.Tx) error) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	return pgx.BeginTxFunc(ctx, s.pool, pgx.TxOptions{BeginQuery: begin}, func(tx pgx.Tx) error { return work(ctx, tx) })
}
