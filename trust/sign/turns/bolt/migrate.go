package bolt

import (
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/a2agate/a2agate/trust/sign/internal/ledger"
)

// In the first format, tasksV1 maps the SHA-256 of a task's id to its record, and agesV1 is an index of that.
var tasksV1, agesV1 = []byte("tasks.v1"), []byte("ages.v1")

const movesPerCommit = 5000

// migrate moves each record of the first format in the commit that removes it, so
// one that is interrupted goes on at the next start.
func (s *store) migrate(retention time.Duration) (err error) {
	for more := true; more && err == nil; {
		err = s.transact(func(t *table, _ *room) (err error) {
			more, err = t.moveSome(retention)
			return err
		})
	}
	return err
}

func (t *table) moveSome(retention time.Duration) (more bool, _ error) {
	tasks := t.tx.Bucket(tasksV1)
	if tasks == nil {
		return false, nil
	}
	var last []byte
	cursor := tasks.Cursor()
	sum, stored := cursor.First()
	for ; sum != nil && len(t.changed) < movesPerCommit; sum, stored = cursor.Next() {
		var old struct {
			ContextID string   `json:"contextId"`
			Requests  []string `json:"requests"`
			Updated   int64    `json:"updated"`
		}
		if err := json.Unmarshal(stored, &old); err != nil {
			return false, fmt.Errorf("%w (%w)", errCorrupt, err)
		}
		expires := time.Unix(old.Updated, 0).Add(retention)
		id, value, err := ledger.Import(sum, old.ContextID, old.Requests, expires)
		if err := errors.Join(err, t.put(t.locate(id), value, expires)); err != nil {
			return false, err
		}
		last = sum
	}
	if sum == nil {
		return false, errors.Join(t.tx.DeleteBucket(tasksV1), t.tx.DeleteBucket(agesV1))
	}
	return true, errors.Join(deleteThrough(tasks, last), t.index(indexPerChange*movesPerCommit))
}
