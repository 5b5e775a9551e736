package bolt

import (
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"go.etcd.io/bbolt"

	"github.com/a2agate/a2agate/trust/sign/internal/ledger"
)

// In the first format, tasksV1 maps the SHA-256 of a task's id to its record, and agesV1 is an index of that.
var tasksV1, agesV1 = []byte("tasks.v1"), []byte("ages.v1")

const movesPerCommit = 5000

// migrate moves each record of the first format in the commit that removes it, so
// one that is interrupted goes on at the next start.
func migrate(db *bbolt.DB, retention time.Duration) (err error) {
	for done := false; !done && err == nil; {
		err = db.Update(func(tx *bbolt.Tx) (err error) {
			done, err = moveSome(tx, retention)
			return err
		})
	}
	return err
}

func moveSome(tx *bbolt.Tx, retention time.Duration) (done bool, _ error) {
	tasks := tx.Bucket(tasksV1)
	if tasks == nil {
		return true, nil
	}
	for range movesPerCommit {
		sum, stored := tasks.Cursor().First()
		if sum == nil {
			return true, errors.Join(tx.DeleteBucket(tasksV1), tx.DeleteBucket(agesV1))
		}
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
		if err := errors.Join(err, tableOf(tx).put(id, value, expires), tasks.Delete(sum)); err != nil {
			return false, err
		}
	}
	return false, nil
}
