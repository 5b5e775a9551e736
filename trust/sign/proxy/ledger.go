package proxy

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
)

// settleWait bounds how long a seal waits to learn a request's fate. An
// upstream answers promptly about a task that is over.
const settleWait = 5 * time.Second

// ledger knows which requests the upstream took for each task.
//
// A further turn is written before it is forwarded, so that a crash can't lose
// it, and is withdrawn if the upstream turns it away. In between it is
// pending, and must reach no seal: anyone who knows a task's id can send one.
type ledger struct {
	store *store

	mu      sync.Mutex
	pending map[a2a.TaskID][]*pendingTurn
}

// pendingTurn is a further turn that the upstream has yet to answer.
type pendingTurn struct {
	task    a2a.TaskID
	request string
	added   bool // nothing but this turn keeps it in the record
	settled chan struct{}
}

// open records the task that answered a first request, and reports whether it is
// new. An upstream may answer a repeated request with the task that it already
// has. One that gives that id to another request has begun afresh.
func (l *ledger) open(task a2a.TaskInfo, request string) (fresh bool, err error) {
	err = l.store.change(task.TaskID, func(r *record) {
		if fresh = len(r.Requests) == 0 || r.Requests[0] != request || r.ContextID != storedContext(task); fresh {
			*r = record{ContextID: storedContext(task), Requests: []string{request}}
		}
	})
	return fresh, err
}

// recordTurn records a further turn. It returns nil for a task that isn't known,
// which stays so: a seal would leave out its earlier requests.
func (l *ledger) recordTurn(task a2a.TaskID, request string) (*pendingTurn, error) {
	l.mu.Lock()
	r, err := l.store.get(task)
	if len(r.Requests) == 0 {
		l.mu.Unlock()
		return nil, err
	}
	turn := &pendingTurn{task: task, request: request, added: !slices.Contains(r.Requests, request), settled: make(chan struct{})}
	l.pending[task] = append(l.pending[task], turn)
	l.mu.Unlock()

	err = l.store.change(task, func(r *record) {
		if !slices.Contains(r.Requests, request) {
			r.Requests = append(r.Requests, request)
		}
	})
	if err != nil {
		return nil, errors.Join(err, l.withdraw(turn))
	}
	return turn, nil
}

// withdraw ends a pending turn that the upstream turned away. The lock is held through
// the write, so that a copy of the request can't be recorded in between.
func (l *ledger) withdraw(turn *pendingTurn) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	copies := l.end(turn)
	for _, other := range copies {
		other.added = other.added || turn.added
	}
	if !turn.added || len(copies) > 0 {
		return nil
	}
	return l.store.change(turn.task, func(r *record) {
		r.Requests = slices.DeleteFunc(r.Requests, func(request string) bool { return request == turn.request })
	})
}

// confirm ends a pending turn, and leaves its request in the record.
func (l *ledger) confirm(turn *pendingTurn) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, other := range l.end(turn) {
		other.added = false
	}
}

// end returns the pending turns that still carry the same request. It needs l.mu held.
func (l *ledger) end(turn *pendingTurn) (copies []*pendingTurn) {
	others := slices.DeleteFunc(l.pending[turn.task], func(other *pendingTurn) bool { return other == turn })
	if l.pending[turn.task] = others; len(others) == 0 {
		delete(l.pending, turn.task)
	}
	close(turn.settled)
	return slices.DeleteFunc(slices.Clone(others), func(other *pendingTurn) bool { return other.request != turn.request })
}

// requests lists what a task that has completed was asked, or nothing if it
// isn't known. A turn that is pending may be the one that completed it, so
// that is waited for. One that is recorded later can't be.
func (l *ledger) requests(ctx context.Context, task a2a.TaskInfo) ([]string, error) {
	l.mu.Lock()
	earlier := slices.Clone(l.pending[task.TaskID])
	l.mu.Unlock()
	wait, cancel := context.WithTimeout(ctx, settleWait)
	defer cancel()
	for _, turn := range earlier {
		select {
		case <-turn.settled:
		case <-wait.Done():
		}
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}

	l.mu.Lock()
	defer l.mu.Unlock()
	r, err := l.store.get(task.TaskID)
	if r.ContextID != "" && task.ContextID != "" && r.ContextID != storedContext(task) {
		return nil, nil // another task under the same id, which came from elsewhere
	}
	for _, turn := range l.pending[task.TaskID] {
		if turn.added && !slices.Contains(earlier, turn) {
			r.Requests = slices.DeleteFunc(r.Requests, func(request string) bool { return request == turn.request })
		}
	}
	return r.Requests, err
}
