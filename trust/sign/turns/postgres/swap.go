package postgres

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/a2agate/a2agate/trust/sign/turns"
	"github.com/a2agate/a2agate/trust/sign/turns/internal/group"
)

const begin = `BEGIN ISOLATION LEVEL READ COMMITTED`

// settings hold whatever the database's defaults are: a commit is on disk before it
// returns, and a replica that vanishes doesn't keep its locks.
func settings(lockTimeout string) string {
	return `SELECT set_config('idle_in_transaction_session_timeout', '10s', true), set_config('lock_timeout', '` + lockTimeout + `', true),
		CASE current_setting('synchronous_commit') WHEN 'off' THEN set_config('synchronous_commit', 'on', true) END`
}

// A group waits only briefly for a lock, since every other swap waits for the group.
var groupSettings, loneSettings = settings("250ms"), settings("0")

const (
	// insert fails if another replica has made a row since it was looked for.
	insert = `INSERT INTO a2agate_turns SELECT * FROM unnest($1::text[], $2::bytea[], $3::bigint[])`
	// replace is for rows that are locked. Unlike a join, it uses the index whatever the planner thinks.
	replace = insert + ` ON CONFLICT (id) DO UPDATE SET value = excluded.value, expires = excluded.expires`
	// prune waits for no lock, and so can't deadlock.
	prune = `DELETE FROM a2agate_turns WHERE id = ANY (ARRAY(
		SELECT id FROM a2agate_turns WHERE expires <= $1 ORDER BY expires LIMIT $2 FOR UPDATE SKIP LOCKED))`
	prunePerChange = 4
)

// errAlone is the result of a call whose group failed, having changed nothing. The call is then made
// by itself, so that it neither shares another's fault nor waits for another's lock.
var errAlone = errors.New("its group failed")

type swap struct {
	abandoned func() error
	now       time.Time
	changes   []turns.Change
	err       error
}

func (s *store) Swap(ctx context.Context, now time.Time, changes ...turns.Change) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	call := &swap{abandoned: ctx.Err, now: now, changes: changes}
	if err := s.swaps.Do(ctx, call, group.Bytes(changes)); err != nil {
		return failed(err)
	} else if !errors.Is(call.err, errAlone) {
		return failed(call.err)
	}
	for {
		_, err := s.commit(ctx, loneSettings, []*swap{call})
		if err == nil {
			return failed(call.err)
		}
		const uniqueViolation, deadlock = "23505", "40P01"
		if answer, ok := errors.AsType[*pgconn.PgError](err); !ok || answer.Code != uniqueViolation && answer.Code != deadlock {
			return failed(err)
		}
	}
}

func (s *store) serveSwaps(calls []*swap) {
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	inDoubt, err := s.commit(ctx, groupSettings, calls)
	if err == nil {
		return
	}
	if s.dropConnectionsAfter(err); !inDoubt {
		err = errAlone
	}
	for _, call := range calls {
		call.err = err
	}
}

// commit makes the calls in one transaction of two round trips, and leaves a conflict in its call.
// With an error, inDoubt says that they may have been made.
func (s *store) commit(ctx context.Context, settings string, calls []*swap) (inDoubt bool, err error) {
	conn, err := s.pool.Acquire(ctx)
	if err != nil {
		return false, err
	}
	defer conn.Release()
	defer func() {
		if err != nil {
			_, _ = conn.Exec(ctx, "ROLLBACK") // if that fails, the pool closes the connection
		}
	}()
	var ids []string
	now := calls[0].now.Unix()
	for _, call := range calls {
		now = min(now, call.now.Unix())
		for _, c := range call.changes {
			ids = append(ids, c.ID)
		}
	}
	slices.Sort(ids) // rows are locked in one order by all
	held := make(map[string]row, len(ids))
	var read, write pgx.Batch
	read.Queue(begin)
	read.Queue(settings)
	read.Queue(lockRows, s.name, ids).Query(func(rows pgx.Rows) error { return collect(rows, held) })
	if err := conn.SendBatch(ctx, &read).Close(); err != nil {
		return false, err
	}
	changed := decide(calls, held)
	queueRows(&write, replace, changed, true)
	queueRows(&write, insert, changed, false)
	write.Queue(prune, now, prunePerChange*len(ids))
	write.Queue("COMMIT")
	err = conn.SendBatch(ctx, &write).Close()
	answer, answered := errors.AsType[*pgconn.PgError](err)
	return !answered || answer.SeverityUnlocalized != "ERROR", err
}

// decide applies to held, in order, each call that doesn't conflict, and returns the rows that
// change. A record is removed by expiring it, so a change from absent to absent has a row to lock.
func decide(calls []*swap, held map[string]row) map[string]row {
	changed := map[string]row{}
	for _, call := range calls {
		stale := func(c turns.Change) bool { return !bytes.Equal(held[c.ID].at(call.now), c.Old) }
		if call.err = call.abandoned(); call.err == nil && slices.ContainsFunc(call.changes, stale) {
			call.err = turns.ErrConflict
		}
		if call.err != nil {
			continue
		}
		for _, c := range call.changes {
			next := row{value: c.New, expires: c.Expires.Unix(), stored: held[c.ID].stored}
			if c.New == nil {
				next.value, next.expires = []byte{}, math.MinInt64
			}
			held[c.ID], changed[c.ID] = next, next
		}
	}
	return changed
}

// queueRows queues a statement for the rows that the table has already, or for those that it lacks.
func queueRows(batch *pgx.Batch, statement string, rows map[string]row, stored bool) {
	var ids []string
	var values [][]byte
	var expiries []int64
	for _, id := range slices.Sorted(maps.Keys(rows)) {
		if r := rows[id]; r.stored == stored {
			ids, values, expiries = append(ids, id), append(values, r.value), append(expiries, r.expires)
		}
	}
	if len(ids) > 0 {
		batch.Queue(statement, ids, values, expiries)
	}
}
