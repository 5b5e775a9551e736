package proxy

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/internal/agentcard"
	"github.com/a2agate/a2agate/internal/answer"
	"github.com/a2agate/a2agate/internal/attempt"
	"github.com/a2agate/a2agate/internal/binding"
	"github.com/a2agate/a2agate/internal/jsonval"
	"github.com/a2agate/a2agate/internal/limit"
	"github.com/a2agate/a2agate/internal/origin"
	"github.com/a2agate/a2agate/internal/profile"
	"github.com/a2agate/a2agate/internal/trust/resolver"
	"github.com/a2agate/a2agate/internal/wire"
	"github.com/a2agate/a2agate/retry"
	"github.com/a2agate/a2agate/trust/sign/internal/ledger"
)

const (
	oldVersion = agentcard.OldVersion

	maxCardBytes = 1 << 20
	maxDepth     = 128
	cardTimeout  = 5 * time.Second
	// patience is long because callers set their own limits. It ends the wait for
	// a send whose caller has gone.
	patience  = time.Hour
	idleConns = 256
	// idleReuse is under the five seconds after which uvicorn and Node close an
	// idle connection. A send that met that closing would be of unknown fate.
	idleReuse      = 4 * time.Second
	connectTimeout = 5 * time.Second
)

// upstream is the agent behind the proxy.
type upstream struct {
	config    Config
	base      *url.URL
	transport *http.Transport
	target    atomic.Pointer[target]

	mu      sync.Mutex // held while the card is read
	read    time.Time
	readErr error
}

// target is the interface of the upstream's that is called.
type target struct {
	binding.Binding
	endpoint *binding.Endpoint
	tenant   string
}

func newUpstream(config Config) (*upstream, error) {
	if _, err := origin.Parse(config.Upstream); err != nil {
		return nil, fmt.Errorf("the upstream: %w", err)
	}
	base, _ := url.Parse(config.Upstream) // origin.Parse has
	if base.User != nil {
		return nil, errors.New("the upstream's URL holds credentials, which every caller would then have: remove them")
	}
	// Nothing between here and the upstream may hold chunks back or see callers'
	// credentials: no compression, and no proxy from the environment.
	transport := &http.Transport{
		DialContext:     (&net.Dialer{Timeout: connectTimeout}).DialContext,
		TLSClientConfig: config.TLS.Clone(), TLSHandshakeTimeout: connectTimeout, ForceAttemptHTTP2: true,
		MaxIdleConnsPerHost: idleConns, IdleConnTimeout: idleReuse, DisableCompression: true,
	}
	return &upstream{config: config, base: base, transport: transport, read: config.Now()}, nil
}

// whenOlder runs read if its last run was at least age ago, and returns the
// latest outcome.
func (u *upstream) whenOlder(age time.Duration, read func() error) error {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.config.Card == nil && u.config.Now().Sub(u.read).Abs() >= age {
		u.readErr = read()
		u.read = u.config.Now()
	}
	return u.readErr
}

// discover reads the upstream's card, and calls its best interface from now on.
func (u *upstream) discover(ctx context.Context, retries *attempt.Policy) (card *a2a.AgentCard, err error) {
	served := u.config.Card
	if served == nil {
		ctx, cancel := context.WithTimeout(ctx, cardTimeout)
		defer cancel()
		most := limit.Error{Option: "a card's size", Max: maxCardBytes}
		fetcher := resolver.Fetcher{Transport: u.transport, Retry: retries, Version: u.config.Version, Limit: most}
		if served, err = fetcher.Card(ctx, profile.CardURLs(u.base.String())); err != nil {
			return nil, fmt.Errorf("%w at %s: %w", ErrNoCard, origin.Of(u.base), err)
		}
	}
	if card, err = readCard(served); err != nil {
		return nil, err
	}
	faces := slices.DeleteFunc(slices.Clone(card.SupportedInterfaces), func(face *a2a.AgentInterface) bool {
		return face.ProtocolBinding != a2a.TransportProtocolJSONRPC && face.ProtocolBinding != a2a.TransportProtocolHTTPJSON ||
			face.ProtocolVersion != a2a.Version && face.ProtocolVersion != oldVersion
	})
	if len(faces) == 0 {
		return nil, errors.New("expected the upstream's card to list a JSON-RPC or REST interface of A2A 1.0 or 0.3, and found none")
	}
	prefer := agentcard.Preference{Version: cmp.Or(u.config.Version, a2a.Version), OldRESTLast: true}
	return card, u.aim(slices.MinFunc(faces, func(a, b *a2a.AgentInterface) int {
		return prefer.Rank(a.ProtocolBinding, a.ProtocolVersion) - prefer.Rank(b.ProtocolBinding, b.ProtocolVersion)
	}))
}

func once() *attempt.Policy { return attempt.New(retry.Config{Attempts: 1}, nil) }

