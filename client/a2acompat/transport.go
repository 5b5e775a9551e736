package a2acompat

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2aclient"
	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/a2agate/a2agate/client"
	"github.com/a2agate/a2agate/internal/lastreply"
	"github.com/a2agate/a2agate/task"
	"github.com/a2agate/a2agate/trust"
)

// New returns an a2a-go client for agent, and makes no request. Options such as
// a2aclient.WithConfig and WithCallInterceptors apply; those that add or prefer
// a transport have no effect. Keep the client for as long as its tasks last,
// since it remembers what each was sent.
func New(agent *client.Agent, options ...a2aclient.FactoryOption) (*a2aclient.Client, error) {
	chosen, err := agent.Interface()
	if err != nil {
		return nil, err
	}
	card := agent.Card().AgentCard()
	i := slices.IndexFunc(card.SupportedInterfaces, func(listed *a2a.AgentInterface) bool {
		return listed.ProtocolBinding == chosen.Binding && listed.Tenant == chosen.Tenant
	})
	if i < 0 {
		return nil, fmt.Errorf("the agent's card has just lost its %s interface: try again", chosen.Binding)
	}
	endpoint := card.SupportedInterfaces[i]
	records, _ := lru.New[a2a.TaskID, *record](maxTasks) // fails only for a size below 1
	gate := &transport{agent: agent, tenant: endpoint.Tenant, records: records}
	create := func(context.Context, *a2a.AgentCard, *a2a.AgentInterface) (a2aclient.Transport, error) {
		return gate, nil
	}
	// With one endpoint on offer, and this the last word on it, no other transport can be chosen.
	only := a2aclient.WithCompatTransport(endpoint.ProtocolVersion, endpoint.ProtocolBinding, a2aclient.TransportFactoryFn(create))
	c, err := a2aclient.NewFromEndpoints(context.Background(), []*a2a.AgentInterface{endpoint}, append(slices.Clip(options), only)...)
	if err != nil {
		return nil, err
	}
	return c, c.UpdateCard(card)
}

// transport is the gate as an a2aclient.Transport.
type transport struct {
	agent   *client.Agent
	tenant  string
	records *lru.Cache[a2a.TaskID, *record]
}

// params are the headers that a caller attached to a request.
type params = a2aclient.ServiceParams

func (t *transport) signs() bool { return t.agent.Card().Assurance() == trust.VerifyArtifacts }

// options translates what every request has.
func (t *transport) options(p params, tenant string) ([]client.CallOption, error) {
	if tenant != t.tenant {
		return nil, fmt.Errorf("%w: expected the tenant that the agent's card names, %.100q, found %.100q: leave it out, "+
			"and set Config.DisableTenantPropagation if it came with the context", a2a.ErrInvalidParams, t.tenant, tenant)
	}
	var options []client.CallOption
	for _, name := range slices.Sorted(maps.Keys(p)) {
		for _, value := range p[name] {
			switch {
			case strings.EqualFold(name, a2a.SvcParamVersion): // the gate negotiates it
			case strings.EqualFold(name, a2a.SvcParamExtensions):
				options = append(options, client.WithExtensions(strings.Fields(strings.ReplaceAll(value, ",", " "))...))
			default:
				options = append(options, client.WithHeader(name, value))
			}
		}
	}
	return options, nil
}

func (t *transport) GetExtendedAgentCard(ctx context.Context, p params, req *a2a.GetExtendedAgentCardRequest) (*a2a.AgentCard, error) {
	options, err := t.options(p, req.Tenant)
	if err != nil {
		return nil, err
	}
	return t.agent.ExtendedCard(ctx, options...)
}

// Destroy leaves the connections to the *client.Client that owns them.
func (t *transport) Destroy() error { return nil }

const (
	maxTasks = 1 << 14
	// maxNameBytes bounds a record, since the agent chooses how long its ids are.
	maxNameBytes = 4096
)

// record stands in for the task handle, which a2a-go's callers don't have: it keeps an unfinished task's place in
// its conversation, from one call to the next. What a seal is held to is in the client's own ledger.
type record struct {
	kept atomic.Pointer[lastreply.Record] // nil until a message is sent
	// followers counts the calls that follow the task. A message is turned away while there is one.
	followers atomic.Int32
	// shown belongs to the call that is sending.
	shown chunks
}

// find returns a task's record, or a blank one that is not kept.
func (t *transport) find(id a2a.TaskID) *record {
	if r, ok := t.records.Get(id); ok {
		return r
	}
	return new(record)
}

// saving returns the option for a call that sends.
func (t *transport) saving(r *record, reply *lastreply.Reply) client.CallOption {
	return client.OnCheckpoint(func(_ context.Context, c client.Checkpoint) error {
		r.kept.Store(new(reply.Record(c)))
		if c.TaskID != "" && len(c.TaskID)+len(c.ContextID) <= maxNameBytes {
			t.records.Add(c.TaskID, r)
		}
		return nil
	})
}

// markShown notes that a caller is given the task as a handle has it. Any reply since seen was kept is still unshown.
func (r *record) markShown(seen *lastreply.Record, handle *client.Task) {
	if seen != nil && seen.Unshown != "" && lastreply.Answered(handle.Checkpoint()) {
		r.kept.CompareAndSwap(seen, seen.Shown())
	}
}

// join returns a handle that only reads, and knows the task's place in its conversation.
func (t *transport) join(id a2a.TaskID, from *lastreply.Record, options []client.CallOption) (*client.Task, error) {
	if options = append(slices.Clip(options), client.OnCheckpoint(nil)); from == nil {
		return t.agent.Join(id, options...), nil
	}
	return t.agent.Resume(from.Checkpoint, options...)
}

// forgetEnded forgets a task that has ended. A refusal outlasts this in the client's
// own memory.
func (t *transport) forgetEnded(s task.Snapshot) {
	if s.State().Terminal() {
		t.records.Remove(s.ID())
	}
}
