package bolt

import (
	"os"

	"go.etcd.io/bbolt"

	"github.com/a2agate/a2agate/trust/sign/turns"
)

// The store can't tell which work is still running, but each piece that is has a record.
// So it keeps room for every record to lead to another, up to the most that can be running.
const (
	roomPerRecord = 4 << 10
	mostRunning   = 1 << 14
	// roomToCommit is for the copies that a commit makes of the pages that it changes.
	roomToCommit = 512 << 10
	growthStep   = 256 << 10
)

var zeroes [growthStep]byte

// room is the part of the file that one transaction may fill. The file is lengthened by
// writing to it, which a full disk, a quota and a limit on its size all refuse at once.
type room struct {
	file      *os.File
	size      int64
	allocated *int64
	pageSize  int64

	used, free int64 // bytes of the pages that have ever been in use
	short      bool  // the file can't be made longer
}

func (s *store) roomIn(tx *bbolt.Tx, size int64) *room {
	stats, pageSize := s.db.Stats(), int64(s.db.Info().PageSize)
	free := int64(stats.FreePageN+stats.PendingPageN) * pageSize
	s.allocated = min(max(s.allocated, tx.Size()), size)
	return &room{file: s.file, size: size, allocated: &s.allocated, pageSize: pageSize, used: tx.Size() - free, free: free}
}

// take reports whether changes may be made. New work needs the whole reserve, whatever its size, so
// a probe fares as a send does. A large record must leave half, which the work that is running may need.
func (r *room) take(changes []turns.Change, records uint64) bool {
	var growth int64
	admits := false
	for _, c := range changes {
		growth, admits = growth+int64(max(len(c.New)-len(c.Old), 0)), admits || c.Admits
	}
	reserve := roomToCommit + roomPerRecord*int64(min(records, mostRunning))
	if !r.has(reserve) && admits || growth > roomPerRecord && !r.has(reserve/2+growth) {
		return false
	}
	r.used += growth
	return true
}

func (r *room) has(bytes int64) bool {
	// The end of a file that this process didn't write may be a hole.
	for !r.short && *r.allocated < max(r.used+bytes, r.size) {
		n, err := r.file.WriteAt(zeroes[:], *r.allocated)
		*r.allocated, r.short = *r.allocated+int64(n), err != nil
	}
	return *r.allocated >= r.used+bytes
}

// pagesToSpare is how many of the pages that are wanted may be changed, for work that could wait.
func (r *room) pagesToSpare(wanted int) int {
	each := 2 * r.pageSize // with its share of the branches
	if r.has(roomToCommit + each*int64(wanted)) {
		return wanted
	}
	return int(max(*r.allocated-r.used-roomToCommit, 0) / each)
}
