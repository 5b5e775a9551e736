package client

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"runtime"
	"sync/atomic"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"golang.org/x/sync/errgroup"

	"github.com/a2agate/a2agate/internal/digest"
	"github.com/a2agate/a2agate/internal/follow"
	"github.com/a2agate/a2agate/internal/wire"
	"github.com/a2agate/a2agate/task"
	"github.com/a2agate/a2agate/trust"
)

// List yields the agent's tasks that match filter, from page to page. With
// IncludeArtifacts, completed tasks pass the gate, as with [Agent.Get]. One that
// is listed without its artifacts is task.StateUnjudged. An error ends the list.
func (a *Agent) List(ctx context.Context, filter a2a.ListTasksRequest, options ...CallOption) iter.Seq2[task.Snapshot, error] {
	a = a.with(options)
	return paged(filter.PageToken, func(token string) ([]task.Snapshot, string, error) {
		filter := filter
		filter.PageToken = token
		page, err := a.ListPage(ctx, filter)
		return page.Tasks, page.NextPageToken, err
	})
}

// Page is one page of a listing.
type Page struct {
	Tasks []task.Snapshot
	// NextPageToken is empty on the last page.
	NextPageToken string
	// TotalSize and PageSize are the agent's word, or zero.
	TotalSize, PageSize int
}

// ListPage is one page of List.
func (a *Agent) ListPage(ctx context.Context, filter a2a.ListTasksRequest, options ...CallOption) (Page, error) {
	a = a.with(options)
	r := &wire.Request{Op: wire.ListTasks, List: &filter, PageToken: filter.PageToken, HistoryLength: filter.HistoryLength}
	if r.HistoryLength == nil {
		r.HistoryLength = a.settings.historyLength
	}
	reply, err := a.call(ctx, r)
	if err != nil {
		return Page{}, err
	}
	signs, workers := a.Card().Assurance() == trust.VerifyArtifacts, 1
	if signs {
		workers = min(runtime.GOMAXPROCS(0), len(reply.Tasks))
	}
	tasks := make([]task.Snapshot, len(reply.Tasks))
	config, from := a.with([]CallOption{OnCheckpoint(nil)}).following(false), a.checkpoint(a2a.TaskInfo{})
	from.Joined, from.Assurance = true, a.assurance()
	var taken atomic.Int64
	judge := func() (err error) {
		lister, from := follow.Lister{Config: config}, from
		for i := taken.Add(1) - 1; i < int64(len(tasks)); i = taken.Add(1) - 1 {
			listed := reply.Tasks[i]
			// An agent that ignores IncludeArtifacts must not have its tasks refused for it.
			whole := len(listed.Artifacts) > 0 || filter.IncludeArtifacts && !signs
			from.TaskID, from.ContextID = listed.ID, listed.ContextID
			if tasks[i], err = lister.Take(ctx, from, listed, whole); err != nil {
				return a.Join(listed.ID).wrap(err)
			}
			tasks[i] = a.attribute(tasks[i])
		}
		return nil
	}
	var group errgroup.Group
	for range workers - 1 {
		group.Go(judge)
	}
	if err := cmp.Or(judge(), group.Wait()); err != nil {
		return Page{}, err
	}
	return Page{Tasks: tasks, NextPageToken: reply.NextPageToken, TotalSize: reply.TotalSize, PageSize: reply.PageSize}, nil
}

// maxEmptyPages stops an agent that hands out new tokens, and nothing else, for ever.
const maxEmptyPages = 1000

func paged[T any](start string, page func(token string) ([]T, string, error)) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		seen := map[string]bool{}
		for token, empty := start, 0; ; {
			seen[digest.Bytes([]byte(token))] = true
			items, next, err := page(token)
			for _, item := range items {
				if !yield(item, nil) {
					return
				}
			}
			if empty++; len(items) > 0 {
				empty = 0
			}
			switch {
			case err != nil:
			case next == "":
				return
			case seen[digest.Bytes([]byte(next))]:
				err = fmt.Errorf("%w: the page token %.80q came twice, so the list would never end", a2a.ErrInvalidAgentResponse, next)
			case empty >= maxEmptyPages:
				err = fmt.Errorf("%w: %d pages in a row were empty", a2a.ErrInvalidAgentResponse, empty)
			}
			if token = next; err != nil {
				yield(*new(T), err)
				return
			}
		}
	}
}
