package mcp

import (
	"context"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/a2agate/a2agate/internal/stagger"
)

const (
	// The first list of tools waits until every agent has answered, or no card has come
	// for cardPatience, and at most for listPatience. Many hosts never list again.
	cardPatience = 2 * time.Second
	listPatience = 8 * time.Second
	// A card is looked at again after refreshEvery, and one that is missing sooner.
	refreshEvery = 5 * time.Minute
	firstRetry   = 10 * time.Second
	// A fetch keeps its turn for fetchTurn at most, so that silent agents hold up no others.
	fetchesAtOnce = 64
	fetchTurn     = 250 * time.Millisecond
	// announceEvery spaces changes, since a host reads the whole list after each.
	announceEvery = time.Second
)

// description is what an agent's tool is to say from now on.
type description struct {
	agent    *agent
	text     string
	admitted bool
}

// watchCards adds each agent's tool, and keeps its description up to date.
func (t *Tools) watchCards() {
	changes, turns := make(chan description), stagger.New(fetchesAtOnce, fetchTurn)
	for _, a := range t.agents {
		t.offer(description{agent: a, text: describeUnfetched(a)})
		t.work.Go(func() { t.watchCard(a, turns, changes) })
	}
	listable := make(chan struct{})
	t.server.AddReceivingMiddleware(func(next sdk.MethodHandler) sdk.MethodHandler {
		return func(ctx context.Context, method string, req sdk.Request) (sdk.Result, error) {
			if method == "tools/list" && !await(ctx, listable) {
				return nil, ctx.Err()
			}
			return next(ctx, method, req)
		}
	})
	t.work.Go(func() {
		t.offerAll(t.gather(changes, listPatience))
		for close(listable); ; {
			select {
			case <-t.life.Done():
				return
			case first := <-changes:
				t.offerAll(append([]description{first}, t.gather(changes, announceEvery)...))
			}
		}
	})
}

// gather returns the changes that come within most, or sooner if no more are to be expected.
func (t *Tools) gather(changes <-chan description, most time.Duration) (batch []description) {
	ctx, cancel := context.WithTimeout(t.life, most)
	defer cancel()
	var quiet <-chan time.Time
	for heard := map[*agent]bool{}; len(heard) < len(t.agents); {
		select {
		case d := <-changes:
			if batch, heard[d.agent] = append(batch, d), true; d.admitted {
				quiet = time.After(cardPatience)
			}
		case <-quiet:
			return batch
		case <-ctx.Done():
			return batch
		}
	}
	return batch
}

func (t *Tools) offerAll(batch []description) {
	for _, d := range batch {
		t.offer(d)
	}
}

func (t *Tools) offer(d description) {
	t.server.AddTool(askTool(d.agent, d.text), handler(t, func(c *call, args askArguments) (*sdk.CallToolResult, error) {
		return t.ask(c, d.agent, args)
	}))
}

func (t *Tools) watchCard(a *agent, turns stagger.Queue, changes chan<- description) {
	var last string
	for retry := firstRetry; ; {
		leave := turns.Enter(t.life)
		admitted, err := t.admit(t.life, a)
		if leave(); t.life.Err() != nil {
			return
		}
		d, pause := description{agent: a, admitted: err == nil}, refreshEvery
		if err == nil {
			d.text, retry = describeCard(a, admitted.Card()), firstRetry
		} else {
			d.text, pause, retry = describeUnadmitted(a, err), retry, min(2*retry, refreshEvery)
		}
		if d.text != last {
			if last = d.text; err != nil && a.unusable == nil {
				t.config.Logger.Warn("no card was admitted", "agent", a.name, "error", err.Error())
			}
			select {
			case changes <- d:
			case <-t.life.Done():
			}
		}
		if !await(t.life, time.After(pause)) {
			return
		}
	}
}