func readCard(served []byte) (*a2a.AgentCard, error) {
	reader := jsonval.NewReader(bytes.TrimPrefix(served, []byte("\ufeff")), false, maxDepth)
	card := reader.Object()
	if err := reader.Close(); err != nil || card == nil {
		return nil, fmt.Errorf("expected the upstream's card to be a JSON object, found %.60q: %w",
			served, cmp.Or(err, a2a.ErrInvalidAgentResponse))
	}
	return agentcard.Read(card), nil
}

// aim takes only the path from an interface. A card names the agent's public
// address or its bind address, and callers' credentials must go to neither.
func (u *upstream) aim(face *a2a.AgentInterface) error {
	named, err := u.base.JoinPath("/").Parse(face.URL)
	if err != nil || named.Opaque != "" {
		return fmt.Errorf("expected the upstream's interface to have an http URL or a path, found %.200q", face.URL)
	}
	named.Scheme, named.Host, named.User = u.base.Scheme, u.base.Host, nil
	t := &target{Binding: new(binding.JSONRPC), tenant: face.Tenant, endpoint: &binding.Endpoint{
		URL:        named.String(),
		Version:    cmp.Or(u.config.Version, face.ProtocolVersion),
		Decoder:    wire.Decoder{MaxDepth: maxDepth},
		ReplyBytes: u.config.MaxBytes,
		Timeouts:   binding.Timeouts{Send: patience, Silence: patience}.WithDefaults(),
		Retry:      once(),
		Network:    &binding.Network{HTTP: forwarder{u.transport}},
	}}
	if face.ProtocolBinding == a2a.TransportProtocolHTTPJSON {
		t.Binding = new(binding.REST)
	}
	u.target.Store(t)
	return nil
}

func (u *upstream) call(ctx context.Context, r *wire.Request) (wire.Reply, error) {
	t := u.target.Load()
	r.Tenant = t.tenant
	return t.Call(ctx, t.endpoint, r)
}

// events runs an operation that is answered with an event, or a stream of them.
func (u *upstream) events(ctx context.Context, r *wire.Request) ledger.Events {
	return func(yield func(a2a.Event, error) bool) {
		if r.Op == wire.Send {
			reply, err := u.call(ctx, r)
			if err == nil && reply.Event == nil {
				err = fmt.Errorf("%w: expected a task or a message, found neither", a2a.ErrInvalidAgentResponse)
			}
			yield(reply.Event, err)
			return
		}
		t := u.target.Load()
		r.Tenant = t.tenant
		event, rest, err := t.Open(ctx, t.endpoint, r)
		if err != nil {
			yield(nil, err)
			return
		}
		finished := false
		defer func() { rest.Close(finished) }()
		for err != io.EOF { //nolint:errorlint // a wrapped EOF is a broken body
			finished = finished || err == nil && ledger.StatusOf(event).State.Terminal()
			if !yield(event, err) || err != nil || finished {
				return
			}
			event, err = rest.Next()
		}
	}
}

// authenticate has the upstream judge the caller's credentials without running
// anything, by asking for a task that doesn't exist.
func (u *upstream) authenticate(ctx context.Context) error {
	_, err := u.call(ctx, &wire.Request{Op: wire.GetTask, TaskID: a2a.NewTaskID()})
	refusal, answered := errors.AsType[*wire.Error](err)
	if answered && refusal.Specific() && !errors.Is(err, a2a.ErrUnauthenticated) && !errors.Is(err, a2a.ErrUnauthorized) {
		return nil
	}
	return err
}

// task runs an operation that is answered with the task that it names.
func (u *upstream) task(ctx context.Context, r *wire.Request) (*a2a.Task, error) {
	reply, err := u.call(ctx, r)
	if err != nil {
		return nil, err
	}
	task, ok := reply.Event.(*a2a.Task)
	if !ok || task.ID != r.TaskID {
		return nil, fmt.Errorf("%w: expected task %.80q, found something else", a2a.ErrInvalidAgentResponse, r.TaskID)
	}
	return task, nil
}

func (u *upstream) isOld() bool { return u.target.Load().endpoint.Version == oldVersion }

// The waits between the reads that stand in for a subscription.
const (
	firstPoll = 20 * time.Millisecond
	maxPoll   = time.Second
)

// subscribe follows a task. A subscription can corrupt a 0.3 server's copy of it, so that
// is read instead, and given whenever its status has changed.
func (u *upstream) subscribe(ctx context.Context, id a2a.TaskID) ledger.Events {
	if !u.isOld() {
		return u.events(ctx, &wire.Request{Op: wire.Subscribe, TaskID: id})
	}
	return func(yield func(a2a.Event, error) bool) {
		var last *a2a.TaskStatus
		for wait := firstPoll; ; wait = min(2*wait, maxPoll) {
			task, err := u.task(ctx, &wire.Request{Op: wire.GetTask, TaskID: id})
			if err != nil {
				yield(nil, err)
				return
			}
			now := task.Status
			same := last != nil && last.State == now.State && answer.Text(last.Message) == answer.Text(now.Message)
			if last = &now; !same && !yield(task, nil) || now.State.Terminal() || now.State == a2a.TaskStateInputRequired {
				return
			}
			select {
			case <-time.After(wait):
			case <-ctx.Done(): // which the next read reports
			}
		}
	}
}
